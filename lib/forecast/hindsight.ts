// Whether memory grew in a run that is over. Unlike a forecast, this needs no capacity.
import { findGrowth, LEAST_POINTS, LEAST_RISE_BYTES } from './growth';
import { changes, first, last, span, type Series } from './series';

export interface PastGrowth {
  /** The points over which it lasted, to the end of the run. */
  window: Series;
  /** Including one more step of it, in which the run ended. */
  bytes: number;
  /** False where the points are too few for a trend, and merely rise. */
  isTrend: boolean;
}

/** Fewer rises are a warm-up or a large batch. */
const LEAST_RISES = 3;
/** Logged figures are rounded, so some steps of a leak look flat. */
const LEAST_SHARE_RISING = 2 / 3;

/** `run` is without its warm-up. A counter of peaks can only rise, so `isPeakCounter` demands a trend. */
export function growthInHindsight(run: Series, isPeakCounter: boolean): PastGrowth | null {
  const trend = findGrowth(run, LEAST_POINTS)?.window;
  const window = trend ?? (isPeakCounter ? null : onlyRising(run));
  if (window === null || span(window) === 0) return null;
  const rise = last(window).bytes - first(window).bytes;
  return rise > 0 ? { window, bytes: rise + rise / (window.length - 1), isTrend: trend !== undefined } : null;
}

function onlyRising(run: Series): Series | null {
  const steps = changes(run);
  const rises = steps.filter((step) => step > 0).length;
  const isRising =
    rises >= Math.max(LEAST_RISES, LEAST_SHARE_RISING * steps.length) && steps.every((step) => step >= 0);
  return isRising && last(run).bytes - first(run).bytes >= LEAST_RISE_BYTES ? run : null;
}
