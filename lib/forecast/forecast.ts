import type { Axis, Forecast, ForecastOptions, Level, MemoryPoint } from '../contract/forecast';
import { findClimb, type ClimbLimits } from './climb';
import { findGrowth, LEAST_POINTS, type Growth } from './growth';
import { checkForecastOptions, orderedPoints } from './input';
import { fitLine, withoutOneOffs } from './line';
import { project } from './projection';
import { first, isEmptyCard, last, since, span, troughs, type Series } from './series';
import { growthToCome } from './shape';
import { SETTLING_SECONDS, StartUp } from './start-up';
import { findSurge } from './surge';

export const CRITICAL_EPOCHS = 2;
export const CRITICAL_SECONDS = 300;

const LEAST_POINTS_WHILE_SETTLING = 16;
const LEAST_SURGE_STEPS = { usual: 2, rapid: 4 };
/** Readings closer together than this see the stages of one training step, or of one load. */
const STAIR_SECONDS = 10;
/** In epochs or steps. */
const WARM_UP_UNITS = 4;
/** In standard errors. */
const FLOOR_SIGNIFICANCE = 12;

/** Says whether memory is creeping, and when it will be full. docs/forecast.md gives the method. */
export function forecast(points: readonly MemoryPoint[], options: ForecastOptions): Forecast {
  checkForecastOptions(options);
  return forecastOrdered(orderedPoints(points), options);
}

/** `forecast` for points that are valid and in order. From `trainingSince`, steady growth is not a model's load. */
export function forecastOrdered(
  points: readonly MemoryPoint[],
  options: ForecastOptions,
  trainingSince = Infinity,
): Forecast {
  const { capacityBytes, axis = 'epoch' } = options;
  const start = startOfLatestJob(points);
  const run = points.slice(start);
  if (run.length < 3) return withoutGrowth('unknown');

  const peaks = run.map(({ at, usedBytes }) => ({ at, bytes: usedBytes }));
  const spacing = last(peaks).at - peaks[peaks.length - 2]!.at;
  const isRapid = axis === 'seconds' && spacing * LEAST_POINTS < SETTLING_SECONDS;
  const leastPoints = isRapid ? LEAST_POINTS_WHILE_SETTLING : LEAST_POINTS;
  // Old readings are merged, which leaves an empty card to show in the first point's floor.
  const wasEmpty = start > 0 || isEmptyCard(run[0]!.floorBytes ?? Infinity, first(peaks).bytes);
  const startUp = axis === 'seconds' ? new StartUp(peaks, wasEmpty, trainingSince) : null;

  const steady = findGrowth(peaks, leastPoints) ?? findFloorGrowth(floorsOf(run), peaks, leastPoints);
  const showsStages = isRapid && spacing < STAIR_SECONDS;
  const surge = showsStages ? null : findSurge(peaks, capacityBytes, LEAST_SURGE_STEPS[isRapid ? 'rapid' : 'usual']);
  const trend = steeper(steady, surge);
  const isLoading = trend !== null && startUp !== null && startUp.isLoading(trend.window);
  const lasts = trend !== null && !isLoading && last(peaks).bytes + growthToCome(peaks) >= capacityBytes;
  const growth = steeper(lasts ? trend : null, findClimb(peaks, climbLimits(peaks, startUp, capacityBytes)));
  if (growth === null) return withoutGrowth(!isLoading && (trend || run.length >= leastPoints) ? 'stable' : 'unknown');

  const now = last(peaks).at;
  const fullAt = project(growth, capacityBytes, now);
  const endsAt = options.endsAt ?? now + Math.max(span(peaks), leastHorizon(axis, spacing));
  const reach = startUp?.reachOf(growth.window, capacityBytes) ?? Infinity;
  const fillsInTime = fullAt.expected <= Math.min(endsAt, now + reach) && now < endsAt;
  return {
    trend: 'creep',
    level: fillsInTime ? urgency(fullAt.expected - now, axis, spacing) : 'ok',
    growthBytesPerUnit: growth.slope,
    growingSince: first(growth.window).at,
    fullAt,
  };
}

/** The better founded growth stands unless the other is far steeper. */
function steeper(founded: Growth | null, other: Growth | null): Growth | null {
  return other !== null && other.slope > 2 * (founded?.slope ?? 0) ? other : founded;
}

function climbLimits(peaks: Series, startUp: StartUp | null, capacityBytes: number): ClimbLimits {
  if (startUp === null) return { capacityBytes, after: -Infinity, leastGap: 0, warmUp: WARM_UP_UNITS };
  // Dense readings are a watcher's, which most often begins with the job, whatever else is on the card.
  const isDense = span(peaks) < STAIR_SECONDS * (peaks.length - 1);
  return { capacityBytes, after: startUp.endsAt(isDense), leastGap: STAIR_SECONDS, warmUp: SETTLING_SECONDS };
}

function withoutGrowth(trend: 'unknown' | 'stable'): Forecast {
  return { trend, level: 'ok', growthBytesPerUnit: null, growingSince: null, fullAt: null };
}

/** Floors show a leak that noisy peaks hide. It lifts the peaks too, unless they are clearly flat. */
function findFloorGrowth(floors: Series, peaks: Series, leastPoints: number): Growth | null {
  if (floors.length === 0 || last(floors).at !== last(peaks).at) return null;
  // An old floor is the lowest of many merged readings, so only the lowest of as many new ones compares with it.
  const growth = findGrowth(floors, leastPoints, troughs);
  // A second look at the same run is a second chance of a fluke, so it has to be clearer.
  if (growth === null || growth.slope < FLOOR_SIGNIFICANCE * growth.slopeError) return null;
  const line = fitLine(withoutOneOffs(since(peaks, first(growth.window).at)));
  if (line.slope + 2 * line.slopeError < growth.slope) return growth;

  const low = line.endBytes;
  return { ...growth, reachBytes: { low, expected: low + line.scatter, high: low + 3 * line.scatter } };
}

function floorsOf(run: readonly MemoryPoint[]): Series {
  const known = run.filter(({ floorBytes }) => typeof floorBytes === 'number');
  return known.map(({ at, floorBytes }) => ({ at, bytes: floorBytes! }));
}

function startOfLatestJob(points: readonly MemoryPoint[]): number {
  const usedAt = (i: number): number => points[i]?.usedBytes ?? 0;
  return points.findLastIndex(({ usedBytes }, i) => isEmptyCard(usedBytes, Math.max(usedAt(i - 1), usedAt(i + 1)))) + 1;
}

// A step has no fixed length, so on that axis the gap between two points stands in for an epoch.
function leastHorizon(axis: Axis, spacing: number): number {
  return { epoch: 10, step: 10 * spacing, seconds: 3600 }[axis];
}

function urgency(left: number, axis: Axis, spacing: number): Level {
  const critical = { epoch: CRITICAL_EPOCHS, step: CRITICAL_EPOCHS * spacing, seconds: CRITICAL_SECONDS }[axis];
  return left <= critical ? 'critical' : 'warning';
}
