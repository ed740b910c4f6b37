// A rising line fits many healthy runs too. Each test here tells one of them from a leak.
import { max, mean, median, standardDeviation, sum } from 'simple-statistics';
import { fitLine, sumOfSquares, withoutOneOffs, type Line } from './line';
import { changes, envelope, highest, last, levelAt, span, troughs, type Series } from './series';

/** Stairs of one size are a trend sooner than uneven ones, which the records of a running maximum resemble. */
const LEAST_EVEN_STAIRS = 4;
const LEAST_UNEVEN_STAIRS = 6;
const LEAST_SHARE_OF_SLOPE = 1 / 3;
const WIDE_SHARE_OF_LEVEL = 0.1;
/** Growth has stopped once this many of its largest steps are overdue. */
const OVERDUE_STEPS = 2.5;

/** A running maximum rises in a few uneven steps. */
export function isFewSteps(series: Series): boolean {
  const steps = changes(series);
  const [largest, noise] = [max(steps), jitter(steps)];
  if (largest <= 6 * noise) return false;
  const rises = steps.filter((step) => step > 2 * noise);
  const isEven = rises.every((rise) => rise >= 0.8 * largest || rise <= 0.15 * largest);
  // Counted by weight, so that small steps beside a large one add little.
  const stairs = sum(rises) ** 2 / sumOfSquares(rises);
  return Math.round(stairs) < (isEven ? LEAST_EVEN_STAIRS : LEAST_UNEVEN_STAIRS);
}

/** Each quarter is higher than the one before, by a fair share of the slope. */
export function risesThroughout(series: Series, line: Line): boolean {
  const quarters = [0, 1, 2, 3].map((quarter) => {
    const part = series.slice(
      Math.round((quarter * series.length) / 4),
      Math.round(((quarter + 1) * series.length) / 4),
    );
    return { at: mean(part.map((point) => point.at)), bytes: mean(part.map((point) => point.bytes)) };
  });
  const allowance = (1.5 * jitter(changes(series))) / Math.sqrt(series.length / 4);
  return changes(quarters).every(
    (rise, i) => rise + allowance >= LEAST_SHARE_OF_SLOPE * line.slope * (quarters[i + 1]!.at - quarters[i]!.at),
  );
}

/** In a noisy run one jump is too small to stand out, but two levels still fit it better than a line. */
export function isOneStep(series: Series, line: Line): boolean {
  const average = mean(series.map((point) => point.bytes));
  const deviations = series.map((point) => point.bytes - average);
  const explainedByLine = sumOfSquares(deviations) - sumOfSquares(line.residuals);
  let before = 0;
  return deviations.slice(0, -1).some((deviation, i) => {
    before += deviation;
    return before ** 2 * (1 / (i + 1) + 1 / (series.length - i - 1)) > explainedByLine + line.scatter ** 2;
  });
}

/** It is the peaks that run out of memory. Large batches can become more frequent without becoming larger. */
export function liftsPeaks(series: Series, slope: number): boolean {
  const half = Math.floor(series.length / 2);
  const rise = highest(series.slice(half)) - highest(series.slice(0, half));
  return rise >= (LEAST_SHARE_OF_SLOPE * slope * span(series)) / 2;
}

/** A leak lifts the low readings with the high ones. Peaks that rise alone are records of a wide spread. */
export function liftsTroughs(series: Series, slope: number): boolean {
  return fitLine(troughs(series, 8)).slope >= LEAST_SHARE_OF_SLOPE * slope;
}

/** Of inputs of many sizes, the large can happen to come late. Unlike a leak, that does not lift the smallest. */
export function isWideSpread(series: Series, { slope, scatter, endBytes }: Line): boolean {
  if (scatter < WIDE_SHARE_OF_LEVEL * endBytes) return false;
  const lows = troughs(series, 3);
  return changes(lows).some((rise) => rise < (LEAST_SHARE_OF_SLOPE * slope * span(series)) / lows.length);
}

export function hasStalled(series: Series, slope: number): boolean {
  const overdueSince = last(series).at - (OVERDUE_STEPS * max(changes(series))) / slope;
  const start = series.findLastIndex((point) => point.at <= overdueSince);
  if (start < 0) return false;
  return fitLine(series.slice(Math.min(start, series.length - 4))).slope < LEAST_SHARE_OF_SLOPE * slope;
}

/** Memory has swung across the middle of this climb, and back, at least twice before: a sawtooth, or noise. */
export function isUsualSwing(earlier: Series, fromBytes: number, toBytes: number, duration: number): boolean {
  const third = (toBytes - fromBytes) / 3;
  const falls: number[] = [];
  let isHigh = false;
  for (const { at, bytes } of earlier) {
    if (bytes >= toBytes - third) isHigh = true;
    else if (isHigh && bytes <= fromBytes + third) {
      falls.push(at);
      isHigh = false;
    }
  }
  if (isHigh) falls.push(last(earlier).at);
  // A climb that has long outlasted every swing is not another of them.
  return falls.slice(1).some((at, i) => 3 * (at - falls[i]!) >= duration);
}

/** What is still to come of growth that keeps slowing, as a filling cache's does. Infinite for any other growth. */
export function growthToCome(run: Series): number {
  const outline = envelope(run, 48);
  // The first quarter is left out as warm-up.
  const marks = [3, 2, 1, 0].map((quarters) => last(outline).at - (quarters * span(outline)) / 4);
  const [early = 0, middle = 0, late = 0] = changes(marks.map((at) => ({ at, bytes: levelAt(outline, at) })));
  const steps = changes(withoutOneOffs(outline)).slice(Math.floor(outline.length / 4));
  const bends = steps.slice(1).map((step, i) => step - steps[i]!);
  const isSlowing =
    bends.length > 0 && late > 0 && Math.min(early - middle, middle - late) > 2 * standardDeviation(bends);
  return isSlowing ? late ** 2 / (middle - late) : Infinity;
}

/** How far a reading strays from the one before. A series that never falls has no noise, only steps. */
function jitter(steps: number[]): number {
  if (steps.every((step) => step >= 0)) return 0;
  const usual = median(steps);
  const below = steps.filter((step) => step < usual).map((step) => usual - step);
  return Math.sqrt((2 * sum(below.map((gap) => gap ** 2))) / steps.length);
}
