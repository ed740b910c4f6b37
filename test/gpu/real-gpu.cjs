// Needs a GPU that nothing else is using, nvidia-smi and python3. It fills that GPU on purpose.
// It uses Node's own runner, so that a GPU machine needs no more than Node and the built package.
const assert = require('node:assert/strict');
const { execFileSync, spawn } = require('node:child_process');
const { once } = require('node:events');
const { writeFileSync } = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { setTimeout: sleep } = require('node:timers/promises');
const { Worker } = require('node:worker_threads');
const { readGpus, watchGpu } = require('watchgpu');
const { assertSampleContract } = require('../support/sample-contract.cjs');

const MiB = 2 ** 20;

function assertSameReadings(samples, others) {
  assert.deepEqual(...[samples, others].map((each) => each.map(({ id, index, name }) => ({ id, index, name }))));
  for (const [i, sample] of samples.entries()) {
    for (const field of ['totalBytes', 'usedBytes', 'freeBytes']) {
      assert.ok(
        Math.abs(sample[field] - others[i][field]) <= 4 * MiB,
        `${field}: ${sample[field]} and ${others[i][field]}`,
      );
    }
  }
}

test('the addon reads samples that keep the contract', async () => {
  const samples = await readGpus();
  samples.forEach(assertSampleContract);
  assert.equal(samples[0].source, 'nvml');
});

test('it agrees with nvidia-smi', async (t) => {
  const samples = await readGpus();
  if (samples.some(({ id, unifiedMemory }) => unifiedMemory || id.startsWith('MIG-')))
    return t.skip('nvidia-smi has no such figures');
  // With no addon where it is looked for, the command line reads through nvidia-smi.
  const env = { ...process.env, WATCHGPU_PREBUILD: __dirname };
  const cli = path.join(__dirname, '../../dist/cli.js');
  const others = JSON.parse(execFileSync(process.execPath, [cli, 'status', '--json'], { env }));
  assert.equal(others[0].source, 'nvidia-smi');
  assertSameReadings(samples, others);
});

test('a worker can be terminated, and a process can exit, while sampling', async () => {
  const watch = `require(${JSON.stringify(require.resolve('watchgpu'))}).watchGpu({ intervalMs: 1 })`;
  const worker = new Worker(`${watch}.once('sample', () => require('node:worker_threads').parentPort.postMessage(0))`, {
    eval: true,
  });
  await once(worker, 'message');
  assert.equal(await worker.terminate(), 1);
  for (let round = 0; round < 5; round++)
    execFileSync(process.execPath, ['-e', `${watch}.once('sample', () => setTimeout(process.exit, 20))`]);
});

test(
  'a real leak is warned of with half its time left, and then runs out of memory',
  { timeout: 80_000 },
  async (t) => {
    const [gpu] = await readGpus();
    const job = spawn('python3', ['-B', path.join(__dirname, 'leak.py')], {
      env: { ...process.env, CUDA_VISIBLE_DEVICES: gpu.id },
      signal: t.signal,
    });
    job.stderr.pipe(process.stderr);
    const watcher = watchGpu({ devices: [gpu.id], pid: job.pid, progress: job.stdout, intervalMs: 250 });
    const events = [];
    const recording = (async () => {
      for await (const event of watcher) events.push(event);
    })();
    const [exitCode] = await once(job, 'close');
    await sleep(3000);
    const { epochsCompleted } = await watcher.stop();
    await recording;
    if (process.env.WATCHGPU_EVENTS)
      writeFileSync(process.env.WATCHGPU_EVENTS, events.map((event) => `${JSON.stringify(event)}\n`).join(''));

    assert.equal(exitCode, 42);
    const at = events.findIndex(({ type }) => type === 'oom-risk');
    assert.ok(at >= 0, 'there was no warning');
    const warnedAfter = events.slice(0, at).findLast(({ type }) => type === 'epoch').completed;
    const { cause, epochsLeft } = events[at];
    t.diagnostic(
      `${gpu.name}: warned after epoch ${warnedAfter} of ${epochsLeft.expected.toFixed(1)} more; died after ${epochsCompleted}`,
    );
    assert.equal(cause, 'creep');
    assert.ok(warnedAfter <= epochsCompleted / 2);
    assert.ok(Math.abs(warnedAfter + epochsLeft.expected - epochsCompleted) <= 0.2 * epochsCompleted);
  },
);
