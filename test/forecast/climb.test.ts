import { MiB } from '../../lib/contract/units';
import { forecast } from '../../lib/core';
import { flat, of, warnedAt } from './points';
import { fatalClimb, seededJobs, warningOf } from './simulated-starts.cjs';

const UNEVEN = [3149, 8755, 10_173, 13_683];

test.each([
  ['uneven', UNEVEN],
  ['slowing', [10_000, 13_700, 15_500]],
  ['speeding up', [6000, 7000, 13_000]],
  ['pausing', [3000, 8000, 8100, 13_000]],
  ['dipping', [3000, 9000, 7500, 11_000, 14_000]],
  ['late', [...flat(50, 12_000), 13_000, 14_800]],
  ['periodic', [9000, 11_500, 14_500].flatMap((level) => flat(10, level)).slice(0, 21)],
])('a steep climb that is %s is warned of by its last point', (_name, run) => {
  expect(['warning', 'critical']).toContain(of(run).level);
});

test('its interval runs from now to several times the expected wait', () => {
  const { fullAt, growthBytesPerUnit, growingSince } = of(UNEVEN);
  expect([growthBytesPerUnit / MiB, growingSince]).toEqual([expect.closeTo((13_683 - 3149) / 3), 1]);
  expect(fullAt).toEqual({ low: 4, expected: expect.closeTo(4.66), high: expect.closeTo(6.64) });
});

test('its points may be any distance apart', () => {
  const points = [
    { at: 100, usedBytes: 4000 * MiB },
    { at: 220, usedBytes: 9000 * MiB },
    { at: 5000, usedBytes: 13_000 * MiB },
  ];
  expect(forecast(points, { capacityBytes: 16_000 * MiB, axis: 'step' }).level).not.toBe('ok');
});

test('it is no risk on a larger card, after the last epoch, or once it has stopped', () => {
  expect(warnedAt(UNEVEN, { capacityBytes: 32_000 * MiB })).toBeNull();
  expect(of(UNEVEN, { endsAt: 4 }).level).toBe('ok');
  expect(of([...UNEVEN, ...flat(2, 13_683)]).level).toBe('ok');
});

test('a slowing climb from a low level is warm-up in the first epochs, but not over many', () => {
  expect([1, 20].map((spacing) => warnedAt([4000, 11_000, 14_500], {}, spacing))).toEqual([null, 3]);
});

test.each([
  ['two jumps far apart', [...flat(3, 9000), ...flat(30, 12_000), ...flat(5, 15_000)]],
  ['two records among wide swings', [9000, 12_000, 6000, 11_000, 7000, 12_900, 14_900]],
])('%s are no climb', (_name, run) => expect(warnedAt(run)).toBeNull());

test.each([
  ['epoch', 1],
  ['step', 50],
  ['seconds', 15],
  ['seconds', 600],
] as const)('95%% of simulated fatal climbs are warned of, by %s with points %d apart', (axis, spacing) => {
  const warned = seededJobs(fatalClimb, 300).filter((climb) => warningOf(forecast, climb, axis, spacing));
  expect(warned.length).toBeGreaterThanOrEqual(0.95 * 300);
});
