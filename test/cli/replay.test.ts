import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { readRecording } from '../../lib';
import { MiB } from '../../lib/contract/units';
import { cli } from '../support/cli';
import { ROOT } from '../support/fake';
import { scratchFolder } from '../support/scratch';
import { perEpoch, simulate } from '../support/simulation';
import { CSV, csvRows, saved } from '../watch/replay/texts';
import { wandbChart } from '../watch/replay/tracker-texts';

test('it prints what the watcher would have said, and when', async () => {
  const { code, stdout } = await cli(`replay ${saved(CSV)}`);
  expect(code).toBe(0);
  expect(stdout).toMatch(/^0:\d\d:\d\d +oom-risk +WARNING: Memory on GPU 1 is growing by 20 MiB a minute/m);
  expect(stdout).toMatch(/^GPU 1: peak 15.23 GiB of 15.63 GiB, .*full at about 0:50:00/m);
});

test("--json is the library's result, also from stdin", async () => {
  const { stdout } = spawnSync(process.execPath, ['dist/cli.js', 'replay', '--json'], { cwd: ROOT, input: CSV });
  expect(JSON.parse(`${stdout}`)).toEqual(await readRecording(saved(CSV)));
});

test('a file with no header is bad input until it has --columns', async () => {
  const path = saved(csvRows().join('\n'));
  expect(await cli(`replay ${path}`)).toMatchObject({
    code: 2,
    stdout: '',
    stderr: expect.stringContaining('--columns'),
  });
  expect((await cli(`replay ${path} --columns timestamp,index,memory.used,memory.total,utilization.gpu`)).code).toBe(0);
});

test("a file's escape codes do not reach the terminal", async () => {
  const { stdout } = await cli(`replay ${saved('name, memory.used [MiB]\nT4\x07\x9b\u202e\x1b[2J, 900 MiB\n')}`);
  expect(stdout).toContain('T4');
  expect(stdout.replaceAll('\n', '')).not.toMatch(/\p{C}/u);
});

test('what --record writes from the driver is replayed', async () => {
  const path = join(scratchFolder(), 'run.jsonl');
  expect((await cli(`--record ${path} --duration 1 --interval 100`, { devices: [{ used: 4000 * MiB }] })).code).toBe(0);
  expect(await readRecording(path)).toMatchObject({
    isSimulated: false,
    notes: [],
    devices: [{ peakUsedBytes: 4000 * MiB }],
  });
});

test('the terminal and the page both say that a cleared risk was on a simulated GPU', async () => {
  const [record, page] = ['run.jsonl', 'run.html'].map((name) => join(scratchFolder(), name));
  const { gpu, runEpochs, watcher } = simulate(13_000, { totalEpochs: 100, record });
  const stopCreep = gpu.creep(perEpoch(100));
  runEpochs(12);
  stopCreep();
  runEpochs(8);
  await watcher.stop();

  const { stdout } = await cli(`replay ${record} --html ${page}`);
  for (const text of [stdout, readFileSync(page, 'utf8')])
    expect(text).toContain('The creep risk on simulated GPU 0 is over.');
});

test('a column is named with flags', async () => {
  const path = saved('when,held\n0,9\n60,12.5\n120,12\n');
  const { code, stdout } = await cli(`replay ${path} --memory-column held --memory-unit GiB --time-column when`);
  expect(code).toBe(0);
  expect(stdout).toMatch(/^A table of metrics, 2 min\..*^GPU 0: peak 12.50 GiB/ms);
});

test("a tracked run's name is shown as text, in the terminal and the page", async () => {
  const page = join(scratchFolder(), 'runs.html');
  const { stdout } = await cli(`replay ${saved(wandbChart(['<b>one\x07', 'two']))} --html ${page}`);
  expect(stdout).toMatch(/^GPU 1 of two: peak 15.23 GiB/m);
  expect(stdout.replaceAll('\n', '')).not.toMatch(/\p{C}/u);
  expect(readFileSync(page, 'utf8')).toContain('GPU 0 of &lt;b&gt;one');
});

test('one reading is not called a peak', async () => {
  const { stdout } = await cli(`replay ${saved('index, memory.used [MiB]\n0, 900 MiB\n')}`);
  expect(stdout).toContain('GPU 0: at its one reading, 900 MiB');
});
