// Growth in the memory that the trainer logged. A log may show only a few epochs, too few for `forecast`.
import { median } from 'simple-statistics';
import { formatBytes, formatSteps } from '../contract/units';
import type { Usage } from '../formats/failures/activity';
import type { Finding } from './finding';
import { steadyClimb, type Growth } from './high-water';

/** Each quarter of the run must lie above the one before: warm-up and one large batch only make a step. */
const PARTS = 4;
const LEAST_RISE = 0.002;
/** Without a failure, it takes more to raise the alarm. */
const LEAST_RISE_WITHOUT_FAILURE = 0.02;

export function creepIn(usage: readonly Usage[], hasFailed: boolean): Finding | null {
  const leastRise = hasFailed ? LEAST_RISE : LEAST_RISE_WITHOUT_FAILURE;
  const growth = growthOfReadings(usage, leastRise) ?? steadyClimb(usage, leastRise);
  if (growth === null) return null;

  const { first, last, proof, steps } = growth;
  const epochs = (last.epoch !== null && last.epoch - (first.epoch ?? last.epoch)) || null;
  const per = (count: number): string => formatBytes((last.bytes - first.bytes) / count);
  const byEpoch = epochs === null ? '' : ` over ${epochs} epochs, about ${per(epochs)} an epoch`;
  const span = steps ? ` over ${formatSteps(steps)}` : byEpoch;
  const rise = `Logged memory kept rising, from ${formatBytes(first.bytes)} to ${formatBytes(last.bytes)}${span}.`;
  return {
    cause: 'creep',
    isCertain: hasFailed,
    summary: hasFailed
      ? `${rise} Then the GPU ran out: the job fitted at first, and something is kept from step to step.`
      : `${rise} The log shows no failure yet. If nvidia-smi shows the same growth, the card will fill.`,
    proof: proof.map(({ index }) => index),
    // A resumed run has lasted only since its first epoch. A peak counter's first is not left out as warm-up.
    ...(hasFailed && epochs !== null && { lifetimeEpochs: last.highWater ? epochs : epochs + 1 }),
  };
}

function growthOfReadings(usage: readonly Usage[], leastRise: number): Growth | null {
  const points = latestSeries(usage.filter(({ highWater }) => !highWater));
  if (points.length < PARTS) return null;
  const parts = Array.from({ length: PARTS }, (_, i) =>
    points.slice(Math.floor((i * points.length) / PARTS), Math.floor(((i + 1) * points.length) / PARTS)),
  );
  const levels = parts.map((part) => median(part.map(({ bytes }) => bytes)));
  if (!levels.slice(1).every((level, i) => level >= (1 + leastRise) * levels[i]!)) return null;
  const last = points.at(-1)!;
  return { first: points[0]!, last, proof: [...parts.map((part) => part[0]!), last], steps: null };
}

/** The peak of each epoch since the last restart, or each reading where there are no epochs; without the warm-up. */
function latestSeries(usage: readonly Usage[]): Usage[] {
  if (usage.every(({ epoch }) => epoch === null)) return usage.slice(1);
  let peaks: Usage[] = [];
  for (const point of usage.filter(({ epoch }) => epoch !== null)) {
    const latest = peaks.at(-1);
    if (!latest || point.epoch! > latest.epoch!) peaks.push(point);
    else if (point.epoch! < latest.epoch! - 1) peaks = [point];
    else if (point.bytes > latest.bytes) peaks[peaks.length - 1] = { ...point, epoch: latest.epoch };
  }
  return peaks.filter(({ epoch }) => epoch !== 0);
}
