// Real processes, started by startDetached.
import { execFileSync } from 'node:child_process';
import { appendFileSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { attachJob, startDetached, type DetachOptions } from '../../lib';
import { startKept } from '../../lib/detached/keeper';
import { attach, epochs, isAlive, jobLines, newLog, OOM, own, until } from './support';

async function start(script: string, options: Partial<DetachOptions> = {}) {
  const log = options.log ?? newLog();
  const { pid } = await startDetached({ command: 'sh', args: ['-c', script], log, ...options });
  return { log, pid: own(pid) };
}
const logged = (log: string, text: string) => until(() => readFileSync(log, 'utf8').includes(text));

test('a job gets its folder and variables, unbuffered Python and the probe, and its success is kept', async () => {
  const log = newLog();
  const script = 'pwd; echo "$PYTHONUNBUFFERED $MINE ${HOME-none} $WATCHGPU_PROBE $PYTHONPATH" >&2';
  await start(script, { log, cwd: dirname(log), env: { MINE: '$a', HOME: undefined, PYTHONPATH: 'x' }, probe: true });
  const ending = await (await attach(log)).ended;
  expect(ending).toMatchObject({ outcome: 'succeeded', exitCode: 0, time: expect.any(Number), diagnosis: null });
  const probe = join(__dirname, '../../python/probe');
  expect(readFileSync(log, 'utf8')).toBe(`${dirname(log)}\n1 $a none ${log}.probe.jsonl ${probe}:x\n`);
});

test('a job that dies while it is watched is diagnosed, and its watcher stops', async () => {
  const log = newLog();
  await start('until [ -e "$GO" ]; do sleep 0.02; done; printf %s "$TEXT" >&2; exit 1', {
    log,
    env: { GO: `${log}.go`, TEXT: epochs(1, 3) + OOM },
  });
  const job = await attach(log);
  expect(job).toMatchObject({ state: 'running', ending: null });
  writeFileSync(`${log}.go`, '');
  expect(await job.ended).toMatchObject({
    outcome: 'failed',
    exitCode: 1,
    diagnosis: { cause: 'capacity', isCertain: true },
    epochsCompleted: 3,
    report: { epochsCompleted: 3 },
  });
  expect([job.state, job.watcher!.isStopped, job.ending]).toEqual(['ended', true, await job.ended]);
});

test('an earlier run in the log lends neither its epochs nor its failure, and nor does a later one', async () => {
  const log = newLog();
  writeFileSync(log, epochs(1, 50) + OOM);
  const { pid } = await start('exec sleep 60', { log });
  const job = await attach(log);
  process.kill(pid, 'SIGKILL');
  const verdict = { exitSignal: 'SIGKILL', diagnosis: { cause: 'host-ram', isCertain: false }, totalEpochs: null };
  expect(await job.ended).toMatchObject({ ...verdict, report: { epochsCompleted: 0, totalEpochs: null } });
  appendFileSync(log, OOM);
  expect((await attach(log)).ending).toMatchObject(verdict);
});

test('stop ends the whole tree, by force if need be, and is not taken for a kill later', async () => {
  const { log, pid } = await start('trap "" TERM; setsid sleep 60 & echo "child $!"; exec sleep 60');
  await logged(log, 'child');
  const child = own(Number(/\d+/.exec(readFileSync(log, 'utf8'))));
  const verdict = { outcome: 'aborted', exitSignal: 'SIGKILL', diagnosis: null };
  expect(await (await attach(log)).stop({ graceMs: 50 })).toMatchObject(verdict);
  expect([pid, child].filter(isAlive)).toEqual([]);
  expect((await attach(log, { pid })).ending).toMatchObject(verdict);
});

test('the keeper outlasts SIGTERM, and the job outlasts the keeper, whose loss costs only the exit status', async () => {
  const { log, pid } = await start('exec sleep 60');
  const keeper = jobLines(log)[0].keeper.pid;
  process.kill(keeper, 'SIGTERM');
  process.kill(pid, 'SIGTERM');
  expect(await (await attach(log)).ended).toMatchObject({ outcome: 'failed', exitSignal: 'SIGTERM' });
  await until(() => !isAlive(keeper));

  const second = await start('exec sleep 60', { log });
  const secondKeeper = jobLines(log).at(-1).keeper.pid;
  process.kill(secondKeeper, 'SIGKILL');
  await until(() => !isAlive(secondKeeper));
  const job = await attach(log);
  expect(job).toMatchObject({ pid: second.pid, state: 'running' });
  process.kill(second.pid, 'SIGKILL');
  expect(await job.ended).toMatchObject({ outcome: 'unknown', exitSignal: null, diagnosis: null });
});

test('a log has one job at a time, and to leave it or delete its files does not stop it', async () => {
  const log = newLog();
  const [first, second] = await Promise.allSettled([1, 2].map(() => start('exec sleep 60', { log })));
  expect([first.status, second]).toMatchObject(['fulfilled', { reason: { code: 'log-in-use' } }]);
  await expect(start('true', { log })).rejects.toMatchObject({ code: 'log-in-use' });

  const leaving = new AbortController();
  const [left, staying] = [await attach(log, { signal: leaving.signal }), await attach(log)];
  leaving.abort();
  await expect(left.ended).rejects.toMatchObject({ code: 'aborted' });
  rmSync(dirname(log), { recursive: true });
  await until(() => left.watcher!.isStopped);
  expect(isAlive(left.pid)).toBe(true);
  expect(await staying.stop()).toMatchObject({ outcome: 'aborted', message: expect.stringContaining('is missing') });
});

test('what cannot be started is refused with the reason, and leaves no job', async () => {
  const [log, pipe] = [newLog(), newLog()];
  execFileSync('mkfifo', [pipe]);
  const refusal = (text: string) => ({ code: 'spawn-failed', message: expect.stringContaining(text) });
  await expect(startDetached({ command: 'no-such', log })).rejects.toMatchObject(refusal('no such program'));
  await expect(start('true', { log, cwd: `${log}.no` })).rejects.toMatchObject(refusal('no folder'));
  await expect(start('true', { log: pipe })).rejects.toMatchObject(refusal('cannot be used'));
  await expect(start('true', { log: `${log}.no/log` })).rejects.toMatchObject(refusal('cannot be used'));
  expect(await attachJob({ log })).toBeNull();
});

test('a job that could not be written down is not left running', async () => {
  const log = newLog();
  const order = {
    id: 'an-id',
    jobFile: `${log}.jobs`,
    command: 'sleep',
    args: ['60'],
    cwd: undefined,
    env: process.env,
  };
  const file = await open(log, 'a');
  let job = 0;
  const starting = startKept(order, file.fd, async ({ pid }) => {
    job = own(pid);
    throw new Error('the disk is full');
  });
  await expect(starting.finally(() => file.close())).rejects.toThrow('the disk is full');
  await until(() => !isAlive(job));
});

test.each([
  [() => startDetached({ command: 'sh' } as never), /^log must be/],
  [() => startDetached({ command: 'sh', log: 'a', args: [1] as never }), /^args\[0\] must be/],
  [() => startDetached({ command: 'sh', log: 'a', retries: 1 } as never), /no option "retries"/],
  [() => attachJob({ log: 'a', pid: -1 }), /^pid must be/],
  [() => attachJob({ log: 'a', pid: '12' as never }), /^pid must be/],
  [() => attachJob({ log: 'a', intervalMs: 0 }), /^intervalMs must be/],
  [() => attachJob({ log: 'a', progress: 'b' } as never), /no option "progress"/],
])('misuse %# throws at once', (call, message) => {
  expect(call).toThrow(message);
});
