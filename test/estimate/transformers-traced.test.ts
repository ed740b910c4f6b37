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
