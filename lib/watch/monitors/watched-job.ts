import { backgroundCalculator, inlineCalculator } from '../../background/calculator';
import type { Observation } from '../../contract/estimate';
import { messageOf } from '../../contract/error';
import type { Job } from '../../contract/job';
import { checkBuildable } from '../../estimate/estimator';
import { warn } from '../../telemetry/warn';
import { Agenda } from './agenda';
import type { WatchedJob } from './job-monitor';

export interface JobContext {
  /** From a caller that has estimated the job with them, so that it needs no check. */
  observed?: readonly Observation[] | undefined;
  /** With this, answers come from the background, and it is called when one may have led to events. */
  onLateEvents?: (() => void) | undefined;
}

/** Throws if the job cannot be estimated. */
export function watchedJob(job: Job, { observed, onLateEvents }: JobContext): WatchedJob {
  if (observed === undefined) checkBuildable(job);
  const onFailure = (error: unknown): void =>
    warn(`The job cannot be estimated, so it is watched without that: ${messageOf(error)}`, 'estimate-failed');
  return {
    job: structuredClone(job),
    observed: observed ?? [],
    calculator: onLateEvents ? backgroundCalculator() : inlineCalculator(),
    agenda: new Agenda(() => onLateEvents?.(), onFailure),
  };
}
