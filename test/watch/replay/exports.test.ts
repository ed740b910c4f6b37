import type { RecordingOptions } from '../../../lib';
import { MiB } from '../../../lib/contract/units';
import { expectTheLeak, peaksOf, refusal, replayed, START, upTo } from './texts';
import {
  csv,
  jsonLines,
  LIGHTNING_COLUMN,
  lightningCsv,
  MLFLOW_METRICS,
  MOMENTS,
  table,
  TENSORBOARD,
  TOTAL,
  wandbChart,
  wandbEvents,
} from './tracker-texts';

const gpu = { totalBytes: TOTAL * MiB };

describe('W&B', () => {
  const events = wandbEvents();
  const byColumn = Object.fromEntries(
    Object.keys(events[0]).map((name) => [name, { ...events.map((event) => event[name as '_runtime']) }]),
  );
  const melted = events.flatMap(({ _timestamp, ...figures }) =>
    Object.entries(figures).map(([metric, value]) => ({ _timestamp, metric, value })),
  );

  test.each([
    ['wandb-events.jsonl', jsonLines(events)],
    ["Python's NaN", jsonLines(events).replaceAll(':55,', ': NaN,')],
    ["a data frame's CSV", csv(table(events.map((event, row) => ({ '': row, ...event }))))],
    ["a data frame's JSON", JSON.stringify(byColumn)],
    ['a list under a key', JSON.stringify({ run: 'a', system: events }, null, 1)],
    ['a row for each metric', csv(table(melted))],
    ['slashes', jsonLines(wandbEvents((index, metric) => `system/gpu.${index}.${metric}`))],
    ['underscores', csv(table(wandbEvents((index, metric) => `system_gpu_${index}_${metric}`)))],
    ["the process's keys", jsonLines(wandbEvents((index, metric) => `gpu.process.${index}.${metric}`))],
    ["a machine's label", jsonLines(wandbEvents((index, metric) => `system.gpu.${index}.${metric}/l:rank0`))],
    ['a row of totals', `${csv(table(events))}Total${',9000000000000'.repeat(10)}\n`],
    ['the newest row first', csv(table(events.toReversed()))],
    [
      'a spreadsheet',
      `\ufeffNight run\r\n\r\n${csv(table(events), ';')
        .toUpperCase()
        .replace(/(\d)\.(\d)/g, '$1,$2')
        .replaceAll('\n', '\r\n;;\r\n')}`,
    ],
  ])('%s', async (_, content) => {
    const recording = await replayed(content);
    expectTheLeak(recording);
    expect(recording).toMatchObject({ format: 'wandb', startTime: START });
    expect(recording.devices[1]).toMatchObject({ totalBytes: TOTAL * MiB, meanUtilizationPercent: 97 });
  });

  test("a chart's export", async () => {
    const recording = await replayed(wandbChart(), { gpu });
    expectTheLeak(recording);
    expect(recording.devices[0]).not.toHaveProperty('host');
  });

  test('the peak is the highest that a point of the chart merged', async () => {
    const name = 'a - system/gpu.0.memoryAllocatedBytes';
    const text = csv([
      ['Step', name, `${name}__MIN`, `${name}__MAX`],
      [1, 2000 * MiB, 1000 * MiB, 3000 * MiB],
    ]);
    expect(peaksOf(await replayed(text))).toEqual([3000]);
  });

  test('runs are judged apart, and listed as their columns are', async () => {
    const [header, , ...rows] = wandbChart(['late - 2', 'early']).split('\n');
    const { devices, events } = await replayed([header, ...rows].join('\n'), { gpu });
    expect(devices.map(({ host, index, trend }) => `${host} ${index} ${trend}`)).toEqual([
      'late - 2 0 stable',
      'late - 2 1 creep',
      'early 0 stable',
      'early 1 creep',
    ]);
    expect(events).toContainEqual(expect.objectContaining({ message: expect.stringContaining('GPU 1 of early') }));
  });

  test('runs that share a name count once, by the fullest, also when it skips a beat', async () => {
    const rows = upTo(40).flatMap((beat) =>
      upTo(4)
        .map((run) => [30 * beat + run / 10, (12_000 - 1000 * run) * MiB])
        .slice(beat % 7 === 3 ? 1 : 0),
    );
    const { devices, notes } = await replayed(csv([['_runtime', 'a - system/gpu.0.memoryAllocatedBytes'], ...rows]));
    expect(devices[0].series.map(({ usedBytes }) => usedBytes)).toEqual(upTo(20).map(() => 12_000 * MiB));
    expect(notes).toContainEqual(expect.stringContaining('share a name'));
  });

  test('a share of the card is no size until the card is given', async () => {
    const text = wandbChart(undefined, 'memoryAllocated', (size) => (100 * size) / TOTAL);
    const recording = await replayed(text);
    expect(peaksOf(recording)).toEqual([null, null]);
    expect(recording.notes).toContainEqual(expect.stringMatching(/97\.5%.*--gpu/));
    expectTheLeak(await replayed(text, { gpu }));
  });

  test("seconds in the run's twelfth hour are not a spreadsheet's days", async () => {
    const text = wandbChart().replace(/^"(\d+)"/gm, (_, seconds) => `"${39_000 + Number(seconds)}.123456"`);
    expectTheLeak(await replayed(text, { gpu }));
  });
});

