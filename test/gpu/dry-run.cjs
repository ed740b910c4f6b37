// Holds the dry run of a script against its real peak on this GPU.
const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const { join } = require('node:path');
const { test } = require('node:test');
const { dryRun, estimate, readGpus } = require('watchgpu');
const { PYTHON } = require('./task.cjs');

const LOOPS = join(__dirname, '../torch/dry-run/loops.py');
const BATCH_SIZE = 256;
const TOLERANCE = 0.1;

for (const kind of ['plain', 'mixed', 'frugal', 'convolutional', 'residual']) {
  test(`the dry run of the ${kind} loop, at a smaller batch, gives its real peak`, async (t) => {
    const [gpu] = await readGpus();
    const args = ['-B', LOOPS, kind, '--batch-size'];
    const trace = await dryRun({ command: PYTHON, args: [...args, '{batch}'], batchSize: BATCH_SIZE / 4, gpu });
    const { allocatedBytes } = estimate({ model: { trace }, batchSize: BATCH_SIZE }, { gpu });
    const env = { ...process.env, CUDA_VISIBLE_DEVICES: gpu.id };
    const realBytes = Number(execFileSync(PYTHON, [...args, `${BATCH_SIZE}`, '--measure'], { env }));
    t.diagnostic(`${gpu.name}: ${allocatedBytes} bytes estimated, ${realBytes} allocated`);
    assert.ok(Math.abs(allocatedBytes / realBytes - 1) <= TOLERANCE);
  });
}
