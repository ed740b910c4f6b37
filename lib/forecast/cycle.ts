import { max, median } from 'simple-statistics';
import type { Series } from './series';

// Bound once, because each read of a global is slow inside Jest's sandbox, where users run this on the mock.
const { abs } = Math;

const LONGEST_PERIOD = 10;
const LEAST_CYCLES = 3;
/** Points a period apart have to differ by less than this share of what neighbours do. */
const MOST_SHARE_OF_UNREST = 0.4;

/**
 * Takes out a pattern that repeats every few points, such as a sawtooth or a validation pass, by lifting each point to
 * the top of its cycle. Null if there is none.
 */
export function withoutCycle(series: Series): Series | null {
  const levels = series.map(({ bytes }) => bytes);
  const period = periodOf(levels);
  if (period === null) return null;

  const drift = median(lagged(levels, period)) / period;
  const detrended = levels.map((bytes, i) => bytes - drift * i);
  const phases = Array.from({ length: period }, (_, phase) => median(detrended.filter((_, i) => i % period === phase)));
  const top = max(phases);
  return series.map(({ at, bytes }, i) => ({ at, bytes: bytes + top - phases[i % period]! }));
}

function periodOf(levels: number[]): number | null {
  // Stairs repeat too, but hide nothing.
  if (lagged(levels, 1).every((change) => change >= 0)) return null;
  const limit = MOST_SHARE_OF_UNREST * unrest(levels, 1);
  for (let period = 2; period <= LONGEST_PERIOD && period * LEAST_CYCLES < levels.length; period++) {
    if (unrest(levels, period) < limit) return period;
  }
  return null;
}

/** How much the change over `lag` points varies. It runs for each period at each forecast, so it makes no arrays. */
function unrest(levels: number[], lag: number): number {
  const count = levels.length - lag;
  let [total, deviation] = [0, 0];
  for (let i = 0; i < count; i++) total += levels[i + lag]! - levels[i]!;
  for (let i = 0; i < count; i++) deviation += abs(levels[i + lag]! - levels[i]! - total / count);
  return deviation / count;
}

function lagged(levels: number[], lag: number): number[] {
  return levels.slice(lag).map((bytes, i) => bytes - levels[i]!);
}
