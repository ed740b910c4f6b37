import type { Interval } from '../contract/forecast';
import type { Growth } from './growth';
import { span } from './series';

/** However exact the fit, a real leak's rate wanders, and one-off jumps come on top of it. */
const LEAST_DOUBT = 0.15;
/** The doubt that is added each time the forecast reaches twice as far beyond the growth that was seen. */
const DOUBT_PER_DOUBLING = 0.06;
const MOST_DOUBT = 0.75;

/** When the growth fills the card. The doubt shortens the time left for `low`, and lengthens it alike for `high`. */
export function project(
  { window, slope, slopeError, reachBytes }: Growth,
  capacityBytes: number,
  now: number,
): Interval {
  const leftFrom = (bytes: number): number => Math.max(0, capacityBytes - bytes) / slope;
  const left = leftFrom(reachBytes.expected);
  const wander = LEAST_DOUBT + DOUBT_PER_DOUBLING * Math.log2(1 + left / span(window));
  const trust = 1 - Math.min(MOST_DOUBT, Math.hypot(wander, (2 * slopeError) / slope));
  return {
    low: now + leftFrom(reachBytes.high) * trust,
    expected: now + left,
    high: now + leftFrom(reachBytes.low) / trust,
  };
}
