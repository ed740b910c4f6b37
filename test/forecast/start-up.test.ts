import { forecast } from '../../lib/core';
import { flat, ramp, warnedAt } from './points';
import { leakAfterLoad, readEvery, seededJobs, stagedLoad, warningOf } from './simulated-starts.cjs';

const SECONDS = { axis: 'seconds' } as const;

test.each([
  ['a little more after each stage', [0, 500, ...flat(20, 7000), ...ramp(25, 13_600, 20)]],
  ['a second model after a pause', [0, ...ramp(20, 500, 300), ...flat(30, 6200), ...ramp(28, 6500, 300)]],
  ['shards beside a desktop', [...flat(10, 600), ...ramp(30, 1000, 450)]],
  ['stages beside a neighbour', [3000, 5500, 9000, 12_000, 14_500].flatMap((level) => flat(20, level)).slice(0, 61)],
])('a load with %s is no risk', (_name, run) => expect(warnedAt(run, SECONDS)).toBeNull());

test('a load that is read once a minute is no risk, but the same climb later is', () => {
  const stages = [5000, 10_000, 14_000];
  expect(warnedAt([0, ...stages], SECONDS, 60)).toBeNull();
  expect(warnedAt([0, ...flat(10, 5000), ...stages], SECONDS, 60)).toBe(14);
});

test('a leak just after a load, read every 15 s, is warned of at its fourth even rise', () => {
  expect(warnedAt([0, 500, ...flat(2, 9000), ...ramp(7, 9900, 900)], SECONDS, 15)).toBe(8);
});

test('a small job that has long been running is not taken for an idle card', () => {
  expect(warnedAt([...flat(400, 1000), ...ramp(250, 1000, 60)], SECONDS)).toBeLessThan(400 + 125);
});

test.each([1, 5, 15, 60])('95%% of simulated staged loads are quiet, read every %d s', (seconds) => {
  const loads = seededJobs(stagedLoad, 40).map((load) => readEvery(load, seconds));
  expect(loads.filter((load) => warningOf(forecast, load, 'seconds', seconds)).length).toBeLessThanOrEqual(2);
});

test('a fast leak just after a simulated load is warned of with half its time left', () => {
  for (const job of seededJobs(leakAfterLoad, 20)) {
    const { pointsLeft } = warningOf(forecast, job, 'seconds');
    expect(pointsLeft).toBeGreaterThanOrEqual(job.leakSeconds / 2);
    expect(pointsLeft).toBeLessThan(job.leakSeconds);
  }
});
