// The memory that the trainer logged, as a series for `forecast` to judge, and whether its growth explains a failure.
import { formatBytes, formatSteps } from '../contract/units';
import { growthInHindsight, type PastGrowth } from '../forecast/hindsight';
import type { Point } from '../forecast/series';
import type { Usage } from '../formats/failures/activity';
import type { Sizes } from '../formats/failures/format';
import { likely, type Finding } from './finding';

type Reading = Usage & Point;

interface LoggedGrowth extends PastGrowth {
  readings: Reading[];
}

/** Without a failure, a rise of less than this share is no reason for alarm. */
const LEAST_RISE_WITHOUT_FAILURE = 0.02;
const PROOF_LINES = 5;

export function creepSoFar(usage: readonly Usage[]): Finding | null {
  const growth = growthOf(usage);
  if (!growth || growth.bytes < LEAST_RISE_WITHOUT_FAILURE * growth.readings[0]!.bytes) return null;
  const outlook = 'The log shows no failure yet. If nvidia-smi shows the same growth, the card will fill.';
  return { ...likely('creep', `${describe(growth)} ${outlook}`), proof: proofOf(growth) };
}

/** Growth is the cause only if the request would have fitted without it. */
export function creepBehind(usage: readonly Usage[], sizes: Sizes): Finding | null {
  const growth = growthOf(usage);
  if (!growth) return null;
  const [first, last] = [growth.readings[0]!, growth.readings.at(-1)!];
  const shortfall = shortfallOf(sizes, last.bytes);
  // A tensor that is kept also pins the cached block around it.
  const pinned = Math.min(growth.bytes, Math.max(0, (sizes.reserved ?? 0) - (sizes.allocated ?? 0)));
  if (shortfall !== null && growth.bytes + pinned < shortfall) return null;

  const isCertain = growth.isTrend && shortfall !== null && growth.bytes >= shortfall;
  const doubt = isCertain ? '' : ' Run it with watchgpu beside it to be sure.';
  const epochs = epochsOf(growth);
  return {
    cause: 'creep',
    isCertain,
    summary: `${describe(growth)} Then the GPU ran out: the job fitted at first, and something is kept from step to step.${doubt}`,
    proof: proofOf(growth),
    // A resumed run has lasted only since its first epoch. A peak counter's first is not left out as warm-up.
    ...(epochs !== null && { lifetimeEpochs: first.highWater ? epochs : epochs + 1 }),
  };
}

/** How much more the request needed than was left. Null where the message does not give the request. */
function shortfallOf({ requested, free, total, pool, allocated }: Sizes, loggedBytes: number): number | null {
  if (requested === undefined) return null;
  const limit = pool ?? total;
  return requested - (free ?? (limit === undefined ? 0 : Math.max(0, limit - (allocated ?? loggedBytes))));
}

function growthOf(usage: readonly Usage[]): LoggedGrowth | null {
  const judge = (series: Reading[], isPeakCounter: boolean): LoggedGrowth | null => {
    const growth = series.length > 0 ? growthInHindsight(series, isPeakCounter) : null;
    return growth && { ...growth, readings: series.filter(({ at }) => at >= growth.window[0]!.at) };
  };
  const [levels, peaks] = [usage.filter(({ highWater }) => !highWater), usage.filter(({ highWater }) => highWater)];
  return judge(seriesOfLevels(levels), false) ?? judge(seriesOfPeaks(peaks), true);
}

/** The peak of each epoch since the last restart, or each reading where there are no epochs; without the warm-up. */
function seriesOfLevels(usage: readonly Usage[]): Reading[] {
  if (usage.every(({ epoch }) => epoch === null)) return usage.map((point) => ({ ...point, at: point.place })).slice(1);
  let peaks: Reading[] = [];
  for (const point of usage.filter(({ epoch }) => epoch !== null)) {
    const [latest, at] = [peaks.at(-1), point.epoch!];
    if (!latest || at > latest.at) peaks.push({ ...point, at });
    else if (at < latest.at - 1) peaks = [{ ...point, at }];
    else if (point.bytes > latest.bytes) peaks[peaks.length - 1] = { ...point, epoch: latest.epoch, at: latest.at };
  }
  return peaks.filter(({ at }) => at !== 0);
}

/** The records of the latest run, by step where the lines count steps; without the warm-up. */
function seriesOfPeaks(usage: readonly Usage[]): Reading[] {
  const counted = usage.filter(({ highWater }) => highWater!.step !== null);
  const all =
    counted.length > usage.length / 2
      ? counted.map((point) => ({ ...point, at: point.highWater!.step! }))
      : usage.map((point) => ({ ...point, at: point.place, highWater: { step: null } }));
  // A slower rank is never far behind, as a new run is.
  const run = all.slice(all.findLastIndex(({ at }, i) => i < 1 || at < all[i - 1]!.at / 2) + 1);
  const records: Reading[] = [];
  for (const point of run) {
    const latest = records.at(-1);
    if (!latest || point.at > latest.at) records.push({ ...point, bytes: Math.max(point.bytes, latest?.bytes ?? 0) });
  }
  return records;
}

function epochsOf({ readings }: LoggedGrowth): number | null {
  const [first, last] = [readings[0]!.epoch, readings.at(-1)!.epoch];
  return first !== null && last !== null && last > first ? last - first : null;
}

function describe(growth: LoggedGrowth): string {
  const [first, last, epochs] = [growth.readings[0]!, growth.readings.at(-1)!, epochsOf(growth)];
  const byEpoch =
    epochs && ` over ${epochs} epochs, about ${formatBytes((last.bytes - first.bytes) / epochs)} an epoch`;
  const span = typeof first.highWater?.step === 'number' ? ` over ${formatSteps(last.at - first.at)}` : (byEpoch ?? '');
  return `Logged memory kept rising, from ${formatBytes(first.bytes)} to ${formatBytes(last.bytes)}${span}.`;
}

function proofOf({ readings }: LoggedGrowth): number[] {
  const spacing = (readings.length - 1) / (PROOF_LINES - 1);
  return Array.from({ length: PROOF_LINES }, (_, i) => readings[Math.round(i * spacing)]!.index);
}
