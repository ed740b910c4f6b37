// A peak counter rises in a healthy run too, whenever a batch is the largest yet. Such records come ever more
// rarely, while a leak sets them often and at an even rate.
import type { Usage } from '../formats/failures/activity';

const PARTS = 4;
const LEAST_RECORDS = 6;
/** Of the largest rise from one part of the run to the next. */
const LEAST_SHARE_OF_RISE = 0.5;

export interface Growth {
  first: Usage;
  last: Usage;
  proof: Usage[];
  steps: number | null;
}

/** Of the latest run. `leastRise` is a share of the level before. */
export function steadyClimb(usage: readonly Usage[], leastRise: number): Growth | null {
  const marks = usage.filter(({ highWater }) => highWater);
  const counted = marks.filter(({ highWater }) => highWater!.step !== null);
  const hasSteps = counted.length > marks.length / 2;
  // Of a long log only samples are kept, so the parts are cut by step and not by count.
  const placeOf = ({ highWater }: Usage): number => (hasSteps ? highWater!.step! : highWater!.line);
  const all = hasSteps ? counted : marks;
  // A slower rank is never far behind, as a new run is. The first reading is the warm-up's.
  const run = all.slice(all.findLastIndex((point, i) => i < 1 || placeOf(point) < placeOf(all[i - 1]!) / 2) + 1);
  const [first, last] = [run[0], run.at(-1)];
  if (!first || !last || placeOf(last) <= placeOf(first)) return null;

  const span = placeOf(last) - placeOf(first);
  const peaks = Array<Usage>(PARTS).fill(first);
  let [highest, records] = [first, 0];
  for (const point of run) {
    if (point.bytes > highest.bytes) [highest, records] = [point, records + 1];
    peaks.fill(highest, Math.max(0, Math.ceil((PARTS * (placeOf(point) - placeOf(first))) / span) - 1));
  }
  const rises = peaks.slice(1).map(({ bytes }, i) => bytes - peaks[i]!.bytes);
  const least = Math.max(leastRise * peaks[0]!.bytes, LEAST_SHARE_OF_RISE * Math.max(...rises));
  if (records < LEAST_RECORDS || rises.some((rise) => rise < least)) return null;
  return {
    first,
    last: peaks.at(-1)!,
    proof: [first, ...peaks],
    steps: hasSteps ? placeOf(highest) - placeOf(first) : null,
  };
}
