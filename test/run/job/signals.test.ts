import { spawn } from 'node:child_process';
import { scratchFolder } from '../../support/scratch';
import { everyone, FAMILY, familyIn, isAlive, resultOf, start, startHost, until } from './support';

async function startFamily(options: object = {}) {
  const folder = scratchFolder();
  const host = startHost({ args: [FAMILY, 'leader', folder], graceMs: 2000, retries: 3, ...options });
  await until(() => host.seen.stderr.includes('family is ready'));
  return { ...host, family: () => familyIn(folder) };
}

test.concurrent.each(['SIGINT', 'SIGTERM', 'SIGHUP'] as const)(
  '%s reaches each descendant once, spares a stranger, and then ends the host as it would have',
  async (signal) => {
    const { child, ended, family } = await startFamily();
    const stranger = spawn('sleep', ['60'], { stdio: 'ignore' });
    child.kill(signal);
    expect((await ended).code).toBe(signal);
    expect(family()).toMatchObject({ living: [], signals: everyone(signal) });
    expect(isAlive(stranger.pid!)).toBe(true);
    stranger.kill();
  },
);

test.concurrent('a job in a worker thread runs without a warning', async () => {
  const inWorker = `
    const run = () => require('watchgpu').runJob({ command: 'sh', args: ['-c', 'echo ran'], retries: 1 });
    run().then(run);`;
  const { ended } = start(['-e', 'new worker_threads.Worker(process.argv[1], { eval: true })', inWorker]);
  expect(await ended).toEqual({ code: 0, stdout: 'ran\nran\n', stderr: '' });
});

test.concurrent.each(['listen', 'listen beside signal-exit'])(
  'a host with a listener of its own lives on, and gets the result: %s',
  async (onSignal) => {
    const host = await startFamily({ onSignal });
    host.child.kill('SIGTERM');
    expect(await resultOf(host)).toMatchObject({
      outcome: 'aborted',
      exitSignal: 'SIGTERM',
      attempts: [{ diagnosis: null }],
    });
    expect(host.family().living).toEqual([]);
  },
);

test.concurrent('the listener of signal-exit does not keep the host alive', async () => {
  const { child, ended } = await startFamily({ onSignal: 'signal-exit', graceMs: 0 });
  child.kill('SIGTERM');
  expect((await ended).code).toBe('SIGTERM');
});

test.concurrent('process.exit() leaves no orphan', async () => {
  const { child, ended, family } = await startFamily({ onSignal: 'exit', forwardSignals: false });
  child.kill('SIGTERM');
  expect((await ended).code).toBe(7);
  await until(() => family().living.length === 0);
  expect(family().signals).toEqual(everyone('SIGTERM'));
});

test.concurrent('a second Ctrl-C does not wait for the grace period', async () => {
  const { child, ended, family } = await startFamily({ graceMs: 600_000 });
  child.kill('SIGINT');
  await until(() => family().living.join() === 'stubborn');
  child.kill('SIGINT');
  expect([(await ended).code, family().living]).toEqual(['SIGINT', []]);
});

test.concurrent("SIGKILL of the host still ends the job's process group", async () => {
  const { child, family } = await startFamily();
  child.kill('SIGKILL');
  await until(() => family().living.length === 2);
  expect(family().living).toEqual(['bare', 'daemon']);
  for (const role of family().living) process.kill(family().pidOf(role), 'SIGKILL');
});

test.concurrent.each([
  [1, []],
  [0, [{ code: 'leftovers' }]],
])('what outlives a job that exits with %d is gone before its attempt ends', async (exitCode, warnings) => {
  const folder = scratchFolder();
  const host = startHost({ args: [FAMILY, 'leader', folder, `${exitCode}`], graceMs: 2000 });
  await until(() => host.lines().some(({ type }) => type === 'attempt-end'));
  expect(familyIn(folder)).toMatchObject({ living: [], signals: { ...everyone('SIGTERM'), leader: '' } });
  expect(await resultOf(host)).toMatchObject({ exitCode, warnings });
});
