const assert = require('node:assert/strict');
const { readFileSync } = require('node:fs');
const { FAMILY, isAlive, until } = require('./child-tools.cjs');
const { test } = require('./support.cjs');

const OOM =
  'torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 1.00 GiB. GPU 0 has a total capacity of 15.62 GiB of ' +
  'which 200.00 MiB is free. Of the allocated memory 15.00 GiB is allocated by PyTorch, and 20.00 MiB is reserved by PyTorch but unallocated.';
const TRAINER = `if (process.argv[2] > 4) { console.error(${JSON.stringify(OOM)}); process.exitCode = 1; }`;
const RETRYING = ['run', '--json', '--batch-size', '8', '--retries', '1'];

const resultIn = (stdout) => JSON.parse(stdout.trim().split('\n').at(-1));

test('run retries with a smaller batch, and keeps a history', async (machine) => {
  const [trainer, history] = [machine.write('my train.cjs', TRAINER), machine.path('past runs/history.jsonl')];
  const flags = [...RETRYING, '--model', 'resnet50', '--history', history];
  const { code, stdout, stderr } = await machine.cli([...flags, '--', process.execPath, trainer, '{batch}']).ended;
  assert.equal(code, 0, stderr + stdout);
  assert.deepEqual(
    resultIn(stdout).attempts.map(({ batchSize, outcome, devices }) => [batchSize, outcome, devices]),
    [
      [8, 'failed', ['GPU-fake-0']],
      [4, 'succeeded', ['GPU-fake-0']],
    ],
  );
  assert.match(readFileSync(history, 'utf8'), /"outcome":"oom"/);
});

test('a job that may have read a pipe is not retried, and the reason names NUL', async (machine) => {
  const words = [...RETRYING, '--', process.execPath, machine.write('train.cjs', TRAINER), '{batch}'];
  const { attempts, reason } = resultIn((await machine.cli(words, { stdin: 'pipe' }).ended).stdout);
  assert.equal(attempts.length, 1);
  assert.match(reason, /run it with <NUL/);
});

async function abortFamily({ runCaught, FAMILY, pidOf, isAlive, until }, names) {
  const stopper = new AbortController();
  const running = runCaught({ command: process.execPath, args: [FAMILY, ...names], signal: stopper.signal });
  const pids = await Promise.all(names.map((name) => pidOf(name)));
  if (names.includes('launcher')) await until(() => !isAlive(pids[names.indexOf('launcher')]));
  stopper.abort();
  const { outcome, exitSignal, warnings } = await running;
  return { outcome, exitSignal, warnings, living: pids.filter(isAlive) };
}

test('a stop ends the whole tree, orphans included, and no stranger', async (machine) => {
  machine.spawn([FAMILY, 'stranger']);
  const stranger = await machine.pidOf('stranger');
  const result = await machine.run(abortFamily, { input: ['leader', 'child', 'launcher', 'orphan'] });
  assert.deepEqual(result, { outcome: 'aborted', exitSignal: 'SIGTERM', warnings: [], living: [] });
  assert.ok(isAlive(stranger));
});

test('without the addon, a stop still ends the job', async (machine) => {
  const { outcome, living } = await machine.run(abortFamily, { input: ['leader'], withoutAddon: true });
  assert.deepEqual({ outcome, living }, { outcome: 'aborted', living: [] });
});

test('what a job leaves running is stopped, with a warning', async (machine) => {
  const { code, stdout } = await machine.cli(['run', '--json', '--', process.execPath, FAMILY, 'launcher', 'left'])
    .ended;
  assert.equal(code, 0);
  assert.ok(resultIn(stdout).warnings.some(({ code }) => code === 'leftovers'));
  assert.equal(isAlive(await machine.pidOf('left')), false);
});

test('the tree ends when watchgpu is killed', async (machine) => {
  const run = machine.cli(['run', '--', process.execPath, FAMILY, 'leader', 'launcher', 'orphan']);
  const pids = [await machine.pidOf('leader'), await machine.pidOf('orphan')];
  run.kill();
  await until(() => !pids.some(isAlive));
});

test("a process of the job's on another GPU is known for the job's", async (machine) => {
  machine.script({ devices: [{}, {}] });
  const code = await machine.run(async ({ runCaught, FAMILY, pidOf, writeScript, fs }) => {
    const onEvent = ({ code }) => code === 'other-device' && fs.writeFileSync('stop', '');
    const args = [FAMILY, 'leader', 'launcher', 'rank'];
    const running = runCaught({ command: process.execPath, args, devices: [0], intervalMs: 100, onEvent });
    const script = { devices: [{}, {}], processes: [{ device: 1, pid: await pidOf('rank') }] };
    // Windows refuses to replace the script while the fake is reading it.
    for (let isWritten = false; !isWritten;) {
      try {
        writeScript(script);
        isWritten = true;
      } catch (error) {
        if (error.code !== 'EPERM') throw error;
      }
    }
    return (await running).warnings[0].code;
  });
  assert.equal(code, 'other-device');
});

/** The console sends such an event to every process. Here the job's part is to end by itself, if it `obeys`. */
async function interrupt({ runCaught, FAMILY, pidOf, fs }, { signal, obeys, isHandled = true }) {
  if (isHandled) process.on(signal, () => {});
  const running = runCaught({ command: process.execPath, args: [FAMILY, 'leader'], graceMs: obeys ? 60_000 : 50 });
  await pidOf('leader');
  process.emit(signal, signal);
  if (obeys) fs.writeFileSync('leader.end', '');
  const { outcome, exitCode, exitSignal } = await running;
  return { outcome, exitCode, exitSignal };
}

test('after Ctrl-C the job has its grace period to clean up', async (machine) => {
  const result = await machine.run(interrupt, { input: { signal: 'SIGINT', obeys: true } });
  assert.deepEqual(result, { outcome: 'aborted', exitCode: 0, exitSignal: null });
});

test('a job that ignores Ctrl-Break is ended after it', async (machine) => {
  const result = await machine.run(interrupt, { input: { signal: 'SIGBREAK', obeys: false } });
  assert.deepEqual(result, { outcome: 'aborted', exitCode: null, exitSignal: 'SIGKILL' });
});

test('a host with no use for SIGHUP ends after its job, though Windows cannot raise that signal', async (machine) => {
  const input = { signal: 'SIGHUP', obeys: true, isHandled: false };
  assert.deepEqual(await machine.start(interrupt, { input }).ended, { code: 1, stdout: '', stderr: '' });
});
