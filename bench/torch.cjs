// @ts-check
// The tracer's speed. WATCHGPU_PYTHON has PyTorch and transformers.
const { readFileSync, writeFileSync } = require('node:fs');
const { join } = require('node:path');
const { traceConfig, traceModel } = require('watchgpu');
const { inYardsticks, report, scratchFolder } = require('./support.cjs');

const JOBS = join(__dirname, 'torch_jobs.py');
const PYTHON = process.env.WATCHGPU_PYTHON || 'python3';
/** Gemma 3 4B has two towers, and a window that takes a second recording. DeepSeek V3, the default, is deep. */
const CONFIGS = {
  'Gemma 3 4B': {
    model_type: 'gemma3',
    dtype: 'bfloat16',
    text_config: { hidden_size: 2560, intermediate_size: 10240, num_hidden_layers: 34, sliding_window: 1024 },
    vision_config: { hidden_size: 1152, intermediate_size: 4304, num_attention_heads: 16, num_hidden_layers: 27 },
  },
  'DeepSeek V3': { model_type: 'deepseek_v3', dtype: 'bfloat16' },
};

async function timeTrace() {
  let output = '';
  await traceModel(`${JOBS}:resnet50`, { inputs: [[3, 224, 224]], onOutput: (text) => (output += text) });
  const seconds = Date.now() / 1000 - Number(/imported at (\S+)/.exec(output)?.[1]);
  const { holds, text } = inYardsticks(1000 * seconds, 500);
  report(holds, `tracing ResNet-50 in all five precisions takes ${seconds.toFixed(1)} s after the imports, ${text}`);
}

/**
 * The CPU time of both processes, imports included, and Python's peak memory.
 * @type {(work: (python: string) => Promise<unknown>) => Promise<{ seconds: number, megabytes: number }>}
 */
async function usageOf(work) {
  const folder = scratchFolder();
  const [python, figures] = [join(folder, 'python'), join(folder, 'usage')];
  writeFileSync(python, `#!/bin/sh\nexec "${PYTHON}" -B "${JOBS}" "${figures}" "${PYTHON}" "$@"\n`, { mode: 0o755 });
  const before = process.cpuUsage();
  await work(python);
  const { user, system } = process.cpuUsage(before);
  const [seconds = NaN, megabytes = NaN] = readFileSync(figures, 'utf8').split(' ').map(Number);
  return { seconds: seconds + (user + system) / 1e6, megabytes };
}

async function main() {
  await timeTrace();
  const dense = await usageOf((python) => traceModel(`${JOBS}:densenet121`, { inputs: [[3, 224, 224]], python }));
  const { holds, text } = inYardsticks(1000 * dense.seconds, 750);
  report(holds, `tracing DenseNet-121 in all five precisions takes ${dense.seconds.toFixed(1)} s of CPU, ${text}`);
  for (const [name, config] of Object.entries(CONFIGS)) {
    const { seconds, megabytes } = await usageOf((python) => traceConfig(config, { python }));
    const { holds, text } = inYardsticks(1000 * seconds, 1000);
    report(holds, `tracing the config of ${name} takes ${seconds.toFixed(1)} s of CPU, ${text}`);
    report(megabytes <= 1000, `tracing the config of ${name} takes ${megabytes.toFixed(0)} MB (at most 1000)`);
  }
}

void main();
