// Every reader, on our own fixtures after they are cut, spliced and scrambled.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import fc from 'fast-check';
import { readRecording, WatchGpuError, type RecordingOptions } from '../../../lib';
import { GiB } from '../../../lib/contract/units';
import { replayPage } from '../../../lib/report/html/replay-page';
import { replayView } from '../../../lib/report/replay-view';
import { CSV, csvRows, dmon, replayed, tables, upTo } from './texts';
import {
  csv,
  GPUSTAT_QUERIES,
  gpustatText,
  jsonLines,
  MLFLOW_METRICS,
  table,
  TENSORBOARD,
  wandbChart,
  wandbEvents,
} from './tracker-texts';

const fixture = (name: string) => readFileSync(join(__dirname, '../fixtures', name), 'utf8');
const log = (line: (step: number) => string) => upTo(30).map(line).join('\n');
const LENGTH = 6000;

const FILES: [string, string, RecordingOptions][] = [
  ['our own', fixture('recording-v1.jsonl'), {}],
  ['our own, with a leak', fixture('recording-v1-leak.jsonl'), {}],
  ['CSV', CSV, {}],
  ['CSV with no header', csvRows().join('\n'), { columns: 'timestamp,index,memory.used,memory.total,utilization.gpu' }],
  ['tables', tables(), {}],
  ['dmon', dmon(60, () => ({ sm: 50 })), { gpu: 'T4' }],
  ['gpustat', gpustatText(), {}],
  ["gpustat's JSON", jsonLines(GPUSTAT_QUERIES, 1), {}],
  ["W&B's chart", wandbChart(['a', 'b']), { gpu: 'A100 80GB' }],
  ["W&B's events", jsonLines(wandbEvents()), {}],
  ['MLflow', csv(table(MLFLOW_METRICS)), { memoryColumn: 'system/gpu_*_memory_usage_megabytes' }],
  ['TensorBoard', JSON.stringify(TENSORBOARD), { memoryColumn: 'Value', memoryUnit: 'GiB' }],
  [
    'epochs and steps',
    csv([['epoch', 'step', 'mem_gb'], ...upTo(60).map((i) => [i >> 2, i, 9 + i / 10])]),
    { memoryColumn: 'mem_gb', gpu: 'T4' },
  ],
  [
    'YOLO',
    log((i) => `  ${i + 1}/100  ${11 + i / 10}G  1.2  1.5  1.2  217  640: 100%|██| 8/8 [00:05<00:00]`),
    { gpu: 'T4' },
  ],
  [
    'MMEngine',
    log(
      (i) =>
        `03/09 10:${10 + i}:00 - mmengine - INFO - Epoch(train) [${i + 1}][50/50]  eta: 1:00:00  memory: ${5000 + i}`,
    ),
    {},
  ],
  [
    'MetricLogger',
    log((i) => `Epoch: [${i >> 2}]  [${i % 4}/4]  eta: 0:00:03  time: 20.0000  max mem: ${8000 + 9 * i}`),
    {},
  ],
  [
    'torchtitan',
    log((i) => `2024-03-09 10:${10 + i}:00 step: ${i + 1}  loss: 7.1  memory: 8.${10 + i}GiB(51.20%)`),
    {},
  ],
  [
    'ms-swift',
    log(
      (i) =>
        `{"epoch": 0.${10 + i}, "global_step/max_steps": "${i + 1}/99", "elapsed_time": "${i}m 1s", "memory(GiB)": 9.${i}}`,
    ),
    {},
  ],
  ['a printed peak', `${tables().slice(0, 600)}\npeak memory allocated: 15100 MiB reserved: 15200 MiB`, {}],
];

const place = fc.noBias(fc.nat(LENGTH));
const ODD = [
  '\n',
  '"',
  ',',
  ';',
  '{',
  '[',
  '}',
  '-',
  '.',
  '0',
  '999999999',
  'e99',
  'NaN',
  'null',
  '\0',
  '\x1b[',
  '__proto__',
];
const edit = fc.oneof(
  place.map((at) => (text: string) => text.slice(0, at)),
  place.map((at) => (text: string) => text.slice(at % (text.length + 1))),
  fc.tuple(place, fc.nat(300), fc.oneof(fc.constantFrom(...ODD), fc.string())).map(
    ([at, cut, added]) =>
      (text: string) =>
        text.slice(0, at) + added + text.slice(at + cut),
  ),
  fc.tuple(place, place, fc.constantFrom(...FILES)).map(
    ([at, from, [, other]]) =>
      (text: string) =>
        text.slice(0, at) + other.slice(from, from + 900) + text.slice(at),
  ),
  fc.tuple(fc.nat(9), fc.constantFrom(...ODD)).map(
    ([digit, added]) =>
      (text: string) =>
        text.replace(new RegExp(`(?<=\\d)${digit}`, 'g'), added),
  ),
  fc.array(fc.nat(), { minLength: 2, maxLength: 50 }).map((ranks) => (text: string) => {
    const [first, ...rest] = text.split('\n');
    const ranked = rest.map((line, i) => ({ line, rank: ranks[i % ranks.length] })).sort((a, b) => a.rank - b.rank);
    return [first, ...ranked.map(({ line }) => line)].join('\n');
  }),
);

describe.each(FILES)('%s', (_, whole, options) => {
  const text = whole.slice(0, LENGTH);

  test('gives a sound recording or bad-recording, however it is damaged', async () => {
    let answers = 0;
    const property = fc.asyncProperty(fc.array(edit, { minLength: 1, maxLength: 4 }), async (edits) => {
      const result = await replayed(
        edits.reduce((damaged, change) => change(damaged), text),
        options,
      ).catch((error: unknown) => {
        if (!(error instanceof WatchGpuError && error.code === 'bad-recording')) throw error;
      });
      if (!result) return;
      answers++;
      expect(JSON.parse(JSON.stringify(result))).toEqual(result);
      expect(result.endsAt).toBeGreaterThanOrEqual(0);
      for (const { peakUsedBytes } of result.format === 'watchgpu' ? [] : result.devices)
        expect(peakUsedBytes ?? 0).toBeLessThanOrEqual(1024 * GiB);
      expect(replayView(result).length).toBeGreaterThan(0);
      expect(replayPage('damaged', result).headline).not.toMatch(/NaN|undefined/);
    });
    await fc.assert(property, { seed: 12, numRuns: 40 });
    expect(answers).toBeGreaterThan(0);
  });

  test('does not depend on where its stream is cut', async () => {
    const bytes = Buffer.from(text);
    const chunks = upTo(Math.ceil(bytes.length / 97)).map((i) => bytes.subarray(97 * i, 97 * (i + 1)));
    expect(await readRecording(Readable.from(chunks), options)).toEqual(await replayed(text, options));
  });
});

test.each([
  ['lists', `${'['.repeat(100_000)}${']'.repeat(100_000)}`],
  ['objects', `${'{"mem":'.repeat(100_000)}1${'}'.repeat(100_000)}`],
])('%s nested without end are refused', async (_, text) => {
  await expect(replayed(text, { memoryColumn: 'mem' })).rejects.toMatchObject({ code: 'bad-recording' });
});
