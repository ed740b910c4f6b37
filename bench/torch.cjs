// @ts-check
// The tracer's speed. WATCHGPU_PYTHON has PyTorch.
const { join } = require('node:path');
const { traceModel } = require('watchgpu');
const { inYardsticks, report } = require('./support.cjs');

const JOBS = join(__dirname, 'torch_jobs.py');

async function timeTrace() {
  let output = '';
  await traceModel(`${JOBS}:resnet50`, { inputs: [[3, 224, 224]], onOutput: (text) => (output += text) });
  const seconds = Date.now() / 1000 - Number(/imported at (\S+)/.exec(output)?.[1]);
  const { holds, text } = inYardsticks(1000 * seconds, 500);
  report(holds, `tracing ResNet-50 in all five precisions takes ${seconds.toFixed(1)} s after the imports, ${text}`);
}

void timeTrace();
