import { spawn } from 'node:child_process';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { torchOom } from '../diagnose/logs';
import { start, TRAINER, until } from '../run/job/support';
import { scratchFolder } from '../support/scratch';
import { receiver, SECRET, shown } from './receiver';

const watchgpu = (words: string, env = {}, ...more: string[]) =>
  start(['dist/cli.js', ...words.split(' '), ...more], { env });
const NODE = process.execPath;

test.concurrent('a retry and the failure are posted, and neither URL nor arguments get out', async () => {
  const { url, bodies } = await receiver();
  const [record, history] = ['record', 'history'].map((name) => join(scratchFolder(), name));
  const { ended } = watchgpu(
    `run --json --name @here --notify ${url} --record ${record} --history ${history} --model resnet18 -b 8 --retries 1`,
    { TRAINER: JSON.stringify({ failures: [{ log: `key=hf_abc\n${torchOom()}` }] }) },
    ...[NODE, TRAINER, '--batch-size', '{batch}', '--token', 'hf_abc'],
  );
  const { code, stdout, stderr } = await ended;
  expect(code).toBe(1);
  expect(bodies).toMatchObject([
    { name: '@here', host: hostname(), event: { type: 'change', attempt: 2 } },
    { event: { type: 'result', outcome: 'failed', exitCode: 1, attempts: [{ batchSize: 8 }, {}] } },
  ]);
  expect(bodies[0].text).toMatch(/^watchgpu: @\u200bhere on .*: retrying, as attempt 2.*\n.*batch goes from 8/);
  expect(bodies[1].text).toMatch(/failed after .* of attempt 2 \(exit code 1\)\nNo retry is left[^]*\nTry: /);
  expect(JSON.stringify(bodies)).not.toContain('hf_abc');
  expect([stdout, stderr, JSON.stringify(bodies), readFileSync(record), readFileSync(history)].join()).not.toContain(
    SECRET,
  );
});

test.concurrent('the variable works as the flag does, and the job does not get it', async () => {
  const { url, bodies } = await receiver();
  const { code, stdout, stderr } = await watchgpu('run env', { WATCHGPU_NOTIFY: url }).ended;
  expect([code, stderr, stdout.includes('PATH='), stdout.includes(SECRET)]).toEqual([0, '', true, false]);
  expect(bodies).toMatchObject([{ name: 'env', event: { type: 'result', outcome: 'succeeded' } }]);
});

test.concurrent.each([
  ['--free 99GiB true', 1, 'never-fits'],
  ['TOKEN=hf_abc true', 2, 'spawn-failed'],
])('"run %s" exits with %d and posts %s', async (words, exitCode, code) => {
  const { url, bodies } = await receiver();
  expect((await watchgpu(`--notify ${url} run ${words}`).ended).code).toBe(exitCode);
  expect(bodies).toMatchObject([{ text: expect.stringContaining('could not run'), event: { type: 'error', code } }]);
  expect(JSON.stringify(bodies)).not.toContain('hf_abc');
});

test.concurrent('a job that is stopped by a signal is posted', async () => {
  const { url, bodies } = await receiver();
  const { child, seen, ended } = watchgpu(`run --notify ${url} sh -c`, {}, 'echo up; exec sleep 50');
  await until(() => seen.stdout);
  child.kill('SIGTERM');
  expect((await ended).code).toBe(143);
  expect(bodies).toMatchObject([
    { text: expect.stringContaining('stopped by SIGTERM'), event: { outcome: 'aborted' } },
  ]);
});

test.concurrent('the wait for a silent receiver holds no lease, and Ctrl-C keeps the exit code', async () => {
  const { url, bodies } = await receiver(() => {});
  const { child, env, ended } = watchgpu(`run --free 1GiB --notify ${url} sh -c`, {}, 'exit 7');
  await until(() => bodies.length > 0);
  child.kill('SIGINT');
  expect(readdirSync(env.WATCHGPU_LEDGER!)).toEqual([]);
  const { code, stderr } = await ended;
  expect([code, stderr.match(/may be lost/g)?.length, stderr.includes(SECRET)]).toEqual([7, 1, false]);
});

test.concurrent('the live view posts a leak, and the end of its job', async () => {
  const { url, bodies } = await receiver();
  const [job, probe] = [spawn('sleep', ['50']), join(scratchFolder(), 'probe.jsonl')];
  const { seen, ended } = watchgpu(`--notify ${url} -i 20 --pid ${job.pid} --probe-file ${probe}`);
  const lines = readFileSync(join(__dirname, '../watch/fixtures/probe-v1-leak.jsonl'), 'utf8').split('\n');
  await until(() => seen.stdout);
  writeFileSync(probe, `${lines.slice(0, 3).join('\n')}\n`.replaceAll('18590', `${job.pid}`));
  await until(() => bodies.length > 0);
  job.kill();
  expect((await ended).code).toBe(0);
  expect(bodies.map(({ event }) => event.type)).toEqual(['leak', 'process-ended']);
  expect(shown(bodies[0].text)).toMatch(new RegExp(`process ${job.pid} on .*: leak found\n.*log\\.outputs`));
});

test.concurrent('the demo says that its risk is simulated', async () => {
  const { url, bodies } = await receiver();
  const { child, ended } = watchgpu(`--demo --notify ${url}`);
  await until(() => bodies.length > 0);
  child.kill('SIGINT');
  expect((await ended).code).toBe(0);
  expect(bodies[0]).toMatchObject({ text: expect.stringMatching(/^SIMULATED/), event: { type: 'oom-risk' } });
});

test.concurrent.each([
  ['run --notify 127.0.0.1/SECRET echo ran', /--notify must be a URL/],
  ['run --notfy=URL echo ran', /unknown option/],
  ['run --record --notify URL echo ran', /cannot be started/],
  ['run --name --notify=URL echo ran', /--name/],
  ['--notify URL status', /cannot be used with "status"/],
  ['--notify URL --prometheus URL --once', /cannot be used with/],
])('"%s" is refused without quoting the URL', async (words, message) => {
  const { url } = await receiver();
  const { code, stdout, stderr } = await watchgpu(words.replaceAll('URL', url).replace('SECRET', SECRET)).ended;
  expect([code, stdout, stderr, stderr.includes(SECRET)]).toEqual([2, '', expect.stringMatching(message), false]);
});
