// Simulated: the probe's lines are scripted. test/torch has real ones.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import { diagnose, readRecording, runJob, type JobEvent, type WatchOptions } from '../../lib';
import { LEAK_KINDS } from '../../lib/contract/leak';
import { GiB, MiB } from '../../lib/contract/units';
import { diagnosisView } from '../../lib/report/diagnosis-view';
import { renderPage } from '../../lib/report/html/page';
import { replayPage } from '../../lib/report/html/replay-page';
import { runResultLines } from '../../lib/report/run-view';
import { mockNvml } from '../../lib/testing';
import { watchNewJob } from '../../lib/watch/watcher';
import { torchOom } from '../diagnose/logs';
import { scratchFolder } from '../support/scratch';
import { EPOCH_MS, perEpoch, simulate } from '../support/simulation';

const at = (line: number) => ({ file: '/project/train.py', line });
const LIST = {
  ...{ key: 'outputs', kind: 'list', memory: 'gpu', holder: 'outputs', keptAt: at(40), madeAt: at(38) },
  ...{ growthBytes: 0.8 * MiB, per: 'step', keptBytes: 2 * GiB, epochs: 0, alike: 0 },
  ...{ isBounded: false, holdsGraph: false, holdsActivations: false, holdsViews: false },
};
const SUM = { ...LIST, key: 'error', kind: 'graph', holder: 'squared_error', madeAt: at(40), holdsGraph: true };
const SUM_MESSAGE =
  "`squared_error` (train.py:40) keeps each step's autograd graph, 0.8 MiB a step. Add `.item()` or `.detach()`.";
const HOLDERS = [{ memory: 'gpu', holder: 'squared_error', bytes: 9 * GiB, holdsGraph: true, frameAt: at(31) }];

const lineOf = (report: object) =>
  `${JSON.stringify({ watchgpu: 'probe', version: 1, pid: 7, steps: 1, passes: 0, hasEnded: false, devices: [], ...report })}\n`;
const ids = ({ remedies }: { remedies: { id: string }[] }) => remedies.map(({ id }) => id);

function probed(options: WatchOptions = {}) {
  const probe = new PassThrough();
  const run = simulate(9000, { probe, totalEpochs: 100, ...options });
  const send = (leaks: object[] | undefined, more = {}) => probe.emit('data', lineOf({ leaks, ...more }));
  const creep = (epochs: number) => (run.gpu.creep(perEpoch(200)), run.runEpochs(epochs));
  return { ...run, probe, send, creep };
}

async function reportOf(leaks: object[], more = {}) {
  const { send, watcher } = probed();
  send(leaks, more);
  return watcher.stop();
}

