import type { ForecastOptions, MemoryPoint } from '../contract/forecast';
import {
  checkArray,
  checkNumber,
  checkOneOf,
  checkOptionalNumber,
  checkOptionNames,
  wrongType,
} from '../contract/misuse';

const POINTS = { max: 5_000_000 };
const CAPACITY = { min: 1 };
const BYTES = { min: 0 };

export function checkForecastOptions(options: ForecastOptions): void {
  checkOptionNames('forecast', options, ['capacityBytes', 'endsAt', 'axis']);
  checkNumber('capacityBytes', options.capacityBytes, CAPACITY);
  if (options.endsAt !== Infinity) checkOptionalNumber('endsAt', options.endsAt ?? undefined);
  if (options.axis !== undefined) checkOneOf('axis', options.axis, ['epoch', 'step', 'seconds']);
}

/** Checks the points and puts them in order, joining those that share a place. */
export function orderedPoints(points: readonly MemoryPoint[]): MemoryPoint[] {
  checkArray('points', points, POINTS);
  for (let i = 0; i < points.length; i++) if (!isPlainlySound(points[i])) checkPoint(points[i], i);

  const ordered: MemoryPoint[] = [];
  for (const point of points.toSorted((a, b) => a.at - b.at)) {
    const previous = ordered.at(-1);
    if (previous?.at !== point.at) ordered.push(point);
    else if (point.usedBytes > previous.usedBytes) ordered[ordered.length - 1] = point;
  }
  return ordered;
}

/** A schema takes longer over a point than the whole forecast does, so it sees only those that may be faulty. */
function isPlainlySound(point: MemoryPoint | null | undefined): boolean {
  const isSize = (value: unknown): boolean =>
    typeof value === 'number' && value >= 0 && value <= Number.MAX_SAFE_INTEGER;
  return typeof point === 'object' && isSize(point?.at) && isSize(point?.usedBytes) && isSize(point?.floorBytes ?? 0);
}

function checkPoint(point: MemoryPoint | null | undefined, index: number): void {
  if (typeof point !== 'object' || point === null) throw wrongType(`points[${index}]`, '{ at, usedBytes }', point);
  checkNumber(`points[${index}].at`, point.at);
  checkNumber(`points[${index}].usedBytes`, point.usedBytes, BYTES);
  checkOptionalNumber(`points[${index}].floorBytes`, point.floorBytes ?? undefined, BYTES);
}
