// The watcher also forecasts over time, on a history that it thins. Everything here is simulated.
import { PassThrough } from 'node:stream';
import { setImmediate as tick } from 'node:timers/promises';
import { MiB } from '../../lib/contract/units';
import type { WatchOptions } from '../../lib';
import { bar, loss } from '../formats/step-lines';
import { simulate } from '../support/simulation';
import { flat, ramp, series } from './points';
import { between, seeded } from './simulated-runs.cjs';

/** The risks of a job on a card that was empty, with each level held for `seconds`. */
function risksOf(usedMiB: number[], seconds: number, options: WatchOptions = {}) {
  const { gpu, nvml, events, watcher } = simulate(0, options);
  nvml.advance(5000);
  for (const used of usedMiB) {
    gpu.set(Math.round(used) * MiB);
    nvml.advance(1000 * seconds);
    if (options.totalEpochs) watcher.markEpoch();
  }
  return events['oom-risk'];
}

const EVERY_SECOND = { intervalMs: 1000 };

test.each([10, 600])('an uneven climb over epochs of %d s is a risk', (seconds) => {
  const [risk] = risksOf([3149, 8755, 10_173, 13_683], seconds, { totalEpochs: 10 });
  expect(risk).toMatchObject({ cause: 'creep', epochsLeft: { low: 0 } });
  expect(risk.epochsLeft.high).toBeGreaterThan(2);
});

test('a leak at each checkpoint is a risk at the second, with no epochs to go by', () => {
  expect(risksOf([9600, 12_000], 900)).toEqual([]);
  expect(risksOf([9600, 12_000, 14_900], 900)[0]).toMatchObject({ cause: 'creep', epochsLeft: null });
});

test.each([10, 600])('a warm-up over three epochs of %d s is no risk', (seconds) => {
  expect(risksOf([6000, 11_700, ...flat(5, 15_200)], seconds, { totalEpochs: 100 })).toEqual([]);
});

test('a staged load is no risk, and a fast leak after it is', () => {
  const load = [
    ...flat(5, 500),
    ...ramp(20, 800, 300),
    ...flat(60, 6500),
    ...ramp(20, 12_000, 20),
    ...flat(30, 12_400),
  ];
  expect(risksOf(load, 1, EVERY_SECOND)).toEqual([]);
  expect(risksOf([...load, ...ramp(50, 12_400, 36)], 1, EVERY_SECOND)[0]).toMatchObject({ level: 'critical' });
});

test("a small model's fast leak looks like a load, until the trainer prints its steps", async () => {
  const usedMiB = ramp(100, 900, 100);
  expect(risksOf(usedMiB, 1, EVERY_SECOND)).toEqual([]);

  const progress = new PassThrough();
  const { gpu, nvml, events } = simulate(0, { progress, ...EVERY_SECOND });
  await tick();
  for (const [step, used] of usedMiB.entries()) {
    nvml.advance(1000);
    gpu.set(used * MiB);
    progress.write(bar(step + 1, 1000) + loss(step / 1000));
  }
  expect(events['oom-risk']).toMatchObject([{ level: 'critical' }]);
});

describe('multi-scale training on a nearly full card is no risk', () => {
  test.each([3, 15])('with a new size at each reading (seed %d)', (seed) => {
    const random = seeded(seed);
    const sizes = series(1000, () => 4300 + 4800 * between(random, 0.5, 1.5) ** 2);
    expect(risksOf(sizes, 1, EVERY_SECOND)).toEqual([]);
  });

  test.each([26, 28, 36])('when large sizes grow more frequent, but the smallest stays (seed %d)', (seed) => {
    const random = seeded(seed);
    const sizes = series(40, (i) => (random() < i / 40 ? between(random, 9000, 15_200) : between(random, 2500, 4000)));
    expect(risksOf(sizes, 10, { totalEpochs: 300 })).toEqual([]);
  });
});