describe('the leak event', () => {
  test('names the holder, the line, the rate and the edit, once', async () => {
    const { send, events, watcher } = probed();
    for (const epochs of [0, 1, 2, 3]) send([{ ...SUM, epochs, keptBytes: (1 + epochs) * GiB }]);
    const leak = { holder: 'squared_error', keptAt: at(40), holdsGraph: true, growthBytesPerStep: 0.8 * MiB };
    expect(events.leak).toMatchObject([{ ...leak, message: SUM_MESSAGE, remedies: [{ id: 'detach' }] }]);
    expect((await watcher.stop()).leaks).toMatchObject([{ ...leak, keptBytes: 4 * GiB }]);
  });

  test('a list is growth until it has outlived two epochs, and a bounded one always is', () => {
    const { send, events } = probed();
    const bounded = { ...LIST, key: 'buffer', keptAt: at(50), isBounded: true };
    for (const epochs of [0, 1, 2, 3]) send([LIST, bounded].map((leak) => ({ ...leak, epochs })));
    expect(events.leak.map(({ keptAt, mayLevelOff }) => [keptAt!.line, mayLevelOff])).toEqual([
      [40, true],
      [50, true],
      [40, false],
    ]);
    expect(events.leak[0].message).toMatch(/is growing by 0.8 MiB a step, and may be a buffer that is still filling/);
  });

  test('it is told again when its line is found, and withdrawn when the probe drops it', async () => {
    const { send, events, watcher } = probed();
    send([{ ...LIST, keptAt: null, madeAt: null }]);
    send([LIST]);
    send([]);
    expect(events.leak.map(({ keptAt }) => keptAt)).toEqual([null, at(40)]);
    expect(events['leak-cleared']).toMatchObject([{ holder: 'outputs', keptAt: at(40) }]);
    expect((await watcher.stop()).leaks).toEqual([]);
  });

  test('ranks have one leak between them, and the largest leak comes first', async () => {
    const { send, events, watcher } = probed();
    const small = { ...SUM, keptAt: at(12), keptBytes: MiB };
    for (const pid of [1, 2]) send([small, LIST], { pid, hasEnded: true });
    expect(events.leak).toHaveLength(2);
    expect((await watcher.stop()).leaks).toMatchObject([{ holder: 'outputs', keptBytes: 2 * GiB }, { kind: 'graph' }]);
  });

  test.each([
    ['losses', false, ['detach', 'bound-container', 'move-to-host']],
    ['outputs', true, ['bound-container', 'detach', 'move-to-host']],
  ])('a list of %s with their graphs is first told the edit that frees most', async (_, outweighsGraph, cures) => {
    const { leaks } = await reportOf([{ ...LIST, holdsGraph: true, outweighsGraph }]);
    expect(ids(leaks[0])).toEqual(cures);
  });

  test('each kind has a cure of its own', async () => {
    const { leaks } = await reportOf(LEAK_KINDS.map((kind, line) => ({ ...LIST, kind, keptAt: at(line) })));
    expect(new Set(leaks.map(({ remedies }) => remedies[0].id)).size).toBe(LEAK_KINDS.length);
  });

  test("the job's names stay text, in a terminal and on a page", async () => {
    const record = join(scratchFolder(), 'run.jsonl');
    const { send, events, watcher } = probed({ record });
    send([{ ...SUM, holder: '<img>\x1b[2J', keptAt: { file: 'C:\\a\\<b>\n.py', line: 1 } }]);
    await watcher.stop();
    expect(events.leak[0].message).toMatch(/^`<img> \[2J` \(<b> \.py:1\)/);
    const page = renderPage(replayPage('run.jsonl', await readRecording(record)), '');
    expect([page.includes('&lt;img&gt;'), page.includes('<img>')]).toEqual([true, false]);
  });
});

describe('a risk', () => {
  test('carries the leak in place of the checklist', () => {
    const { send, creep, events } = probed();
    send([SUM]);
    creep(12);
    const [risk] = events['oom-risk'];
    expect(risk).toMatchObject({ leaks: [{ holder: 'squared_error' }], message: expect.stringContaining(SUM_MESSAGE) });
    expect(ids(risk)).toEqual(['detach', 'restart-from-checkpoint']);
    expect(events.creep[0].message).toContain(SUM_MESSAGE);
  });

  test('that was raised first is told once more when its leak gets a name', async () => {
    const record = join(scratchFolder(), 'run.jsonl');
    const { send, creep, events, nvml, watcher } = probed({ record });
    creep(12);
    send([SUM]);
    nvml.advance(EPOCH_MS / 2);
    expect(events['oom-risk'].map(({ level, leaks }) => [level, leaks.length])).toEqual([
      ['warning', 0],
      ['warning', 1],
    ]);

    const { leaks } = await watcher.stop();
    const recording = await readRecording(record);
    expect(recording.leaks).toEqual(leaks);
    expect(recording.events.filter(({ type }) => type === 'leak')).toMatchObject(events.leak);
    const page = renderPage(replayPage('run.jsonl', recording), '');
    expect([page.includes('/project/train.py:40'), page.includes('Update the framework')]).toEqual([true, false]);
  });

  test.each([
    ['a trickle', { keptBytes: 10 * MiB }],
    ['growth in the other memory', { memory: 'host' }],
  ])('keeps its checklist beside %s', (_, facts) => {
    const { send, creep, events } = probed();
    send([{ ...SUM, ...facts }]);
    creep(12);
    expect(events['oom-risk']).toMatchObject([{ leaks: [], message: expect.stringContaining('may not be the cause') }]);
    expect(ids(events['oom-risk'][0])).toEqual(expect.arrayContaining(['find-retained-tensors', 'detach']));
  });

  test.each([
    ['no probe', null, /the probe would name the line that leaks: watchgpu run --probe/],
    ['a lone copy of the probe', undefined, /its folder watchgpu_leaks/],
    ['a probe that has found nothing', [], /an epoch\.$/],
  ])('creep with %s says what would name it', (_, leaks, hint) => {
    const { send, creep, events } = probed();
    if (leaks !== null) send(leaks);
    creep(12);
    expect(events.creep[0].message).toMatch(hint);
  });
});

