import fc from 'fast-check';
import { MiB } from '../../lib/contract/units';
import { forecast } from '../../lib/core';
import { flat, of, ramp, series } from './points';
import { healthy, isCaught, leaking, shareOf, staysQuiet } from './simulated-runs.cjs';

describe('steady growth', () => {
  const run = ramp(20, 10_000, 100);

  test('gives its rate, and an interval around when it is full', () => {
    const { fullAt, ...rest } = of(run, { endsAt: 100 });
    expect(rest).toEqual({ trend: 'creep', level: 'warning', growthBytesPerUnit: 100 * MiB, growingSince: 1 });
    expect(fullAt.expected).toBeCloseTo(61);
    expect(fullAt.low).toBeLessThan(60);
    expect(fullAt.high).toBeGreaterThan(62);
  });

  test('is no risk if the job ends first', () =>
    expect(of(run, { endsAt: 60 })).toMatchObject({ trend: 'creep', level: 'ok' }));

  test('without an end, is looked at as far ahead as the run has lasted', () => {
    expect([30, 32].map((count) => of(ramp(count, 10_000, 100)).level)).toEqual(['ok', 'warning']);
  });

  test('is critical within two epochs or five minutes', () => {
    expect([58, 59].map((count) => of(ramp(count, 10_000, 100)).level)).toEqual(['warning', 'critical']);
    expect([50, 52].map((count) => of(ramp(count, 10_000, 100), { axis: 'seconds' }, 30).level)).toEqual([
      'warning',
      'critical',
    ]);
  });

  test('is stable again four epochs after it stops', () => {
    expect(of([...run, ...flat(4, 11_900)], { endsAt: 100 })).toMatchObject({
      trend: 'stable',
      level: 'ok',
      fullAt: null,
    });
  });

  test('is fitted from where it began', () => {
    expect(of([...flat(200, 10_000), ...run], { endsAt: 300 }).growthBytesPerUnit).toBeCloseTo(100 * MiB, -5);
  });

  test('is fitted afresh after a restart', () => {
    expect(of([...ramp(30, 9000, 200), 0, ...ramp(10, 9000, 50)]).growthBytesPerUnit).toBe(50 * MiB);
  });

  test('reads the same out of order, and on an axis of timestamps', () => {
    const points = run.map((used, i) => ({ at: 1.8e9 + 60 * i, usedBytes: used * MiB })).reverse();
    expect(forecast(points, { capacityBytes: 16_000 * MiB, axis: 'seconds' }).fullAt.expected).toBeCloseTo(
      1.8e9 + 3600,
    );
  });
});

test('a fast leak is warned of from three points', () => {
  expect(of([15_800, 15_850, 15_900])).toMatchObject({ level: 'critical', fullAt: { expected: 5 } });
  expect(of([15_800, 15_860, 15_900]).level).toBe('critical');
  expect(of([10_000, 10_050, 10_100], { endsAt: 999 })).toMatchObject({ trend: 'unknown', level: 'ok' });
});

test('floors show a leak that noisy peaks hide', () => {
  const peaks = series(12, (i) => 12_000 + 40 * i + [0, 900, 300, 1400, 100][i % 5]);
  const points = peaks.map((peak, i) => ({ at: i, usedBytes: peak * MiB, floorBytes: (6000 + 40 * i) * MiB }));
  expect(of(peaks, { endsAt: 150 }).level).toBe('ok');
  expect(forecast(points, { capacityBytes: 16_000 * MiB, endsAt: 150 })).toMatchObject({
    level: 'warning',
    growthBytesPerUnit: 40 * MiB,
  });
});

test.each([
  ['warm-up', [4000, 11_000, 14_500, 15_200, ...flat(30, 15_250)]],
  ['the first validation', [12_000, ...flat(30, 15_500)]],
  ['a late jump', [...flat(40, 14_400), ...flat(20, 15_500)]],
  ['a lone spike', [...flat(20, 10_000), 15_500, ...flat(20, 10_000)]],
  ['ever larger jobs', [6000, 9000, 12_000, 15_000].flatMap((level) => [1, ...flat(6, level)])],
  ['a full, flat card', flat(50, 15_990)],
  ['a few pages now and then', series(50, (i) => 15_950 + 2 * Math.floor(i / 7))],
])('%s is never a risk', (_name, run) => {
  expect(run.map((_, i) => of(run.slice(0, i + 1), { endsAt: 300 }).level).filter((level) => level !== 'ok')).toEqual(
    [],
  );
});

