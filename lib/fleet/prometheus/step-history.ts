// One GPU's memory in even steps up to the present, and which part of it belongs to the job that runs now.
import type { MemoryPoint } from '../../contract/forecast';
import { GiB } from '../../contract/units';

export interface StepHistory {
  stepSeconds: number;
  steps: number;
  /** The peak of each step, or -1, by the pod or job that the exporter named; `''` where it named none. */
  peaksByJob: Map<string, Float64Array>;
  /** The last step that has a moment between two jobs, or -1. */
  lastEmptied: number;
}

export interface LatestJob {
  /** `at` is in seconds from the present. */
  points: MemoryPoint[];
  /** When it took over from another job or after a long gap, on the same axis. Null if the history has no such moment. */
  beganAt: number | null;
}

/** A scrape seldom catches the card quite empty: the next job's CUDA context is often there already. */
export const BETWEEN_JOBS_BYTES = 1.5 * GiB;
export const BETWEEN_JOBS_SHARE = 0.25;

/** After a longer gap, nothing says that it is still the same job. */
const LONGEST_GAP_SECONDS = 1800;
const LEAST_BRIDGED_STEPS = 2;

export function latestJob(history: StepHistory, usedNowBytes: number): LatestJob {
  const { stepSeconds, steps } = history;
  const jobs = [...history.peaksByJob.values()];
  const peaks = jobs.reduce(highestOfEach, jobs[0] ?? new Float64Array(steps).fill(-1));
  const latest = peaks.findLastIndex((bytes) => bytes >= 0);
  if (isBetweenJobs(usedNowBytes, peaks[latest] ?? 0)) return { points: [], beganAt: 0 };

  const bridged = Math.max(LEAST_BRIDGED_STEPS, LONGEST_GAP_SECONDS / stepSeconds);
  // Of jobs that share the GPU now, the oldest counts.
  const handovers = jobs.filter((job) => job[latest]! >= 0).map((job) => handoverTo(job, peaks));
  const handover = handovers.reduce((earliest, step) => Math.min(earliest, step), handovers[0] ?? -1);
  const boundary = Math.max(history.lastEmptied, handover, endOfLastGap(peaks, bridged));

  const secondsAt = (step: number): number => (step - steps + 1) * stepSeconds;
  const points: MemoryPoint[] = [];
  for (let step = boundary + 1; step < steps; step++) {
    if (peaks[step]! >= 0) points.push({ at: secondsAt(step), usedBytes: peaks[step]! });
  }
  return { points, beganAt: boundary < 0 ? null : secondsAt(boundary) };
}

function isBetweenJobs(usedBytes: number, peakBytes: number): boolean {
  return usedBytes < Math.min(BETWEEN_JOBS_BYTES, BETWEEN_JOBS_SHARE * peakBytes);
}

function highestOfEach(some: Float64Array, others: Float64Array): Float64Array {
  return some === others ? some : some.map((bytes, step) => Math.max(bytes, others[step]!));
}

/** The step in which a job arrived, whose peak may be that of the job before. -1 if it was always there. */
function handoverTo(job: Float64Array, peaks: Float64Array): number {
  const lastWithout = job.findLastIndex((bytes, step) => bytes < 0 && peaks[step]! >= 0);
  return lastWithout < 0 ? -1 : lastWithout + 1;
}

function endOfLastGap(peaks: Float64Array, bridgedSteps: number): number {
  for (let step = peaks.length - 1, missing = 0; step >= 0; step--) {
    missing = peaks[step]! < 0 ? missing + 1 : 0;
    if (missing > bridgedSteps) return step + missing - 1;
  }
  return -1;
}
