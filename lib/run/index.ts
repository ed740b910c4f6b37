export type { Attempt, AttemptStart, JobChange, JobEvent, JobResult, JobWarning } from '../contract/run';
export type { ResumeOptions, RunOptions } from './options';
export { runJob } from './run-job';
