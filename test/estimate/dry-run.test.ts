import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { estimate, plan, type Job } from '../../lib/core';
import type { DryRunFile } from '../../lib/estimate/models/trace/dry-run/format';

// Of the convolutional loop in test/torch/dry-run/loops.py, at batch sizes 16, 8 and 64.
const TEXT = readFileSync(join(__dirname, 'fixtures/dry-run-v1.json'), 'utf8');
const stored = () => JSON.parse(TEXT) as DryRunFile;
const withRuns = (...kept: number[]) => ({ ...stored(), runs: kept.map((i) => stored().runs[i]) });
const jobOf = (trace: object | string, batchSize = 16, rest: Partial<Job> = {}): Job => ({
  model: { trace },
  batchSize,
  ...rest,
});
const PARAMETERS = 16 * 32 * 9 + 32 + 32 * 62 * 62 * 10 + 10;

test('version 1 opens, also as Windows saves it, and its job gives the same estimate again', () => {
  const result = estimate(jobOf(`\uFEFF${TEXT.replaceAll('\n', '\r\n')}`), { gpu: 'T4' });
  expect(result).toMatchObject({
    parameters: PARAMETERS,
    breakdown: { weightsBytes: 4 * PARAMETERS, optimizerBytes: 4 * PARAMETERS },
    verdict: 'fits',
    caveats: [expect.stringMatching(/^validation/)],
  });
  expect(result.peakLines![0].file).toBe('/home/user/loops.py');
  expect(estimate(result.job, { gpu: 'T4' })).toEqual(result);
});

test('two runs give what a third one recorded', () => {
  const [scaled, recorded] = [withRuns(0, 1), withRuns(2)].map((trace) => estimate(jobOf(trace, 64)));
  expect([scaled.breakdown, scaled.peakLines]).toEqual([recorded.breakdown, recorded.peakLines]);
});

test("cuDNN's workspace is that of the GPU that it is held against", () => {
  const [older, newer] = ['T4', 'A100'].map((gpu) => estimate(jobOf(stored()), { gpu }).breakdown);
  expect(older.workspaceBytes).not.toBe(newer.workspaceBytes);
  expect(older.weightsBytes).toBe(newer.weightsBytes);
});

test('plan finds the largest batch, and offers only what it can simulate', () => {
  const options = { gpu: 'GTX 1650' };
  const { maxBatchSize, remedies } = plan(jobOf(stored(), 4000), options);
  expect(estimate(jobOf(stored(), maxBatchSize), options).verdict).toBe('fits');
  expect(estimate(jobOf(stored(), maxBatchSize + 1), options).verdict).not.toBe('fits');
  expect(remedies.map(({ id, change }) => [id, change])).toEqual([
    ['smaller-batch', { batchSize: maxBatchSize }],
    ['larger-gpu', undefined],
  ]);
});

test("the script's allocator settings count, unless the job has its own", () => {
  const trace = stored();
  trace.runs[0].allocatorConfig = 'max_split_size_mb:128,expandable_segments:True';
  expect(estimate(jobOf(trace)).job).toMatchObject({ expandableSegments: true, maxSplitSizeMb: 128 });
  const [own, overridden] = [jobOf(stored()), jobOf(trace, 16, { expandableSegments: false })];
  expect(estimate(overridden).reservedBytes).toBe(estimate({ ...own, maxSplitSizeMb: 128 }).reservedBytes);
  expect(estimate(jobOf(trace)).reservedBytes).not.toBe(estimate(overridden).reservedBytes);
});

test('one run holds for its own batch size only', () => {
  expect(() => estimate(jobOf(withRuns(0), 17))).toThrow(/batchSize must be 16.*\{batch\}/);
  const { remedies } = plan(jobOf(withRuns(0)), { gpu: { totalBytes: 2 ** 28 } });
  expect(remedies.map(({ id }) => id)).toEqual(['larger-gpu']);
});

test.each<Partial<Job>>([
  { precision: 'amp-fp16' },
  { optimizer: 'sgd' },
  { checkpointing: true },
  { gradientAccumulation: 4 },
  { imageSize: 32 },
  { lora: { rank: 8 } },
  { gpus: 2 },
  { sharding: 'fsdp' },
])('%j is refused, as the script decides it', (option) => {
  expect(() => estimate(jobOf(stored(), 16, option))).toThrow(
    new RegExp(`^${Object.keys(option)[0]} must be .*left out`),
  );
});

test.each<[string, (trace: DryRunFile) => unknown, RegExp]>([
  ['a newer version', (trace) => Object.assign(trace, { version: 2 }), /has version 2/],
  ['no run', (trace) => trace.runs.splice(0), /holds no run/],
  ['a run twice', (trace) => trace.runs.push(trace.runs[0]), /one batch size/],
  ['a free of nothing', (trace) => trace.runs[1].events.unshift(1, 0), /runs\[1\]\.events\[0\] is damaged/],
  ['half an event', (trace) => trace.runs[0].events.pop(), /events\[\d+\] is damaged/],
  ['a negative size', (trace) => (trace.runs[0].allocations[0][0] = -1), /allocations\[0\]\[0\] is damaged/],
  ['no tensors', (trace) => trace.runs[0].tensors.splice(0), /calls is damaged/],
])('a trace with %s is refused', (_, damage, message) => {
  const trace = stored();
  damage(trace);
  expect(() => estimate(jobOf(trace))).toThrow(
    expect.objectContaining({ code: 'bad-trace', message: expect.stringMatching(message) }),
  );
});
