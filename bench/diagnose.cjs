// @ts-check
// Speed and memory of `watchgpu diagnose` on simulated logs, each at a tenth of its size and in full.
//   node bench/diagnose.cjs [megabytes]
const { spawnSync } = require('node:child_process');
const { closeSync, openSync, writeFileSync, writeSync } = require('node:fs');
const { join } = require('node:path');
const { CLI, inYardsticks, report, scratchFolder, MOST_SLOWDOWN } = require('./support.cjs');

const MB = 1e6;
const FULL_BYTES = MB * Number(process.argv[2] ?? 1000);
const MOST_YARDSTICKS_AN_MB = 0.5;
const MOST_MEMORY_MB = 150;
const FAILURE =
  '\nRuntimeError: CUDA out of memory. Tried to allocate 100.00 MiB (GPU 0; 14.76 GiB total capacity; ' +
  '13.70 GiB already allocated; 67.75 MiB free; 13.76 GiB reserved in total by PyTorch)\n';

/** @type {(count: number, make: (i: number) => string) => string} */
const times = (count, make) => Array.from({ length: count }, (_, i) => make(i)).join('');

/** @type {(epoch: number) => string} */
function yoloEpoch(epoch) {
  /** @type {(step: number) => string} */
  const bar = (step) =>
    `\r   ${epoch}/9999      11.2G    0.04${step % 97}    0.06${step % 89}    0.01${step % 83}        ${100 + (step % 71)}        640: ` +
    `${Math.floor(step / 70)}%|${'█'.repeat(step / 700).padEnd(10)}| ${step}/7000 [03:12<10:41,  8.21it/s]`;
  return `\n      Epoch    GPU_mem   box_loss   obj_loss   cls_loss  Instances       Size\n${times(7001, bar)}\n   all   5000   36335   0.66   0.51\n`;
}

/** @type {(epoch: number) => string} */
const rankedEpoch = (epoch) =>
  times(
    7000,
    (step) =>
      `[rank${step % 8}]: 2025-03-01 12:00:00,123 - mmengine - INFO - Epoch(train) [${epoch + 1}][${step}/7000]  lr: 1.0e-02  eta: 1:02:03  time: 0.31  memory: 5123  loss: 0.4${step}\n`,
  );

const NEAR_MATCHES =
  'CUDA out of memory Tried to allocate 1111111111111111111111111111,,,, Limit: 1 Namespace( File "a.py in ' +
  'OOM when allocating tensor with shape[1,1,1,1, Assertion cudaHostAlloc \x1b[1;1;1;1;1 Error CUDA:0 ( weights= ';

/** @type {{ name: string, isRealistic?: boolean, block: (i: number) => string }[]} */
const LOGS = [
  { name: 'YOLO progress bars', isRealistic: true, block: yoloEpoch },
  { name: 'eight ranks with timestamps', isRealistic: true, block: rankedEpoch },
  { name: 'one endless line', block: () => '0.4312 '.repeat(100_000) },
  { name: 'near-matches on every line', block: () => `${NEAR_MATCHES}\n`.repeat(4000) },
  { name: 'near-matches in one line', block: () => NEAR_MATCHES.repeat(4000) },
];

const folder = scratchFolder();
const [logPath, meterPath] = [join(folder, 'train.log'), join(folder, 'meter.cjs')];

/** @type {(block: (i: number) => string, bytes: number) => { seconds: number, memoryMB: number }} */
function measure(block, bytes) {
  const file = openSync(logPath, 'w');
  for (let i = 0, written = 0; written < bytes; i++) written += writeSync(file, block(i));
  writeSync(file, FAILURE);
  closeSync(file);
  const args = ['--require', meterPath, CLI, 'diagnose', logPath, '--json'];
  const { stdout, stderr } = spawnSync(process.execPath, args, { encoding: 'utf8' });
  if (!stdout.includes('"cause":"capacity"')) throw new Error(`The failure was not found: ${stdout}${stderr}`);
  /** @type {NodeJS.ResourceUsage} */
  const { userCPUTime, systemCPUTime, maxRSS } = JSON.parse(stderr);
  return { seconds: (userCPUTime + systemCPUTime) / 1e6, memoryMB: (1024 * maxRSS) / MB };
}

writeFileSync(meterPath, "process.on('exit', () => console.error(JSON.stringify(process.resourceUsage())));");
for (const { name, isRealistic, block } of LOGS) {
  const [tenth, full] = [measure(block, FULL_BYTES / 10), measure(block, FULL_BYTES)];
  const [speed, slowdown] = [FULL_BYTES / MB / full.seconds, full.seconds / tenth.seconds];
  const pace = isRealistic ? inYardsticks(1000 / speed, MOST_YARDSTICKS_AN_MB) : null;
  const holds = slowdown <= MOST_SLOWDOWN && full.memoryMB < MOST_MEMORY_MB && pace?.holds !== false;
  const figures = `${speed.toFixed(0)} MB/s of CPU time, ${full.memoryMB.toFixed(0)} MB, ${slowdown.toFixed(1)} times a tenth's time`;
  report(holds, `simulated, ${name}: ${figures}${pace ? `; an MB takes ${pace.text}` : ''}`);
}
