import { MiB } from '../contract/units';
import { LEAST_POINTS, LEAST_RISE_BYTES, type Growth } from './growth';
import { changes, first, highest, last, span, type Series } from './series';

const MOST_SURGE_STEPS = LEAST_POINTS - 1;
/** PyTorch takes memory in segments of this size, so the steps of an even leak can differ by one. */
const SEGMENT_BYTES = 20 * MiB;

/** Too few points for a trend, but even steps to new highs, and one step more than there have been would fill the card. */
export function findSurge(run: Series, capacityBytes: number, leastSteps: number): Growth | null {
  for (let count = Math.min(MOST_SURGE_STEPS, run.length - 1); count >= leastSteps; count--) {
    const window = run.slice(-count - 1);
    const rates = changes(window).map((step, i) => step / (window[i + 1]!.at - window[i]!.at));
    const [slowest, fastest, latest] = [Math.min(...rates), Math.max(...rates), rates[count - 1]!];
    const isSpeedingUp = count > 3 && rates.every((rate, i) => rate >= (rates[i - 1] ?? 0)) && slowest >= fastest / 8;
    // Two or three steps can be alike by chance, or be a warm-up's, so they have to be more alike.
    const isEven = slowest + (SEGMENT_BYTES * count) / span(window) >= (count < 4 ? 0.75 : 0.5) * fastest;
    if (slowest <= 0 || !(isSpeedingUp || isEven)) continue;

    const { bytes } = last(window);
    const rise = bytes - first(window).bytes;
    const slope = isSpeedingUp ? latest : rise / span(window);
    const step = (slope * span(window)) / count;
    if (rise < LEAST_RISE_BYTES || bytes + (count + 1) * step < capacityBytes) continue;
    if (!standsOut(run.slice(0, -count), window[1]!.bytes, step)) continue;
    const reachBytes = { low: bytes, expected: bytes, high: bytes };
    return { window, slope, slopeError: (fastest - slowest) / 2, reachBytes };
  }
  return null;
}

// The first epoch is often higher than those after it, so it is left out unless it is the only sign of a swing.
function standsOut(before: Series, firstHigh: number, step: number): boolean {
  const settled = before.length > 2 ? before.slice(1) : before;
  return highest(settled) + step / 2 < firstHigh && changes(settled).every((change) => change > -step / 2);
}
