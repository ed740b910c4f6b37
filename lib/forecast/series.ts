import { MiB } from '../contract/units';

export interface Point {
  at: number;
  bytes: number;
}

/** In order of `at`, and not empty. */
export type Series = readonly Point[];

// Bound once, because each read of a global is slow inside Jest's sandbox, where users run this on the mock.
const { floor, max, min } = Math;

/** A CUDA context alone takes more than this. */
const EMPTY_CARD_BYTES = 256 * MiB;

export const first = (series: Series): Point => series[0]!;
export const last = (series: Series): Point => series[series.length - 1]!;
export const span = (series: Series): number => last(series).at - first(series).at;
export const highest = (series: Series): number => series.reduce((most, point) => max(most, point.bytes), 0);

/** True between two jobs: nearly nothing is in use, beside a reading that is far higher. */
export function isEmptyCard(usedBytes: number, besideBytes: number): boolean {
  return usedBytes < min(EMPTY_CARD_BYTES, besideBytes / 4);
}

/** The change from each point to the next. */
export function changes(series: Series): number[] {
  return series.slice(1).map((point, i) => point.bytes - series[i]!.bytes);
}

export function since(series: Series, at: number): Series {
  return series.slice(series.findLastIndex((point) => point.at < at) + 1);
}

/** The highest point of each of `count` equal stretches: it is the peaks that run out of memory. */
export function envelope(series: Series, count: number): Series {
  return extremes(series, count, 1);
}

/** The lowest point of each of `count` equal stretches. */
export function troughs(series: Series, count: number): Series {
  return extremes(series, count, -1);
}

function extremes(series: Series, count: number, sign: 1 | -1): Series {
  if (series.length <= count) return series;
  const [start, width] = [first(series).at, span(series) / count];
  const kept: Point[] = [];
  let stretch = -1;
  for (const point of series) {
    const index = min(count - 1, floor((point.at - start) / width));
    if (index !== stretch) kept.push(point);
    else if (sign * (point.bytes - last(kept).bytes) >= 0) kept[kept.length - 1] = point;
    stretch = index;
  }
  return kept;
}

/** The level at any place, on the straight line between its neighbours. */
export function levelAt(series: Series, at: number): number {
  const index = series.findIndex((point) => point.at >= at);
  if (index <= 0) return (index === 0 ? first(series) : last(series)).bytes;
  const [before, after] = [series[index - 1]!, series[index]!];
  return before.bytes + ((after.bytes - before.bytes) * (at - before.at)) / (after.at - before.at);
}