describe('a named column', () => {
  const MLFLOW = 'system/gpu_*_memory_usage_megabytes';
  const byGpu = MOMENTS.flatMap(({ time, used }) =>
    used.map((held, index) => ({ when: time.toISOString(), gpu: index, held })),
  );

  test.each<[string, string, RecordingOptions]>([
    ["MLflow's CSV", csv(table(MLFLOW_METRICS)), { memoryColumn: MLFLOW }],
    ["MLflow's API", JSON.stringify({ metrics: MLFLOW_METRICS }), { memoryColumn: MLFLOW }],
    ['a row for each GPU', csv(table(byGpu), '\t'), { memoryColumn: 'Held', memoryUnit: 'MiB', timeColumn: 'when' }],
    [
      'units in the cells',
      csv(table(byGpu.map((row) => ({ ...row, held: `${row.held} MiB` })))),
      { memoryColumn: 'held', timeColumn: 'when' },
    ],
    [
      'nested keys',
      jsonLines(
        MOMENTS.map(({ seconds, used }) => ({ elapsed_min: seconds / 60, gpus: used.map((mib) => ({ mib })) })),
      ),
      { memoryColumn: 'gpus.*.mib' },
    ],
    [
      'a share',
      jsonLines(byGpu.map(({ when, gpu, held }) => ({ time: when, gpu, full: (100 * held) / TOTAL }))),
      { memoryColumn: 'full', memoryUnit: 'percent' },
    ],
  ])('%s', async (_, content, options) => {
    const recording = await replayed(content, { ...options, gpu });
    expectTheLeak(recording);
    expect(recording).toMatchObject({ format: 'named-column', memory: 'device', stepsCompleted: null });
  });

  test.each<[string, string, string?]>([
    ["TensorBoard's CSV", csv([['Wall time', 'Step', 'Value'], ...TENSORBOARD])],
    ["TensorBoard's JSON", JSON.stringify(TENSORBOARD)],
    ["TensorBoard's JSON, indented", JSON.stringify(TENSORBOARD, null, 2)],
    [
      "a file of MLflow's store",
      csv(
        TENSORBOARD.map(([time, step, value]) => [1000 * time, value, step]),
        ' ',
      ),
      'timestamp,value,step',
    ],
  ])('%s', async (_, content, columns = undefined) => {
    const recording = await replayed(content, { memoryColumn: 'Value', memoryUnit: 'GiB', columns, gpu });
    expect(recording).toMatchObject({ startTime: START, endsAt: 1800, stepsCompleted: 600 });
    expect(recording.devices).toMatchObject([{ peakUsedBytes: 15_600 * MiB, trend: 'creep', level: 'warning' }]);
  });

  test("Lightning's CSV gives epochs, and its name the unit and whose figure it is", async () => {
    const recording = await replayed(lightningCsv(), { memoryColumn: LIGHTNING_COLUMN, gpu, totalEpochs: 100 });
    expect(recording).toMatchObject({
      axis: 'readings',
      memory: 'reserved',
      epochsCompleted: 20,
      stepsCompleted: 3000,
    });
    expect(recording.devices).toMatchObject([{ peakUsedBytes: 15_600 * MiB, trend: 'creep' }]);
    expect(recording.devices[0].growthBytesPerEpoch! / MiB).toBeCloseTo(30, 0);
    expect(recording.events).toContainEqual(expect.objectContaining({ type: 'oom-risk' }));
  });

  test("a column of step times is not a clock, and one of rows' numbers is not of GPUs", async () => {
    const text = jsonLines(upTo(12).map((index) => ({ index, time: 0.5 + (index % 3) / 10, memory: 5000 })));
    expect(await replayed(text, { memoryColumn: 'memory', memoryUnit: 'MiB' })).toMatchObject({
      axis: 'readings',
      devices: [{ samples: 12 }],
      notes: expect.arrayContaining([expect.stringContaining('"time" is not a clock')]),
    });
  });

  test.each([
    ['step,mem\n1,"12,345"\n', 12_345],
    ['step,mem\n1,812.345\n', 812],
    ['step;mem\n1;812,345\n2;800,5\n', 812],
    ['step;mem\n1;12.345\n2;800,5\n', 12_345],
  ])('the file tells what a mark is: %j', async (text, peak) => {
    expect(peaksOf(await replayed(text, { memoryColumn: 'mem', memoryUnit: 'MiB' }))).toEqual([peak]);
  });

  test('"MB" in a name is a MiB, with a note, and as an option is a million bytes', async () => {
    const text = 'step,gpu_mem_used_mb\n1,1000\n';
    expect(await replayed(text, { memoryColumn: 'gpu_mem_used_mb' })).toMatchObject({
      devices: [{ peakUsedBytes: 1000 * MiB }],
      notes: expect.arrayContaining([expect.stringContaining('was read as MiB')]),
    });
    expect((await replayed(text, { memoryColumn: 'gpu_mem_used_mb', memoryUnit: 'MB' })).devices[0].peakUsedBytes).toBe(
      1e9,
    );
  });

  const board = csv([['Wall time', 'Step', 'Value'], ...TENSORBOARD]);
  test.each<[string, string, RecordingOptions, RegExp]>([
    [
      'no name',
      csv(table(MLFLOW_METRICS)),
      {},
      /may be memory: "system\/gpu_0_memory_usage_megabytes", "system\/gpu_1[a-z_]+"\. Name/,
    ],
    ['no name, in JSON', jsonLines([{ step: 1, vram: 9 }]), {}, /may be memory: "vram"/],
    ['a wrong name', 'step,loss\n1,2\n', { memoryColumn: 'mem' }, /no column or key "mem"\. It has "step", "loss"/],
    ['only a header', 'step,mem\n', { memoryColumn: 'mem' }, /no figure under "mem"/],
    ['an empty column', 'step,mem\n1,\n', { memoryColumn: 'mem' }, /no figure under "mem"/],
    ['no unit', board, { memoryColumn: 'Value' }, /does not say the unit of "Value".*--memory-unit/],
    ['too small a unit', board, { memoryColumn: 'Value', memoryUnit: 'bytes' }, /too little.*read as bytes/],
    [
      'too large a unit',
      csv(table(MLFLOW_METRICS)),
      { memoryColumn: MLFLOW, memoryUnit: 'GiB' },
      /no card has.*read as GiB/,
    ],
    [
      'a size for a share',
      csv(table(MLFLOW_METRICS)),
      { memoryColumn: MLFLOW, memoryUnit: 'percent' },
      /read as percent/,
    ],
    ['several metrics', csv(table(MLFLOW_METRICS)), { memoryColumn: 'value' }, /several metrics/],
    ['a wrong clock', board, { memoryColumn: 'Value', memoryUnit: 'GiB', timeColumn: 'when' }, /no column "when"/],
    [
      'a mark that can be either',
      'step;mem\n1;12.345\n',
      { memoryColumn: 'mem', memoryUnit: 'MiB' },
      /"12.345".*thousands/,
    ],
  ])('%s is refused, with the way forward', async (_, content, options, message) => {
    await expect(replayed(content, options)).rejects.toMatchObject(refusal(message));
  });

  test('a table past the limit is refused', async () => {
    const text = csv([upTo(1000).map((index) => `gpu${index}`)]) + csv([upTo(1000).map(() => 9)]).repeat(1001);
    await expect(replayed(text, { memoryColumn: 'gpu*' })).rejects.toMatchObject(refusal(/over 1000000 readings/));
  });

  test('misuse names the option', async () => {
    await expect(replayed(board, { memoryColumn: ' ' })).rejects.toThrow(/memoryColumn must be/);
    await expect(replayed(board, { memoryUnit: 'TB' as 'GB' })).rejects.toThrow(/memoryUnit must be/);
    await expect(replayed(board, { memoryUnit: 'percent' })).rejects.toThrow(/unless memoryColumn/);
  });
});
