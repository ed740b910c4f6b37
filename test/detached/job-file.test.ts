// Jobs that are known only from their file.
import { spawn } from 'node:child_process';
import { copyFileSync, readFileSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { machineProcesses } from '../../lib/admission/processes';
import * as processStat from '../../lib/telemetry/process-stat';
import { attach, epochs, isAlive, newLog, OOM, own } from './support';

const FIXTURE = readFileSync(join(__dirname, 'fixtures/job-v1.jsonl'), 'utf8');
const [START] = FIXTURE.trim().split('\n');
const { scope, identify } = machineProcesses();
const bystander = () => own(spawn('sleep', ['60'], { stdio: 'ignore', detached: true }).pid!);

function logWith(jobs: string | object, text = '', silentSeconds = 0) {
  const log = newLog();
  const [file, touched] = [`${log}.watchgpu.jsonl`, Date.now() / 1000 - silentSeconds];
  writeFileSync(log, text);
  writeFileSync(file, typeof jobs === 'string' ? jobs : JSON.stringify({ ...JSON.parse(START), ...jobs }));
  utimesSync(file, touched, touched);
  return log;
}

test('version 1 opens, past a torn line, with each of its jobs', async () => {
  const log = logWith(`{"version":1,"ty${FIXTURE}`, `one\n${OOM}`);
  const failed = { outcome: 'failed', exitCode: 1, diagnosis: { cause: 'capacity' } };
  expect(await attach(log)).toMatchObject({ state: 'ended', watcher: null, ending: failed });
  const earlier = await attach(log, { pid: JSON.parse(START).job.pid });
  expect(earlier.ending).toMatchObject({ outcome: 'aborted', exitSignal: 'SIGTERM' });
});

test('a log that was cut after the end is not diagnosed', async () => {
  expect((await attach(logWith(FIXTURE, OOM.slice(70)))).ending).toMatchObject({
    outcome: 'failed',
    message: expect.stringContaining('cut or replaced'),
    diagnosis: null,
  });
});

test('a log that was truncated under the job is read from its start', async () => {
  const { ending } = await attach(logWith({ logStart: 1e6 }, OOM, 60));
  expect(ending).toMatchObject({ outcome: 'failed', diagnosis: { cause: 'capacity' } });
});

test.each([
  ['a newer version', `${FIXTURE}\n{"version":2}`, 'newer watchgpu'],
  ['a damaged line', FIXTURE.replace('"pid":', '"pid":-'), 'damaged'],
  ['a version that is no number', FIXTURE.replaceAll('"version":1', '"version":"1"'), 'damaged'],
  ['other content', 'my notes\n', 'other than jobs'],
])('%s is refused', async (_, text, reason) => {
  const message = expect.stringContaining(reason);
  await expect(attach(logWith(text))).rejects.toMatchObject({ code: 'bad-job-file', message });
});

test.each([
  ['by a later process', (pid: number) => ({ scope, job: { pid, start: '1' } }), 'is gone'],
  ['after a reboot, at the same moment of the boot', (pid: number) => ({ job: identify(pid) }), 'reboot'],
])('a PID that is reused %s is not the job, and is not signalled', async (_, fields, words) => {
  const pid = bystander();
  const job = await attach(logWith(fields(pid), epochs(1, 7), 60));
  expect(job).toMatchObject({ state: 'ended', watcher: null });
  expect(await job.stop()).toMatchObject({ outcome: 'unknown', message: expect.stringContaining(words) });
  expect(isAlive(pid)).toBe(true);
});

test('a job in another container runs while its keeper shows life, and is not signalled from here', async () => {
  const pid = bystander();
  const log = logWith({ job: identify(pid) });
  const job = await attach(log);
  expect(job.state).toBe('running');
  await expect(job.stop()).rejects.toMatchObject({ code: 'stop-refused' });
  utimesSync(`${log}.watchgpu.jsonl`, 1, 1);
  expect([(await job.ended).outcome, isAlive(pid)]).toEqual(['unknown', true]);
});

test('where the system does not say when a process began, only the keeper can vouch for the job', async () => {
  const pid = bystander();
  jest.spyOn(processStat, 'readStat').mockReturnValue(null);
  const fields = { scope, job: { pid, start: null }, keeper: { pid: process.pid, start: null } };
  expect((await attach(logWith(fields))).state).toBe('running');
  const job = await attach(logWith(fields, '', 35));
  expect(job.state).toBe('unsure');
  await expect(job.stop()).rejects.toMatchObject({ code: 'stop-refused' });
});

test('the leak that the probe had named is in the diagnosis of a job that died unwatched', async () => {
  const exit = { ...JSON.parse(START), type: 'exit', exitCode: null, exitSignal: 'SIGKILL', logEnd: 0 };
  const log = logWith([{ ...JSON.parse(START), hasProbe: true }, exit].map((line) => JSON.stringify(line)).join('\n'));
  copyFileSync(join(__dirname, '../watch/fixtures/probe-v1-leak.jsonl'), `${log}.probe.jsonl`);
  expect((await attach(log)).ending).toMatchObject({
    leaks: [{ holder: 'log.outputs', keptAt: { file: 'dies.py', line: 28 } }],
    diagnosis: { cause: 'host-ram', summary: expect.stringContaining('log.outputs') },
  });
});
