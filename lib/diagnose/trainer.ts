// Which trainer ran, and how a change is passed to it.
import { PROFILES } from '../trainers';
import type { Profile } from '../trainers/profile';
import type { Run } from './run';

/** With no sign of a trainer, the loop is taken for the user's own. */
export function profileOf(run: Run): Profile {
  if (run.job.trainer) return PROFILES[run.job.trainer];
  return Object.values(PROFILES).find(({ frame }) => frame && passesThrough(run, frame)) ?? PROFILES.pytorch;
}

export function pinMemoryVariableOf(run: Run): Profile['pinMemoryVariable'] {
  const has = (frame: RegExp): boolean => passesThrough(run, frame);
  const reads = (profile: Profile): unknown => profile.pinMemoryVariable?.isRead(has, profile === profileOf(run));
  return Object.values(PROFILES).find(reads)?.pinMemoryVariable;
}

export function usesMixedPrecision(run: Run): boolean {
  return (run.job.precision ?? profileOf(run).defaults.precision) !== 'fp32';
}

export function batchArgs(run: Run, batchSize: number): string[] | undefined {
  const { flags, countsBatchOverGpus } = profileOf(run);
  return flags.batchSize?.(batchSize * (countsBatchOverGpus ? (run.job.gpus ?? 1) : 1));
}

function passesThrough({ frames }: Run, frame: RegExp): boolean {
  return frames.some(({ place }) => frame.test(place));
}