describe('a death', () => {
  test('is put down to a leak that no forecast had time to see, with the holders', async () => {
    const diagnosis = diagnose(torchOom(), { report: await reportOf([SUM], { holders: HOLDERS }) });
    expect(diagnosis).toMatchObject({ cause: 'creep', isCertain: true, holders: HOLDERS });
    expect([diagnosis.summary.endsWith(SUM_MESSAGE), ids(diagnosis)]).toEqual([
      true,
      ['detach', 'restart-from-checkpoint'],
    ]);
    expect(diagnosisView(diagnosis).map(({ text }) => text)).toContain(
      '  - `squared_error`, as named at train.py:31: 9.00 GiB of GPU memory, with its autograd graph',
    );
  });

  test('that was warned of names the leak once', async () => {
    const { send, creep, watcher } = probed();
    send([SUM]);
    creep(12);
    const { summary } = diagnose(torchOom(), { report: await watcher.stop() });
    expect(summary.split(SUM_MESSAGE)).toHaveLength(2);
  });

  test('is not put down to a leak that is too small to matter', async () => {
    const diagnosis = diagnose(torchOom(), { report: await reportOf([{ ...SUM, keptBytes: 20 * MiB }]) });
    expect(diagnosis).toMatchObject({ cause: 'capacity', summary: expect.stringContaining('may not be the cause') });
    expect(ids(diagnosis)[0]).toBe('smaller-batch');
  });

  test('of another error says nothing of leaks', async () => {
    const diagnosis = diagnose('ValueError: no such column\n', { report: await reportOf([SUM]) });
    expect(diagnosis).toMatchObject({ leaks: [], remedies: [] });
  });
});

test('with no GPU, an attempt has its leaks, and so has its recording', async () => {
  const [record, types] = [join(scratchFolder(), 'run.jsonl'), [] as JobEvent['type'][]];
  const write = `fs.writeFileSync(process.env.WATCHGPU_PROBE, ${JSON.stringify(lineOf({ leaks: [SUM] }))})`;
  const result = await runJob({
    ...{ command: process.execPath, args: ['-e', write], probe: true, record, forwardSignals: false },
    env: { CUDA_VISIBLE_DEVICES: '' },
    source: mockNvml(),
    onEvent: ({ type }) => void types.push(type),
  });
  expect(result.attempts).toMatchObject([{ report: null, leaks: [{ message: SUM_MESSAGE }] }]);
  expect(types).toEqual(['warning', 'attempt-start', 'leak', 'attempt-end']);
  expect(runResultLines(result)).toEqual([`Still growing at the end: ${SUM_MESSAGE}`]);
  expect(await readRecording(record)).toMatchObject({ devices: [], leaks: result.attempts[0].leaks, notes: [] });
});

test('what the probe of a new job wrote before its watcher started is heard', async () => {
  const probe = join(scratchFolder(), 'probe.jsonl');
  writeFileSync(probe, lineOf({ leaks: [SUM] }));
  expect((await watchNewJob({ source: mockNvml(), probe }).stop()).leaks).toMatchObject([{ message: SUM_MESSAGE }]);
});

test('stored lines with a leak, and a stored recording of them, are read', async () => {
  const { probe, watcher } = probed();
  probe.emit('data', readFileSync(join(__dirname, 'fixtures/probe-v1-leak.jsonl')));
  const leaks = [{ holder: 'log.outputs', keptAt: { file: 'dies.py' } }];
  expect(await watcher.stop()).toMatchObject({
    leaks,
    holdersAtFailure: [{ holder: 'log.outputs' }, { holder: 'model' }],
  });
  expect(await readRecording(join(__dirname, 'fixtures/recording-v1-leak.jsonl'))).toMatchObject({ leaks, notes: [] });
});
