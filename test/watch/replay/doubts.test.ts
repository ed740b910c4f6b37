// Files that can be read, and would mislead if they were taken at their word.
import { MiB } from '../../../lib/contract/units';
import {
  CSV,
  csvRows,
  expectTheLeak,
  HEADER,
  peaksOf,
  READINGS,
  refusal,
  replayed,
  smiTime,
  START,
  tables,
  upTo,
} from './texts';
import { csv, gpustatText, table, wandbChart, wandbEvents } from './tracker-texts';

const stepLine = (step: number, time = new Date(START + 30_000 * step)) =>
  `[titan] ${smiTime(time)} - root - INFO - step: ${step + 1}  loss: 7.1  memory: 8.00GiB(51.20%)`;

describe('the best evidence', () => {
  const IDLE = tables()
    .split('\n')
    .slice(0, 8)
    .join('\n')
    .replace(/\d+MiB \//g, '500MiB /');

  test.each([
    ['peak memory allocated: 9000 MiB reserved: 12288 MiB', 'reserved'],
    ['peak memory consumption: 12288 MiB', 'allocated'],
    ['Peak reserved memory = 12.0 GB.\nPeak reserved memory for training = 13.0 GB.', 'reserved'],
    ['GPU peak memory allocation: 9.00 GiB\nGPU peak memory reserved: 12.00 GiB', 'reserved'],
    ['MA 1.5 GB         Max_MA 9.0 GB         CA 2.0 GB         Max_CA 12 GB', 'reserved'],
    [
      '[Rank 0] memory (MB) | allocated: 5.0 | max allocated: 9000.0 | reserved: 9.0 | max reserved: 12288.0',
      'reserved',
    ],
    ['Max CUDA memory allocated was 12 GB', 'allocated'],
    ['peak_vram_mb:     12288.0', 'allocated'],
    ['Peak GPU memory: 12,288.0 MB', 'allocated'],
    ['Test:  [ 0/50]  eta: 0:00:10  time: 0.2000  max mem: 12288', 'allocated'],
  ])('a table before the job gives way to %j', async (line, memory) => {
    expect(await replayed(`${IDLE}\ntraining\n${line}\n`)).toMatchObject({
      format: 'trainer-log',
      memory,
      devices: [
        { name: 'Tesla T4', totalBytes: 16_000 * MiB, peakUsedBytes: 12_288 * MiB, meanUtilizationPercent: null },
      ],
      notes: expect.arrayContaining([
        'Left out 2 readings in another format, nvidia-smi-table, with a peak of 500 MiB.',
      ]),
    });
  });

  test.each([
    'GPU = Tesla T4. Max memory = 14.748 GB.',
    'Max Memory :   9000 MB',
    'CPU peak memory allocated: 9000 MiB',
    'max_split_size_mb: 9000',
    'print(f"peak memory allocated: {peak // 1024} MiB")',
  ])("%j is no GPU's peak, and a lone table is called one moment", async (line) => {
    const recording = await replayed(`${IDLE}\n${line}\n`);
    expect(peaksOf(recording)).toEqual([500, 500]);
    expect(recording.notes).toContainEqual(expect.stringContaining('only 1 moment'));
  });

  test('a few steps outweigh many tables that missed the job', async () => {
    expect(peaksOf(await replayed([...upTo(8).map(() => IDLE), stepLine(0), stepLine(1)].join('\n')))).toEqual([8192]);
  });

  test('tables that saw the job stay, and the peak beside them is told', async () => {
    const recording = await replayed(
      `${tables()}\npeak memory allocated: 9000 MiB reserved: 15700 MiB\nCUDA out of memory.`,
    );
    expectTheLeak(recording);
    expect(recording.notes.slice(-2)).toEqual([
      expect.stringMatching(/trainer-log.*15\.33 GiB/),
      expect.stringContaining('diagnose'),
    ]);
  });

  test('a higher peak beside the steps is told', async () => {
    const recording = await replayed([stepLine(0), stepLine(1), 'max reserved: 12 GiB'].join('\n'));
    expect(peaksOf(recording)).toEqual([8192]);
    expect(recording.notes).toContainEqual(expect.stringContaining('12.00 GiB reserved'));
  });
});

describe('a size that no card has', () => {
  const inUnit = (scale: number) =>
    csv([
      ['timestamp', 'index', 'memory_used', 'memory_total'],
      ...READINGS.map(({ time, index, used }) => [smiTime(time), index, used * scale, 16_000 * scale]),
    ]);

  test.each([
    ['bytes', MiB],
    ['KiB', 1024],
    ['GiB', 1 / 1024],
  ] as const)('names the unit, and %s can then be given', async (memoryUnit, scale) => {
    await expect(replayed(inUnit(scale))).rejects.toMatchObject(refusal(/no card has.*read as MiB.*--memory-unit/));
    expectTheLeak(await replayed(inUnit(scale), { memoryUnit }));
  });

  test("is refused where --columns is laid over W&B's", async () => {
    const columns = 'timestamp,memory.used,a,b,c,d,e';
    await expect(replayed(wandbChart(), { columns })).rejects.toMatchObject(refusal(/no card has.*read as MiB/));
  });

  test('is skipped where one line in a hundred is torn', async () => {
    const recording = await replayed(CSV.replace('15010 MiB', '150102024 MiB'));
    expect(peaksOf(recording)).toEqual([3000, 15_600]);
    expect(recording.notes).toContain('Skipped 1 size that no card has.');
  });

  test("is refused in a trainer's log", async () => {
    await expect(replayed('Epoch: [0]  [ 9/100]  eta: 0:00:03  max mem: 8388608')).rejects.toMatchObject(
      refusal(/no card has/),
    );
  });
});

describe('a stray time', () => {
  const YEARS = 20 * 365 * 86_400_000;
  const moved = (isMoved: (round: number) => boolean, by: number) => (time: Date) =>
    new Date(time.getTime() + (isMoved((time.getTime() - START) / 30_000) ? by : 0));
  const writers: Record<string, (move: (time: Date) => Date) => string> = {
    CSV: (move) => [HEADER, ...csvRows((time) => smiTime(move(time)))].join('\n'),
    'a log': (move) =>
      upTo(61)
        .map((step) => stepLine(step, move(new Date(START + 30_000 * step))))
        .join('\n'),
    'W&B': (move) =>
      csv(
        table(
          wandbEvents().map((event) => ({ ...event, _timestamp: move(new Date(1000 * event._timestamp)).getTime() })),
        ),
      ),
  };

  describe.each(Object.entries(writers))('in %s', (_, write) => {
    test.each([
      [[30], YEARS, 1800],
      [[30], -YEARS, 1800],
      [[30], 3_600_000, 1800],
      [[30, 31, 32], -YEARS, 1800],
      [[0], -YEARS, 1770],
      [[0], YEARS, 1770],
      [[60], YEARS, 1770],
    ])('at rounds %j, off by %d ms, is ignored with a note', async (rounds, by, endsAt) => {
      expect(await replayed(write(moved((round) => rounds.includes(round), by)))).toMatchObject({
        endsAt,
        notes: expect.arrayContaining([expect.stringMatching(`Ignored ${rounds.length} timestamp`)]),
      });
    });

    test('is not a pause', async () => {
      expect((await replayed(write(moved((round) => round > 30, 864e6)))).endsAt).toBe(1800 + 864e3);
    });
  });

  test('does not mix up GPUs that have no index', async () => {
    const rows = csvRows().map((row, i) => row.replace(/, \d,/, ',').replace('2024', i === 61 ? '2044' : '2024'));
    expectTheLeak(await replayed([HEADER.replace(' index,', ''), ...rows].join('\n')));
  });

  test('above a table or gpustat', async () => {
    for (const text of [tables(), gpustatText()])
      expectTheLeak(await replayed(text.replace('00:05:00 2024', '00:05:00 2004')));
  });
});

test.each([
  ["LAVIS's", (step: number) => `Train: data epoch: [0]  [${step}/500]  eta: 0:00:34  time: 0.3383  max mem: 8192`],
  ["DINO's", (step: number) => `Epoch: [0/100]  [ ${step}/500]  eta: 0:00:34  time: 0.338300  max mem: 8192`],
  ["DINOv2's", (step: number) => `Training  [ ${step}/500]  eta: 0:00:34  time: 0.338300  max mem: 8192`],
  ["an older Axolotl's", (step: number) => `{'loss': 1.2, 'memory/max_mem_allocated(gib)': 8.0, 'epoch': 0.${step}}`],
  ["ms-swift 2's", (step: number) => `{"loss": 1.8, "memory(GiB)": 8.0, "epoch": 0.${step}, "global_step": ${step}}`],
])('%s spelling of a step is read', async (_, line) => {
  const recording = await replayed([1, 2, 3].map(line).join('\n'));
  expect(recording).toMatchObject({ format: 'trainer-log', devices: [{ peakUsedBytes: 8192 * MiB }] });
  expect(recording.notes).not.toContainEqual(expect.stringContaining('only the peak'));
});
