// @ts-check
// Seeded families of simulated runs, and the rules that judge a forecast on them. Sizes are MiB, one an epoch.
const { xoroshiro128plus } = require('pure-rand');

const MiB = 2 ** 20;

/** @typedef {() => number} Random */
/** @typedef {(random: Random) => number[]} Family */
/** @typedef {{ usedMiB: number[], x?: number[], axis?: 'epoch' | 'step' | 'seconds', plannedEnd?: number | null }} Run */
/** @typedef {typeof import('../../lib/core').forecast} Forecaster */

/** @type {(seed: number) => Random} */
function seeded(seed) {
  const generator = xoroshiro128plus(seed);
  // Small seeds give alike first numbers.
  generator.unsafeJump?.();
  return () => (generator.unsafeNext() >>> 0) / 2 ** 32;
}

/** @type {(random: Random, low: number, high: number) => number} */
const between = (random, low, high) => low + (high - low) * random();
/** @type {(random: Random) => number} */
const gaussian = (random) => Math.sqrt(-2 * Math.log(1 - random())) * Math.cos(2 * Math.PI * random());
/** @type {(level: (epoch: number) => number) => number[]} */
const epochs = (level) => Array.from({ length: 100 }, (_, epoch) => level(epoch));
/** @type {(size: number, step: number) => number} */
const inSteps = (size, step) => step * Math.floor(size / step);

/** @type {(random: Random, draw: () => number) => number[]} */
function runningMaximum(random, draw) {
  const batches = Math.ceil(between(random, 0, 4) ** 3);
  let most = 0;
  return epochs(() => (most = Math.max(most, ...Array.from({ length: batches }, () => inSteps(draw(), 2)))));
}

/** @type {Record<string, Family>} */
const healthy = {
  noise(random) {
    const deviation = between(random, 5, 1200);
    return epochs(() => 8000 + deviation * gaussian(random));
  },
  'running maximum': (random) => runningMaximum(random, () => 8000 + 800 * gaussian(random)),
  'running maximum, long tail': (random) =>
    runningMaximum(random, () => 6000 + 1000 * Math.exp(0.5 * gaussian(random))),
  'one-off jumps in noise'(random) {
    const deviation = between(random, 0, 100);
    const jumps = [0, 1].map(() => ({ at: between(random, 1, 99), size: between(random, 100, 2000) }));
    return epochs((epoch) =>
      jumps.reduce((used, { at, size }) => used + (epoch > at ? size : 0), 8000 + deviation * gaussian(random)),
    );
  },
  'cache that fills'(random) {
    const [size, pace] = [between(random, 200, 3000), between(random, 1, 12)];
    return epochs((epoch) => inSteps(8000 - size * Math.exp(-epoch / pace), 2));
  },
  sawtooth(random) {
    const [period, size] = [Math.floor(between(random, 3, 7)), between(random, 100, 500)];
    return epochs((epoch) => 14000 + (size * (epoch % period)) / period + 5 * gaussian(random));
  },
};

/** @type {Record<string, Family>} */
const leaking = {
  '20 MiB stairs'(random) {
    const [rate, phase] = [between(random, 3, 60), between(random, 0, 20)];
    return epochs((epoch) => 8000 + inSteps(phase + rate * epoch, 20));
  },
  'uneven stairs'(random) {
    let used = 8000;
    return epochs(() => (used += random() < 0.6 ? inSteps(between(random, 20, 120), 20) : 0));
  },
  'in noise'(random) {
    const deviation = between(random, 5, 300);
    return epochs((epoch) => 8000 + 40 * epoch + deviation * gaussian(random));
  },
  'with a jump and a spike'(random) {
    const [jumpAt, spikeAt] = [between(random, 1, 30), Math.floor(between(random, 1, 30))];
    return epochs(
      (epoch) => 8000 + 30 * epoch + (epoch > jumpAt ? 600 : 0) + (epoch === spikeAt ? 900 : 0) + 10 * gaussian(random),
    );
  },
  'under periodic validation'(random) {
    const period = Math.floor(between(random, 2, 5));
    return epochs((epoch) => 8000 + 20 * epoch + (epoch % period === period - 1 ? 2000 : 0) + 10 * gaussian(random));
  },
};

/** @type {(forecast: Forecaster, run: Run, capacityMiB: number, count: number) => ReturnType<Forecaster>} */
function forecastAfter(forecast, { usedMiB, x, axis, plannedEnd = usedMiB.length }, capacityMiB, count) {
  const points = usedMiB.slice(0, count).map((used, i) => ({ at: x?.[i] ?? i + 1, usedBytes: used * MiB }));
  return forecast(points, { capacityBytes: capacityMiB * MiB, endsAt: plannedEnd ?? undefined, axis });
}

/** @type {(forecast: Forecaster, run: Run, capacityMiB: number, most: number) => ReturnType<Forecaster> | null} */
function firstWarning(forecast, run, capacityMiB, most) {
  for (let count = 1; count <= most; count += 1 + Math.floor(count / 100)) {
    const result = forecastAfter(forecast, run, capacityMiB, count);
    if (result.level !== 'ok') return result;
  }
  return null;
}

/**
 * A card that is full 70% into the run, and the index of the point that fills it.
 * @type {(run: Run) => { capacityMiB: number, full: number }}
 */
function shrunkCard({ usedMiB }) {
  const capacityMiB = Math.max(...usedMiB.slice(0, Math.ceil(0.7 * usedMiB.length)));
  return { capacityMiB, full: usedMiB.indexOf(capacityMiB) };
}

/**
 * No warning at any point, on a card that the run's peak fills to 95%.
 * @type {(forecast: Forecaster, run: Run) => boolean}
 */
function staysQuiet(forecast, run) {
  return !firstWarning(forecast, run, Math.max(...run.usedMiB) / 0.95, run.usedMiB.length);
}

/**
 * On a card that is full 70% into the run: a warning with half the time left, and a forecast within 20% at two thirds.
 * @type {(forecast: Forecaster, run: Run) => boolean}
 */
function isCaught(forecast, run) {
  const { capacityMiB, full } = shrunkCard(run);
  const [startAt, fullAt] = [run.x?.[0] ?? 1, run.x?.[full] ?? full + 1];
  const expected = forecastAfter(forecast, run, capacityMiB, Math.ceil((2 * full) / 3)).fullAt?.expected ?? Infinity;
  return (
    Math.abs(expected - fullAt) <= 0.2 * (fullAt - startAt) &&
    firstWarning(forecast, run, capacityMiB, 1 + full / 2) !== null
  );
}

/**
 * On the same card: the interval of the first warning meets the step in which it fills. Null if none came before that.
 * @type {(forecast: Forecaster, run: Run) => boolean | null}
 */
function firstIntervalHolds(forecast, run) {
  const { capacityMiB, full } = shrunkCard(run);
  const fullAt = firstWarning(forecast, run, capacityMiB, full)?.fullAt;
  return fullAt ? fullAt.low <= (run.x?.[full] ?? full + 1) && (run.x?.[full - 1] ?? full) <= fullAt.high : null;
}

/** @type {(family: Family, count: number, holds: (run: Run) => boolean) => number} */
function shareOf(family, count, holds) {
  const seeds = Array.from({ length: count }, (_, seed) => seed + 1);
  return seeds.filter((seed) => holds({ usedMiB: family(seeded(seed)) })).length / count;
}

module.exports = { healthy, leaking, staysQuiet, isCaught, shareOf, seeded, between, firstIntervalHolds };
