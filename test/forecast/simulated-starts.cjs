// @ts-check
// Seeded jobs that are decided in their first points or minutes, on cards of many sizes, and the rules that judge them.
const { between, seeded } = require('./simulated-runs.cjs');

const MiB = 2 ** 20;
const IDLE_READINGS = 3;
const CARDS_MIB = [8192, 16_384, 24_576, 49_152, 81_920];

/** @typedef {() => number} Random */
/** @typedef {{ capacityMiB: number, usedMiB: number[] }} Start */
/** @typedef {typeof import('../../lib/core').forecast} Forecaster */

/** @type {(random: Random, low: number, high: number) => number} */
const wholeBetween = (random, low, high) => Math.floor(between(random, low, high + 1));
/** @type {(random: Random) => number} */
const anyCard = (random) => /** @type {number} */ (CARDS_MIB[wholeBetween(random, 0, CARDS_MIB.length - 1)]);

/** @type {(random: Random, total: number, count: number) => number[]} */
function unevenParts(random, total, count) {
  const weights = Array.from({ length: count }, () => between(random, 1, 4));
  const whole = weights.reduce((sum, weight) => sum + weight);
  return weights.map((weight) => (total * weight) / whole);
}

/**
 * Three to six points in uneven rises. The rise after the last does not fit.
 * @type {(random: Random) => Start}
 */
function fatalClimb(random) {
  const capacityMiB = anyCard(random);
  let used = capacityMiB * between(random, 0.15, 0.65);
  const rises = unevenParts(random, capacityMiB - used, wholeBetween(random, 3, 6));
  const lastRise = /** @type {number} */ (rises.pop());
  used += lastRise * random();
  return { capacityMiB, usedMiB: [used, ...rises.map((rise) => (used += rise))] };
}

/**
 * A reading a second: an idle card, a context, then two to four stages with pauses, up to `share` of the card.
 * The weights come at once or shard by shard. Later stages come at once, or as the weights did, and some are followed
 * by a little more.
 * @type {(random: Random, share?: number) => Start}
 */
function stagedLoad(random, share = between(random, 0.5, 0.92)) {
  const capacityMiB = anyCard(random);
  const idleMiB = random() < 0.7 ? 0 : between(random, 300, 700);
  const usedMiB = Array.from({ length: IDLE_READINGS }, () => idleMiB);
  let used = idleMiB;
  /** @type {(rise: number, seconds: number) => void} */
  const add = (rise, seconds) => {
    for (let second = 0; second < seconds; second++) usedMiB.push((used += rise / seconds));
  };
  add(500, 1);
  const shardMiB = random() < 0.5 ? Infinity : capacityMiB * between(random, 0.015, 0.04);
  for (const [i, stage] of unevenParts(random, share * capacityMiB - used, wholeBetween(random, 2, 4)).entries()) {
    const settling = random() < 0.5 ? 0.05 * stage : 0;
    add(0, wholeBetween(random, 1, 30));
    add(stage - settling, i === 0 || random() < 0.5 ? 1 + Math.floor(stage / shardMiB) : 1);
    if (settling > 0) add(settling, wholeBetween(random, 5, 25));
  }
  add(0, 20);
  return { capacityMiB, usedMiB };
}

/**
 * A staged load, and then a leak that fills the card in `leakSeconds`, one to four minutes.
 * @type {(random: Random) => Start & { leakSeconds: number }}
 */
function leakAfterLoad(random) {
  const { capacityMiB, usedMiB } = stagedLoad(random, between(random, 0.4, 0.8));
  const [loaded, leakSeconds] = [Math.max(...usedMiB), wholeBetween(random, 60, 240)];
  const leak = Array.from({ length: leakSeconds }, (_, i) => loaded + ((capacityMiB - loaded) * i) / leakSeconds);
  return { capacityMiB, usedMiB: [...usedMiB, ...leak], leakSeconds };
}

/**
 * The first warning, with how many points came after it. The points are `spacing` apart.
 * @type {(forecast: Forecaster, start: Start, axis: 'epoch' | 'step' | 'seconds', spacing?: number) =>
 *   (ReturnType<Forecaster> & { pointsLeft: number }) | null}
 */
function warningOf(forecast, { capacityMiB, usedMiB }, axis, spacing = 1) {
  const points = usedMiB.map((used, i) => ({ at: (i + 1) * spacing, usedBytes: Math.round(used) * MiB }));
  for (let count = 1; count <= points.length; count++) {
    const result = forecast(points.slice(0, count), { capacityBytes: capacityMiB * MiB, axis });
    if (result.level !== 'ok') return { ...result, pointsLeft: points.length - count };
  }
  return null;
}

/**
 * The same job, read only every so many seconds.
 * @type {(start: Start, seconds: number) => Start}
 */
function readEvery({ capacityMiB, usedMiB }, seconds) {
  return { capacityMiB, usedMiB: usedMiB.filter((_, i) => i < IDLE_READINGS || (i - IDLE_READINGS) % seconds === 0) };
}

/** @type {<Job>(family: (random: Random) => Job, count: number) => Job[]} */
const seededJobs = (family, count) => Array.from({ length: count }, (_, seed) => family(seeded(seed + 1)));

module.exports = { seededJobs, fatalClimb, stagedLoad, leakAfterLoad, warningOf, readEvery };
