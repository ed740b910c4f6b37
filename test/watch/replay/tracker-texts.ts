// Made-up files, laid out as gpustat and experiment trackers write them. All hold the readings of `texts.ts`.
import { MiB } from '../../../lib/contract/units';
import { READINGS, START, upTo } from './texts';

export const TOTAL = 16_000;
export const MOMENTS = upTo(READINGS.length / 2).map((step) => ({
  step,
  time: READINGS[2 * step].time,
  seconds: (READINGS[2 * step].time.getTime() - START) / 1000,
  used: [READINGS[2 * step].used, READINGS[2 * step + 1].used],
}));
type Moment = (typeof MOMENTS)[number];

const unix = ({ time }: Moment) => time.getTime() / 1000;
export const csv = (rows: unknown[][], separator = ',') => `${rows.map((row) => row.join(separator)).join('\n')}\n`;
export const jsonLines = (values: unknown[], indent = 0) =>
  values.map((value) => `${JSON.stringify(value, null, indent)}\n`).join('');
export const table = (records: object[]) => [
  Object.keys(records[0]),
  ...records.map((record) => Object.values(record)),
];

export function gpustatText(state = ' 61°C,  97 %', tail = ' | ann(2990M)', host = 'ip-10-1-12-20') {
  return MOMENTS.flatMap(({ time, used }) => [
    `${host}  ${time
      .toUTCString()
      .replace(/(\w+), (\d+) (\w+) (\d+) (\S+) GMT/, '$1 $3 $2 $5 $4')
      .replace(/ 0(\d) /, '  $1 ')}  535.104.05`,
    ...used.map((size, index) => `[${index}] Tesla T4 |${state} | ${`${size}`.padStart(5)} / ${TOTAL} MB${tail}`),
  ]).join('\n');
}

export const GPUSTAT_QUERIES = MOMENTS.map(({ time, used }) => ({
  hostname: 'box',
  driver_version: '535.104.05',
  query_time: time.toISOString().replace('Z', '000'),
  gpus: used.map((size, index) => ({
    index,
    uuid: `GPU-${index}`,
    name: 'Tesla T4',
    'temperature.gpu': 61,
    'fan.speed': null,
    'utilization.gpu': 97,
    'power.draw': 66,
    'memory.used': size,
    'memory.total': TOTAL,
    processes: [{ username: 'ann', full_command: ['python', '{"a": [}'], gpu_memory_usage: size - 10, pid: 42 }],
  })),
}));

export function wandbEvents(key = (index: number, metric: string) => `system.gpu.${index}.${metric}`) {
  return MOMENTS.map((moment) => ({
    ...Object.fromEntries(
      moment.used.flatMap((size, index) => [
        [key(index, 'gpu'), 97],
        [key(index, 'memory'), 40],
        [key(index, 'memoryAllocated'), (100 * size) / TOTAL],
        [key(index, 'memoryAllocatedBytes'), size * MiB],
      ]),
    ),
    'system.memory': 55,
    _timestamp: unix(moment),
    _runtime: moment.seconds,
  }));
}

/** A chart's export. Each run has its own rows, a second after those of the run before. */
export function wandbChart(
  runs = ['calm-sky-7'],
  metric = 'memoryAllocatedBytes',
  figure = (size: number) => size * MiB,
) {
  const columns = runs.flatMap((run) =>
    [0, 1].flatMap((index) => ['', '__MIN', '__MAX'].map((end) => ({ run, index, end }))),
  );
  const rows = MOMENTS.flatMap(({ seconds, used }) =>
    runs.map((own, i) => [seconds + i, ...columns.map(({ run, index }) => (run === own ? figure(used[index]) : ''))]),
  );
  const header = [
    'Relative Time (Process)',
    ...columns.map(({ run, index, end }) => `${run} - system/gpu.${index}.${metric}${end}`),
  ];
  return csv([header, ...rows].map((row) => row.map((cell) => `"${cell}"`)));
}

/** Metric after metric, as MLflow lists them. Its megabytes are powers of 1000. */
export const MLFLOW_METRICS = [
  ...[0, 1].map(
    (index) => [`gpu_${index}_memory_usage_megabytes`, (moment: Moment) => (moment.used[index] * MiB) / 1e6] as const,
  ),
  ['system_memory_usage_megabytes', () => 64_000] as const,
].flatMap(([name, valueAt]) =>
  MOMENTS.map((moment) => ({
    run_id: 'a1b2',
    key: `system/${name}`,
    value: valueAt(moment),
    step: moment.step,
    timestamp: moment.time.getTime(),
  })),
);

/** The leaking GPU, in GiB. */
export const TENSORBOARD = MOMENTS.map((moment) => [unix(moment), 10 * moment.step, moment.used[1] / 1024]);

export const LIGHTNING_COLUMN = 'DeviceStatsMonitor.on_train_batch_end/reserved_bytes.all.current';
/** It has no clock, a row for each thing that logs, and a header longer than a log's longest line. */
export function lightningCsv() {
  const others = upTo(300).map((i) => `DeviceStatsMonitor.on_train_batch_start/segment.small_pool.${i}`);
  const rows = MOMENTS.flatMap(({ step, used }) => [
    [used[1] * MiB, ...others.map(() => ''), Math.floor(step / 3), 50 * step, ''],
    ['', ...others.map(() => ''), Math.floor(step / 3), 50 * step, 0.25],
  ]);
  return csv([[LIGHTNING_COLUMN, ...others, 'epoch', 'step', 'train_loss'], ...rows]);
}
