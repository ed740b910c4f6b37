import { MiB } from '../../lib/contract/units';
import { forecast } from '../../lib/core';
import { flat, of, ramp, series, warnedAt } from './points';
import { firstIntervalHolds, leaking } from './simulated-runs.cjs';
import { seededJobs } from './simulated-starts.cjs';

test.each([
  ['a sawtooth', [0, 200, 400, 500]],
  ['a validation pass', [0, 0, 0, 0, 1500]],
])('%s does not hide a leak that is far smaller', (_name, cycle) => {
  const run = (growth: number) => series(20, (i) => 13_000 + growth * i + cycle[i % cycle.length]);
  const { growthBytesPerUnit, fullAt } = of(run(10), { endsAt: 300 });
  expect(growthBytesPerUnit / MiB).toBeCloseTo(10);
  expect(fullAt.expected).toBeCloseTo(1 + (3000 - Math.max(...cycle)) / 10);
  expect(warnedAt(run(0), { endsAt: 300 })).toBeNull();
});

test('20 MiB is growth for a small job, and settling for a large one', () => {
  expect([600, 12_000].map((level) => of(ramp(41, level, 0.5)).trend)).toEqual(['creep', 'stable']);
});

test('the swings of the first epochs do not hide a leak that has outlasted them', () => {
  const swings = series(30, (i) => (i % 5 === 4 ? 3000 : 12_500));
  expect(of([...swings, ...ramp(60, 12_000, 5)]).growthBytesPerUnit).toBeCloseTo(5 * MiB, -4);
});

test('the interval is wider, for its length, the further it reaches beyond what was seen', () => {
  const [near, far] = [15_000, 5000].map((level) => {
    const { low, high } = of([...flat(5, level), ...ramp(15, level, 50)]).fullAt;
    return (high - 20) / (low - 20);
  });
  expect(far).toBeGreaterThan(1.5 * near);
});

test('the first interval holds the truth for nine simulated leaks in ten', () => {
  const runs = Object.values(leaking).flatMap((family) => seededJobs(family, 40));
  const held = runs.filter((usedMiB) => firstIntervalHolds(forecast, { usedMiB }));
  expect(held.length).toBeGreaterThanOrEqual(0.9 * runs.length);
});