test('a long sawtooth is no risk once it has repeated', () => {
  const teeth = series(58, (i) => 14_000 + 80 * (i % 20));
  expect([18, 58].map((count) => of(teeth.slice(0, count), { endsAt: 300 }).level)).toEqual(['warning', 'ok']);
});

test('a model being loaded is not a leak, but the same climb from a working level is', () => {
  expect(of([0, ...ramp(30, 500, 480)], { axis: 'seconds' }).trend).toBe('unknown');
  expect(of([0, ...ramp(30, 6000, 300)], { axis: 'seconds' }).level).toBe('critical');
});

test('a few seconds of growth are not carried an hour ahead', () => {
  expect([30, 400].map((count) => of(ramp(count, 10_000, 2), { axis: 'seconds' }).level)).toEqual(['ok', 'warning']);
});

test('says unknown when there is too little to tell', () => {
  const unknown = { trend: 'unknown', level: 'ok', growthBytesPerUnit: null, growingSince: null, fullAt: null };
  expect([0, 1, 7].map((count) => of(flat(count, 9000)))).toEqual([unknown, unknown, unknown]);
});

describe('on simulated runs', () => {
  test.each(Object.keys(healthy))('94%% of "%s" is quiet on a 95%%-full card', (name) => {
    expect(shareOf(healthy[name], 100, (run) => staysQuiet(forecast, run))).toBeGreaterThanOrEqual(0.94);
  });

  // Random stairs stray from any forecast by their nature. docs/forecast.md gives the figures over 1000 runs.
  const CAUGHT: Record<string, number> = {
    '20 MiB stairs': 1,
    'uneven stairs': 0.88,
    'in noise': 0.96,
    'with a jump and a spike': 1,
    'under periodic validation': 1,
  };

  test.each(Object.keys(leaking))('leaks "%s" are caught at their known rate', (name) => {
    expect(shareOf(leaking[name], 100, (run) => isCaught(forecast, run))).toBeGreaterThanOrEqual(CAUGHT[name]);
  });
});

test('any series gives plain JSON, and an interval in order that is not in the past', () => {
  const step = fc.record({
    gap: fc.nat(50),
    change: fc.integer({ min: -60, max: 200 }),
    dip: fc.option(fc.nat(300), { nil: undefined }),
  });
  fc.assert(
    fc.property(
      fc.array(step, { maxLength: 90, size: 'max' }),
      fc.constantFrom('epoch', 'step', 'seconds'),
      (steps, axis) => {
        let [at, used] = [0, 9000];
        const points = steps.map(({ gap, change, dip }) => ({
          at: (at += gap),
          usedBytes: (used += change) * MiB,
          floorBytes: dip && (used - dip) * MiB,
        }));
        const result = forecast(points, { capacityBytes: 14_000 * MiB, axis });
        expect(JSON.parse(JSON.stringify(result))).toEqual(result);
        const places = result.fullAt ? [at, result.fullAt.low, result.fullAt.expected, result.fullAt.high] : [];
        expect(places).toEqual(places.toSorted((a, b) => a - b));
      },
    ),
    { seed: 1, numRuns: 500 },
  );
});

test.each([
  [null, { capacityBytes: 1 }, TypeError, 'points'],
  [[null], { capacityBytes: 1 }, TypeError, 'points[0]'],
  [[{ at: 1, usedBytes: NaN }], { capacityBytes: 1 }, RangeError, 'points[0].usedBytes'],
  [[{ at: '1', usedBytes: 1 }], { capacityBytes: 1 }, TypeError, 'points[0].at'],
  [Array(5_000_001), { capacityBytes: 1 }, RangeError, 'points.length'],
  [[], undefined, TypeError, 'options'],
  [[], { capacityBytes: 0 }, RangeError, 'capacityBytes'],
  [[], { capacityBytes: 1, axis: 'days' }, RangeError, 'axis'],
  [[], { capacityBytes: 1, endAt: 5 }, TypeError, 'endAt'],
])('misuse %# is named', (points, options, type, name) => {
  const call = () => forecast(points as never, options as never);
  expect(call).toThrow(type);
  expect(call).toThrow(name);
});
