// Real out-of-memory errors, from the estimate to the retry. They fill the first GPU on purpose.
const assert = require('node:assert/strict');
const { spawn } = require('node:child_process');
const { once } = require('node:events');
const { writeFileSync } = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { estimate, plan, readGpus, runJob } = require('watchgpu');
const { GRID } = require('./grid.cjs');
const { PYTHON, perform } = require('./task.cjs');

const [RESNET] = GRID;
const HOG = path.join(__dirname, 'hog.py');

function saveLog(name, output) {
  if (process.env.WATCHGPU_OUT) writeFileSync(path.join(process.env.WATCHGPU_OUT, `${name}.log`), output);
}

test('a batch that cannot fit is diagnosed, and retried at the largest that is estimated to', async (t) => {
  const [gpu] = await readGpus();
  const { maxBatchSize } = plan(RESNET, { gpu });
  const batchSize = 2 * maxBatchSize - 2;
  assert.equal(estimate({ ...RESNET, batchSize }, { gpu }).verdict, 'oom');
  // The job is not named, so that the first attempt is made, and half of it is all but the planned batch.
  const task = { task: 'peaks', job: { ...RESNET, batchSize: '{batch}' } };
  const { attempts, output } = await perform(task, { batchSize, retries: 1, devices: [gpu.id] });
  saveLog('capacity', output);
  assert.deepEqual(
    attempts.map((attempt) => [attempt.batchSize, attempt.outcome, attempt.diagnosis?.cause]),
    [
      [batchSize, 'failed', 'capacity'],
      [maxBatchSize - 1, 'succeeded', undefined],
    ],
  );
  t.diagnostic(`batch ${maxBatchSize - 1} took ${attempts[1].peakBytes} of ${gpu.freeBytes} bytes`);
});

test('a neighbour that holds the card is blamed', async (t) => {
  const [gpu] = await readGpus();
  const neighbour = spawn(PYTHON, ['-B', HOG, `${gpu.freeBytes - 4 * 2 ** 30}`, '120'], {
    env: { ...process.env, CUDA_VISIBLE_DEVICES: gpu.id },
  });
  t.after(() => neighbour.kill() && once(neighbour, 'close'));
  await once(neighbour.stdout, 'data');
  const { attempts, output } = await perform({ task: 'peaks', job: RESNET }, { env: { CUDA_VISIBLE_DEVICES: gpu.id } });
  saveLog('other-process', output);
  assert.equal(attempts[0].diagnosis.cause, 'other-process');
});

test('jobs that do not fit together take turns, and each is measured by itself', async () => {
  const [gpu] = await readGpus();
  const bytes = Math.floor(0.35 * gpu.totalBytes);
  const freeBytes = Math.floor(0.45 * gpu.totalBytes);
  let [running, mostRunning] = [0, 0];
  const onEvent = ({ type }) => {
    running += { 'attempt-start': 1, 'attempt-end': -1 }[type] ?? 0;
    mostRunning = Math.max(mostRunning, running);
  };
  const job = { command: PYTHON, args: ['-B', HOG, `${bytes}`, '3'], stdout: 'ignore', intervalMs: 250 };
  const results = await Promise.all([1, 2, 3].map(() => runJob({ ...job, freeBytes, devices: [gpu.id], onEvent })));
  assert.equal(mostRunning, 2);
  for (const { outcome, attempts } of results) {
    assert.equal(outcome, 'succeeded');
    assert.ok(attempts[0].peakBytes >= bytes && attempts[0].peakBytes < freeBytes, `${attempts[0].peakBytes} bytes`);
  }
});
