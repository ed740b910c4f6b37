// Jobs of which only a PID and a log are known.
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, closeSync, openSync, truncateSync, utimesSync, writeFileSync } from 'node:fs';
import { readStat } from '../../lib/telemetry/process-stat';
import { attach, epochs, isAlive, newLog, OOM, own, until } from './support';

const { pid: GONE } = spawnSync('true');

function logOf(text: string | Buffer, isOld = true) {
  const log = newLog();
  writeFileSync(log, text);
  if (isOld) utimesSync(log, 1000, 1000);
  return log;
}

function sleeperOn(log: string, mode: 'a' | 'r') {
  const fd = openSync(log, mode);
  const { pid } = spawn('sleep', ['60'], { stdio: ['ignore', fd, 'ignore'] });
  closeSync(fd);
  return own(pid!);
}

test('the process that has the log open is the job, however old its last line, and is not ours to stop', async () => {
  const log = logOf(epochs(1, 7));
  const job = await attach(log, { pid: sleeperOn(log, 'a') });
  expect(job.state).toBe('running');
  await expect(job.stop()).rejects.toMatchObject({ code: 'stop-refused' });
  expect(isAlive(job.pid)).toBe(true);
  process.kill(job.pid, 'SIGKILL');
  expect(await job.ended).toMatchObject({ outcome: 'unknown', exitSignal: null, report: { epochsCompleted: 7 } });
});

test('a live PID is told by its children, its age and how it holds the log', async () => {
  const [old, other, fresh] = [logOf(''), logOf(''), logOf('', false)];
  const shell = spawn('sh', ['-c', '(exec cat >>"$0") ; true', other], { stdio: ['pipe', 'ignore', 'ignore'] });
  const reader = sleeperOn(old, 'r');
  const jobs = await Promise.all([
    attach(other, { pid: shell.pid }),
    attach(old, { pid: reader }),
    attach(fresh, { pid: reader }),
    attach(newLog(), { pid: reader }),
    attach(fresh, { pid: process.pid }),
  ]).finally(() => shell.stdin.end());
  expect(jobs.map(({ state }) => state)).toEqual(['running', 'ended', 'unsure', 'unsure', 'ended']);
});

test('a zombie is not running', async () => {
  const parent = spawn('sh', ['-c', 'sleep 60 & echo $!; exec sleep 60']);
  own(parent.pid!);
  const pid = own(Number((await once(parent.stdout, 'data'))[0]));
  await until(() => spawnSync('cat', [`/proc/${parent.pid}/comm`]).stdout.includes('sleep'));
  process.kill(pid, 'SIGKILL');
  await until(() => readStat(pid)!.isZombie);
  expect((await attach(logOf('', false), { pid })).state).toBe('ended');
});

test.each([
  ['ends in an OOM', epochs(1, 3) + OOM, 'failed', { cause: 'capacity', isCertain: true }, 'ends in a failure'],
  ['is UTF-16', Buffer.from(`\ufeff${OOM}`, 'utf16le'), 'failed', { cause: 'capacity' }, 'ends in a failure'],
  ["ends in a shell's Killed", `${epochs(1, 3)}Killed\n`, 'failed', { cause: 'host-ram', isCertain: false }, 'dmesg'],
  ['just stops', epochs(1, 3), 'unknown', null, 'finished or been killed'],
  ['is empty', '', 'unknown', null, 'finished or been killed'],
  ['reaches its last epoch', epochs(1, 50), 'unknown', null, 'probably finished'],
  ['goes on after an OOM', epochs(1, 3) + OOM + epochs(4, 900, 999), 'unknown', null, 'No failure'],
  ['has what Python may have flushed after an OOM', OOM + epochs(1, 9), 'unknown', { isCertain: false }, 'may have'],
  ['goes on briefly after an OOM', `${OOM}Epoch 4/50\n`, 'unknown', { isCertain: false }, 'may have lived'],
  ['has a new run after an OOM', `${OOM}Starting training for 50 epochs...\n`, 'unknown', null, 'No failure'],
])('with no exit status, a log that %s', async (_, text, outcome, diagnosis, words) => {
  const { ending } = await attach(logOf(text), { pid: GONE });
  expect(ending).toMatchObject({ outcome, diagnosis, exitCode: null, message: expect.stringContaining(words) });
});

test('the last epoch is found behind thousands of drawings of a bar', async () => {
  const bar = '\r17/9000 [=>....] - ETA: 1s - loss: 0.5'.repeat(3000);
  const log = logOf([1, 2, 3, 4].map((n) => `Epoch ${n}/50\n${bar}\n`).join(''));
  expect((await attach(log, { pid: GONE })).ending).toMatchObject({ epochsCompleted: 3, totalEpochs: 50 });
});

test('a missing log is said to be', async () => {
  const message = expect.stringContaining('Its log is missing');
  expect((await attach(newLog(), { pid: GONE })).ending).toMatchObject({ outcome: 'unknown', message });
});

test('of a log of 100 GB, the two ends are read', async () => {
  const log = logOf('YOLOv5 v7.0 Python-3.10.0 torch-2.1.0 CUDA:0 (Tesla T4, 15102MiB)\n');
  truncateSync(log, 1e11);
  appendFileSync(log, `\n${epochs(30, 31)}${OOM}`);
  const { ending } = await attach(log, { pid: GONE });
  expect(ending).toMatchObject({ outcome: 'failed', epochsCompleted: 31, diagnosis: { gpu: { name: 'Tesla T4' } } });
});
