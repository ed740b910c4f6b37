// @ts-check
// The tracer's speed. WATCHGPU_PYTHON has PyTorch.
const { join } = require('node:path');
const { traceModel } = require('watchgpu');
const { report } = require('./support.cjs');

const JOBS = join(__dirname, 'torch_jobs.py');

async function timeTrace() {
  let output = '';
  await traceModel(`${JOBS}:resnet50`, { inputs: [[3, 224, 224]], onOutput: (text) => (output += text) });
  const seconds = Date.now() / 1000 - Number(/imported at (\S+)/.exec(output)?.[1]);
  report(seconds < 10, `tracing ResNet-50 in all five precisions takes ${seconds.toFixed(1)} s after the imports`);
}

void timeTrace();
