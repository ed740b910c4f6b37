import { max } from 'simple-statistics';
import type { Interval } from '../contract/forecast';
import { MiB } from '../contract/units';
import { withoutCycle } from './cycle';
import { fitLine, noiseOf, withoutOneOffs, type Line } from './line';
import { envelope, first, last, since, span, type Series } from './series';
import {
  hasStalled,
  isFewSteps,
  isOneStep,
  isUsualSwing,
  isWideSpread,
  liftsPeaks,
  liftsTroughs,
  risesThroughout,
} from './shape';

export interface Growth {
  window: Series;
  slope: number;
  slopeError: number;
  /** How high the peaks reach as of the last point: `low` in the usual epoch, `high` in the worst. */
  reachBytes: Interval;
}

/** Thins a series to `count` points. */
type Outline = (series: Series, count: number) => Series;

interface Fit {
  window: Series;
  fine: Series;
  isCoarse: boolean;
  /** What the line was fitted to. */
  levelled: Series;
  line: Line;
  /** The slope's significance, as a multiple of what it needs. */
  clarity: number;
}

/** Less is within what a healthy allocator adds as it settles. */
export const LEAST_RISE_BYTES = 32 * MiB;
export const LEAST_POINTS = 8;

/** A small job's allocator settles by less. */
const SMALL_JOB = { leastRiseShare: 0.02, leastRiseBytes: 8 * MiB };
const FINE_POINTS = 48;
/** A coarse envelope follows the peaks alone, and so sees through dips that come at no fixed period. */
const COARSE_POINTS = 8;
const WINDOW_SHRINK = 0.75;
/** A longer fit is preferred to the clearest unless its slope is this many times less certain. */
const MOST_ERROR_RATIO = 5;

/** Steady growth that lasts to the end of the run, looked for in ever shorter windows. */
export function findGrowth(run: Series, leastPoints: number, outline: Outline = envelope): Growth | null {
  if (run.length < leastPoints) return null;
  const fits = fitWindows(run, leastPoints, outline);
  const clearest = fits.toSorted((a, b) => b.clarity - a.clarity).find((fit) => isLeak(fit, run));
  if (!clearest) return null;
  // A short window can be clear by luck. A longer one of the same slope knows better how high the peaks reach.
  return toGrowth(fits.find((fit) => fit === clearest || (agree(fit.line, clearest.line) && isLeak(fit, run)))!);
}

/** The first epoch is often higher than those after it. In a shorter run it is needed as a witness. */
export function withoutHighStart(run: Series): Series {
  return run.length > LEAST_POINTS && first(run).bytes > run[1]!.bytes ? run.slice(1) : run;
}

/** Longest first. */
function fitWindows(run: Series, leastPoints: number, outline: Outline): Fit[] {
  const recent = run.slice(Math.max(1, run.length - FINE_POINTS));
  const evened = withoutCycle(recent);
  const noise = noiseOf(evened ?? recent);
  const fits: Fit[] = [];
  for (let window = withoutHighStart(run); window.length >= leastPoints; window = shorten(window, run)) {
    const points = evened && window.length <= evened.length ? evened.slice(-window.length) : window;
    fits.push(...fitWindow(points, noise, span(window) / span(run), outline));
  }
  return fits;
}

// Where the first point is warm-up, a short run can spare that one, but not a quarter of itself.
function shorten(window: Series, run: Series): Series {
  const rest = window.slice(1);
  const isShort = window.length <= (window === run ? FINE_POINTS : 2 * LEAST_POINTS);
  return isShort ? rest : since(rest, last(window).at - WINDOW_SHRINK * span(window));
}

function fitWindow(window: Series, noise: number, shareOfRun: number, outline: Outline): Fit[] {
  const fine = outline(window, FINE_POINTS);
  if (!endsHigher(fine)) return [];
  const views = fine.length >= 2 * COARSE_POINTS ? [fine, outline(window, COARSE_POINTS)] : [fine];
  return views.flatMap((view) => {
    if (view.length < LEAST_POINTS) return [];
    const knownNoise = view === window ? noise : 0;
    const levelled = withoutOneOffs(view, knownNoise);
    const line = fitLine(levelled, knownNoise);
    const rise = line.slope * span(view);
    // Levelling must not turn memory that was given back into growth.
    const givenBack = first(view).bytes - first(levelled).bytes;
    const isRising = rise >= leastRise(view) && givenBack <= rise / 3;
    const clarity = line.slope / line.slopeError / neededSignificance(view.length, shareOfRun);
    return isRising && clarity >= 1 ? { window, fine, isCoarse: view !== fine, levelled, line, clarity } : [];
  });
}

// A quick test that spares most windows of a healthy run the fit.
function endsHigher(series: Series): boolean {
  const third = Math.ceil(series.length / 3);
  const [start, end] = [series.slice(0, third), series.slice(-third)];
  const total = (part: Series): number => part.reduce((bytes, point) => bytes + point.bytes, 0);
  return total(end) - total(start) >= (third * leastRise(series)) / 2;
}

function leastRise(series: Series): number {
  const { leastRiseShare, leastRiseBytes } = SMALL_JOB;
  return Math.min(LEAST_RISE_BYTES, Math.max(leastRiseBytes, leastRiseShare * last(series).bytes));
}

/**
 * In standard errors. It is high because the test is made again at every point, and higher for few points, whose
 * scatter is ill known. A run holds many short windows and one long one, so a short one has more chances of a fluke.
 */
function neededSignificance(points: number, shareOfRun: number): number {
  return 2.9 + 100 / (points - 2) ** 1.5 - 1.5 * Math.log(shareOfRun);
}

function isLeak({ window, fine, isCoarse, levelled, line }: Fit, run: Series): boolean {
  const { slope, endBytes } = line;
  return (
    !isFewSteps(levelled) &&
    !isOneStep(levelled, line) &&
    risesThroughout(levelled, line) &&
    liftsPeaks(levelled, slope) &&
    (!isCoarse || liftsTroughs(window, slope)) &&
    !isWideSpread(window, line) &&
    !hasStalled(withoutOneOffs(fine), slope) &&
    !isUsualSwing(run.slice(0, -window.length), endBytes - slope * span(levelled), endBytes, span(window))
  );
}

function agree(longer: Line, clearest: Line): boolean {
  const { slope, slopeError } = longer;
  return Math.abs(slope - clearest.slope) <= 2 * slopeError && slopeError < MOST_ERROR_RATIO * clearest.slopeError;
}

function toGrowth({ window, levelled, line }: Fit): Growth {
  const { slope, slopeError, scatter, residuals } = line;
  const now = line.endBytes + slope * (last(window).at - last(levelled).at);
  const reach = (residual: number): number => Math.max(now + residual, last(window).bytes);
  const reachBytes = {
    low: reach(0),
    expected: reach(likelyExcess(residuals, slope * span(levelled))),
    high: reach(max(residuals) + scatter),
  };
  return { window, slope, slopeError, reachBytes };
}

/**
 * How far under the capacity the line is by when a peak has probably touched it. Each residual recurs once in the time
 * that the line takes to rise by `rise`, so the slower the leak, the rarer the peak that ends it.
 */
function likelyExcess(residuals: number[], rise: number): number {
  let [total, excess] = [0, 0];
  for (const [i, residual] of residuals.toSorted((a, b) => b - a).entries()) {
    total += residual;
    excess = Math.max(excess, (total - Math.LN2 * rise) / (i + 1));
  }
  return excess;
}
