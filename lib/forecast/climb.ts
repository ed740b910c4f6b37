import { max, mean, min } from 'simple-statistics';
import { LEAST_POINTS, withoutHighStart, type Growth } from './growth';
import { changes, first, last, span, type Point, type Series } from './series';

/** All but the capacity are on the axis of the points. */
export interface ClimbLimits {
  capacityBytes: number;
  /** Rises up to here are the job's start-up. */
  after: number;
  /** Rises closer together than this are one. */
  leastGap: number;
  /** A warm-up is over this long after the job's first point. */
  warmUp: number;
}

/** A rise to a new high. `at` and `index` are those of its first point, and `bytes` is its top. */
interface Stair extends Point {
  index: number;
  riseBytes: number;
}

/** Shares of the card. A tall climb is beyond a healthy run's spread, so it may pause, and is carried further. */
const SHARE = { steepStair: 0.04, distantStair: 0.08, tallClimb: 0.3 };
/** In points. Stairs further apart than this are distant. */
const MOST_STEPS_APART = 2;
/** Two stairs with a pause between them are more often two one-off jumps. */
const LEAST_PAUSING_STAIRS = 3;
const MOST_GAP_RATIO = 1.3;
/** Each rise of a warm-up is at most this share of the one before. */
const WARM_UP_DECAY = 2 / 3;

/** Too few and too uneven for a trend, but steep rises to new highs, of which a few more would fill the card. */
export function findClimb(run: Series, limits: ClimbLimits): Growth | null {
  const { capacityBytes, warmUp } = limits;
  const settled = withoutHighStart(run);
  const stairs = steepStairs(settled, limits);
  if (stairs.length < 2) return null;

  const tall = tallFlight(settled, stairs, capacityBytes);
  const flight = tall ?? inARow(settled, stairs, 1);
  if (flight.length < 3 || hasStopped(flight, last(run)) || isWarmUp(run, flight, warmUp)) return null;
  const rises = changes(flight);
  if (deepestFall(settled) >= mean(rises)) return null;

  const usedBytes = Math.max(last(flight).bytes, last(run).bytes);
  const toCome = Math.max(2 * min(rises.slice(-2)), tall ? (rises.length - 1) * mean(rises) : 0);
  if (usedBytes + toCome < capacityBytes) return null;

  const slope = riseOf(flight) / span(flight);
  // So few rises say little of the next, which can be far smaller, or come at once and whole.
  const reachBytes = { low: usedBytes, expected: usedBytes, high: usedBytes + max(rises) };
  return { window: flight, slope, slopeError: slope, reachBytes };
}

function steepStairs(run: Series, { capacityBytes, after, leastGap }: ClimbLimits): Stair[] {
  const stairs: Stair[] = [];
  let high: Point = { at: -Infinity, bytes: first(run).bytes };
  for (let index = 1; index < run.length; index++) {
    const point = run[index]!;
    const riseBytes = point.bytes - high.bytes;
    if (riseBytes <= 0) continue;
    const latest = stairs.at(-1);
    if (latest && point.at - high.at < leastGap) {
      latest.bytes = point.bytes;
      latest.riseBytes += riseBytes;
    } else stairs.push({ at: point.at, bytes: point.bytes, index, riseBytes });
    high = point;
  }
  return stairs.filter(({ at, riseBytes }) => at > after && riseBytes >= SHARE.steepStair * capacityBytes);
}

/** A flight is the level before some stairs, and then the top of each. */
function tallFlight(run: Series, stairs: Stair[], capacityBytes: number): Series | undefined {
  const leastStairs = run.length < LEAST_POINTS ? 2 : LEAST_PAUSING_STAIRS;
  const near = inARow(run, stairs, MOST_STEPS_APART);
  const flights = [near.length > leastStairs ? near : inARow(run, stairs, 1), atIntervals(run, stairs, capacityBytes)];
  return flights.find((flight) => flight.length > 2 && riseOf(flight) >= SHARE.tallClimb * capacityBytes);
}

function inARow(run: Series, stairs: Stair[], mostStepsApart: number): Series {
  const start = stairs.findLastIndex(({ index }, i) => i === 0 || index - stairs[i - 1]!.index > mostStepsApart);
  return flightFrom(run[stairs[start]!.index - 1]!.at, stairs.slice(start));
}

/** The last stairs, if they are distant but come at like intervals, as those of a leak at each checkpoint do. */
function atIntervals(run: Series, stairs: Stair[], capacityBytes: number): Series {
  const row = stairs.slice(-LEAST_PAUSING_STAIRS);
  // Such a leak may allow no third stair, so the job's start counts as the first beat.
  const beats = [{ at: first(run).at, index: 0 }, ...row].slice(-LEAST_PAUSING_STAIRS);
  const gaps = beats.slice(1).map(({ at }, i) => at - beats[i]!.at);
  const isRegular = max(gaps) <= MOST_GAP_RATIO * min(gaps);
  const areDistant = beats.slice(1).every(({ index }, i) => index - beats[i]!.index > MOST_STEPS_APART);
  const areLarge = row.every(({ riseBytes }) => riseBytes >= SHARE.distantStair * capacityBytes);
  return isRegular && areDistant && areLarge ? flightFrom(first(row).at - mean(gaps), row) : [];
}

function flightFrom(at: number, stairs: Stair[]): Series {
  return [{ at, bytes: stairs[0]!.bytes - stairs[0]!.riseBytes }, ...stairs];
}

function riseOf(flight: Series): number {
  return last(flight).bytes - first(flight).bytes;
}

/** The next stair is overdue, or the last was given back. */
function hasStopped(flight: Series, now: Point): boolean {
  return now.at - last(flight).at > span(flight) / (flight.length - 1) || now.bytes <= flight.at(-2)!.bytes;
}

/** A job's first few points, or first stairs, which start from under half its level and close in on it. */
function isWarmUp(run: Series, flight: Series, warmUp: number): boolean {
  const areFirstStairs = run.length >= LEAST_POINTS && first(flight).bytes <= run[1]!.bytes;
  const start = areFirstStairs ? flight : span(run) <= warmUp ? run : null;
  if (start === null || first(start).bytes >= last(start).bytes / 2) return false;
  return changes(start).every((rise, i, rises) => i === 0 || rise <= WARM_UP_DECAY * Math.abs(rises[i - 1]!));
}

/** Memory that has fallen as far as a stair is high is swinging, as it does with inputs of many sizes. */
function deepestFall(run: Series): number {
  let [highBytes, deepest] = [0, 0];
  for (const { bytes } of run) {
    highBytes = Math.max(highBytes, bytes);
    deepest = Math.max(deepest, highBytes - bytes);
  }
  return deepest;
}
