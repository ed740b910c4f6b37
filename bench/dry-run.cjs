// @ts-check
// A dry run's time and memory. WATCHGPU_PYTHON has PyTorch, torchvision, transformers and peft.
const { execFileSync } = require('node:child_process');
const { readFileSync } = require('node:fs');
const { join } = require('node:path');
const { CLI, report, scratchFolder } = require('./support.cjs');

const PYTHON = process.env.WATCHGPU_PYTHON || 'python3';
const JOBS = { resnet: 'ResNet-50 at batch 256', lora: 'LoRA on a 7B model' };
const [MOST_SECONDS, MOST_MEGABYTES] = [15, 1000];

for (const [job, name] of Object.entries(JOBS)) {
  const cwd = scratchFolder();
  const usage = join(cwd, 'usage');
  const command = [
    CLI,
    'estimate',
    '--dry-run',
    '--gpu',
    'A100',
    '--json',
    '--',
    PYTHON,
    join(__dirname, 'dry_run_jobs.py'),
    job,
  ];
  const started = performance.now();
  const output = execFileSync(PYTHON, ['-B', join(__dirname, 'torch_jobs.py'), usage, process.execPath, ...command], {
    cwd,
  });
  const waited = (performance.now() - started) / 1000;
  const [seconds = NaN, megabytes = NaN] = readFileSync(usage, 'utf8').split(' ').map(Number);
  const { parameters } = JSON.parse(output.toString());
  const time = `${seconds.toFixed(1)} s of CPU (${waited.toFixed(1)} s by the clock; at most ${MOST_SECONDS})`;
  report(seconds <= MOST_SECONDS, `a dry run of ${name}, ${parameters} parameters, takes ${time}`);
  report(
    megabytes <= MOST_MEGABYTES,
    `its largest process takes ${megabytes.toFixed(0)} MB (at most ${MOST_MEGABYTES})`,
  );
}
