// Other people's measurements of fine-tunes on real GPUs. They were in view as the mechanisms were built.
import { quantile } from 'simple-statistics';
import { estimate, type Job } from '../../lib/core';
import { readFixture } from '../support/traced';

const rows = readFixture<{ job: Job; gpu: string | null; field: string; bytes: number | null }>(
  'published-fine-tunes.jsonl',
).map((row) => ({ ...row, result: estimate(row.job, { gpu: row.gpu ?? undefined }) }));

test('the median error is within 5%, and nine in ten are within 18%', () => {
  const errors = rows
    .filter(({ bytes }) => bytes)
    .map(({ result, field, bytes }) => {
      const figures = field.startsWith('trainStep.') ? result.trainStep : result;
      return Math.abs(figures[field.replace('trainStep.', '') as 'allocatedBytes'] / bytes! - 1);
    });
  expect(quantile(errors, 0.5)).toBeLessThanOrEqual(0.05);
  expect(quantile(errors, 0.9)).toBeLessThanOrEqual(0.18);
});

test('no job that ran out is said to fit, and none that fitted to run out', () => {
  const outcomes = rows.filter(({ bytes }) => !bytes);
  expect(outcomes.filter(({ field, result }) => result.verdict === field).length).toBeGreaterThan(outcomes.length / 2);
  expect(outcomes.filter(({ field, result }) => ![field, 'tight'].includes(result.verdict!))).toEqual([]);
});
