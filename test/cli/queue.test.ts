import { randomUUID } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { runJob, waitForGpu } from '../../lib';
import { entryLine, parseEntry } from '../../lib/admission/entry';
import { machineProcesses } from '../../lib/admission/processes';
import { GiB } from '../../lib/contract/units';
import { start, until } from '../run/job/support';
import { cli } from '../support/cli';
import type { Machine } from '../support/fake';
import { jsonLines } from '../support/json-lines';
import { scratchFolder } from '../support/scratch';

const [PLAIN, NAMED, LABEL] = ['ledger-v1', 'ledger-v1-named', 'ledger-v1-no-lease'].map((name) =>
  fs.readFileSync(join(__dirname, `../run/admission/fixtures/${name}.jsonl`), 'utf8'),
);

const queue = (flags: string, ledger: string, machine: Machine = {}) =>
  cli(`queue ${flags}`, { ...machine, env: { WATCHGPU_LEDGER: ledger, TZ: 'UTC', ...machine.env } });

function ledgerWith(...pages: string[]) {
  const folder = scratchFolder();
  for (const page of pages) fs.writeFileSync(join(folder, `leases-${randomUUID()}.jsonl`), page);
  return folder;
}

test.concurrent('it lists a run that holds, and one that waits', async () => {
  const ledger = scratchFolder();
  const run = (name: string, size: string) =>
    start(`dist/cli.js run --json --name ${name} --free ${size} sleep 50`.split(' '), {}, ledger);
  const [began, first] = [Date.now(), run('first', '10GiB')];
  await until(() => first.seen.stdout.includes('attempt-start'));
  const second = run('second', '9GiB');
  await until(() => second.seen.stdout.includes('waiting'));
  const { stdout } = await queue('--json', ledger);
  for (const { child } of [second, first]) child.kill();
  await Promise.all([first.ended, second.ended]);

  const [{ index, holders, waiters }] = JSON.parse(stdout).gpus;
  expect([index, holders, waiters]).toMatchObject([
    0,
    [{ name: 'first', pid: first.lines()[0].pid, ownerPid: first.child.pid, bytes: 10 * GiB, isLocal: true }],
    [{ name: 'second', pid: second.child.pid, bytes: 9 * GiB }],
  ]);
  expect([began < holders[0].since, holders[0].since < waiters[0].since]).toEqual([true, true]);
});

test.concurrent('a named run of unknown size is listed where it shows, and holds nobody back', async () => {
  const ledger = scratchFolder();
  const run = (words: string) => start(`dist/cli.js run --json ${words}`.split(' '), {}, ledger);
  const { child, seen, lines, ended } = run('--name bare sleep 50');
  await until(() => seen.stdout.includes('attempt-start') && fs.readdirSync(ledger).join().includes('.jsonl'));
  const { pid } = lines()[0];
  const [before, after, whole] = await Promise.all([
    queue('', ledger),
    queue('--json', ledger, { processes: [{ device: 0, pid, used: GiB }] }),
    run('--free 15GiB --wait 0 true').ended,
  ]);
  child.kill();
  await ended;
  expect(before.stdout).toMatch(new RegExp(`Not seen on a GPU\\n  no lease +PID ${pid} +unknown .* bare\\n$`));
  expect(JSON.parse(after.stdout)).toMatchObject({
    gpus: [{ holders: [{ name: 'bare', pid, bytes: GiB, hasLease: false }], waiters: [], others: [] }],
    unplaced: [],
  });
  expect([whole.code, fs.readdirSync(ledger)]).toEqual([0, []]);
});

test.concurrent('it shows names as text, and what holds memory without a lease', async () => {
  const name = `a\x1b[2J\n\u2028\u009b\u202eb${'c'.repeat(999)}`;
  const ledger = ledgerWith(NAMED.replace('"größer 模型"', JSON.stringify(name)));
  const machine = { devices: [{}, {}], processes: [{ device: 1, pid: process.pid, used: GiB }] };
  const lines = (await queue('', ledger, machine)).stdout.split('\n');
  expect(lines).toEqual([
    expect.stringMatching(/^GPU 0 .* GPU-fake-0$/),
    expect.stringMatching(/^ {2}holds +PID 4107 +10.00 GiB {2}since 2026-01-01 00:00:00 .* unet fold 3 \[another/),
    expect.stringMatching(/^GPU 1 /),
    expect.stringMatching(/^ {2}waits +PID 4100 +8.00 GiB .* a \[2J {4}bc{190} \[another container]$/),
    expect.stringMatching(new RegExp(`^ {2}no lease +PID ${process.pid} +1.00 GiB`)),
    '',
  ]);
});

test.concurrent('with no driver it lists a ledger without names, but not the dead, and changes nothing', async () => {
  const here = { scope: machineProcesses().scope, holder: { pid: process.pid, start: '1' }, job: null };
  const dead = jsonLines(NAMED).map((entry) => entryLine({ ...entry, ...here }));
  const ledger = ledgerWith(PLAIN, dead.join(''), '{"version":1,');
  const before = fs.readdirSync(ledger);
  const { code, stdout } = await queue('--json', ledger, { env: { LD_LIBRARY_PATH: '' } });
  expect([code, fs.readdirSync(ledger)]).toEqual([0, before]);
  expect(JSON.parse(stdout)).toMatchObject({
    error: { code: 'no-driver' },
    gpus: [
      { id: 'GPU-fake-0', index: null, holders: [{ name: null, pid: 4107, since: 1767225600150 }], waiters: [] },
      { id: 'GPU-fake-1', holders: [], waiters: [{ pid: 4100, since: 1767225600020, isLocal: false }] },
    ],
  });
});

test.concurrent('a missing ledger is empty and is not made, and a file is refused', async () => {
  const missing = join(scratchFolder(), 'ledger');
  const [none, file] = await Promise.all([queue('-d 1', missing, { devices: [{}, {}] }), queue('', __filename)]);
  expect([none.code, none.stdout, fs.existsSync(missing)]).toEqual([
    0,
    expect.stringMatching(/^GPU 1 .*\n {2}No job/),
    false,
  ]);
  expect(file).toMatchObject({ code: 2, stdout: '', stderr: expect.stringContaining('ledger-failed') });
});

// A released reader skips other versions and ignores unknown fields, and no process rewrites the file of another.
test('a line with a name is a line of version 1, with fields added', () => {
  expect(NAMED.trim().split('\n').map(parseEntry).map(entryLine).join('')).toBe(NAMED);
  expect(jsonLines(NAMED)).toMatchObject(jsonLines(PLAIN));
});

test('the line of a job with no lease asks for no GPU', () => {
  const entry = parseEntry(LABEL)!;
  expect([entryLine(entry), entry.needs, entry.claims, entry.isTentative]).toEqual([LABEL, [], [], false]);
});

test('a damaged name does not hide its lease', () => {
  const [lease] = jsonLines(PLAIN);
  expect(parseEntry(JSON.stringify({ ...lease, name: 7, leasedSince: 'x' }))).toEqual(lease);
});

test.each([
  [7, TypeError],
  ['', RangeError],
  ['x'.repeat(201), RangeError],
])('the name %j is refused', (name: string, kind) => {
  expect(() => waitForGpu({ freeBytes: 1, name })).toThrow(kind);
  expect(() => runJob({ command: 'true', name })).toThrow(/^name must be a string of 1 to 200 characters/);
});
