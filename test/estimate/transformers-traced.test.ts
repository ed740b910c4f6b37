import type { Job } from '../../lib/contract/job';
import { TEXT_SERIES } from '../../lib/estimate/models/transformers/named';
import { measure, readFixture, type Traced } from '../support/traced';

const TOLERANCE = 0.01;
const CONFIGS: Record<string, object> = Object.assign({}, ...TEXT_SERIES);
const ROWS = [
  ...readFixture<Traced>('traced-text.jsonl'),
  ...readFixture<Traced>('traced-vision.jsonl').filter(({ job }) => (job.model as string).startsWith('vit')),
];

/** The text models were traced without their key-value cache. */
function asTraced(job: Job): Job {
  const config = CONFIGS[job.model as string];
  return config ? { ...job, model: { config: { ...config, use_cache: false } } } : job;
}

describe('transformers against traces of the real models', () => {
  test.each(ROWS.map((row) => [JSON.stringify(Object.values(row.job)), row] as const))('%s', (_name, row) => {
    const measured = measure(asTraced(row.job), { withoutSoftmaxScratch: true });
    expect(measured.parameters).toBe(row.parameters);
    for (const figure of ['forwardBytes', 'peakBytes', 'stepPeakBytes'] as const) {
      const traced = row[figure];
      if (traced === undefined) continue;
      expect(Math.abs(measured[figure] / traced - 1)).toBeLessThan(TOLERANCE);
    }
  });
});

test.each([
  [{ model: 'vit_base_patch16_384', batchSize: 16 }, 12, 577],
  [{ model: 'Llama-2-7b', batchSize: 1, sequenceLength: 4096, checkpointing: true }, 32, 4096],
])("softmax's backward adds a copy of the scores to the peak of %j", (shape, heads, tokens) => {
  const job: Job = { ...shape, attention: 'eager' };
  const addedBytes = measure(job).peakBytes - measure(job, { withoutSoftmaxScratch: true }).peakBytes;
  expect(addedBytes).toBe(4 * job.batchSize * heads * tokens ** 2);
});

// These models are so small that one tensor is over a hundredth of the peak. transformers 4 runs one expert at a time,
// so its temporaries are smaller than those of the stack that stands for them.
describe.each([
  ['decoders', 0.02],
  ['fused-experts', TOLERANCE],
  ['separate-experts', 0.03],
])('small %s against traces of the real models', (name, peakTolerance) => {
  const titleOf = ({ model, ...options }: Job) =>
    JSON.stringify([(model as { config: { model_type: string } }).config.model_type, ...Object.values(options)]);

  test.each(readFixture<Traced>(`traced-${name}.jsonl`).map((row) => [titleOf(row.job), row] as const))(
    '%s',
    (_title, row) => {
      const measured = measure(row.job, { withoutSoftmaxScratch: true });
      expect(measured.parameters).toBe(row.parameters);
      expect(Math.abs(measured.forwardBytes / row.forwardBytes! - 1)).toBeLessThan(TOLERANCE);
      expect(Math.abs(measured.peakBytes / row.peakBytes! - 1)).toBeLessThan(peakTolerance);
    },
  );
});
