// The work that is too slow for a host's event loop. Arguments and results are plain data.
import type { DiagnoseOptions, Diagnosis } from '../contract/diagnosis';
import type { Estimate, EstimateOptions, Gpu, Plan } from '../contract/estimate';
import type { Job } from '../contract/job';
import { conclude } from '../diagnose/diagnose';
import { postMortem } from '../diagnose/post-mortem';
import { estimate } from '../estimate/estimate';
import { Estimator } from '../estimate/estimator';
import { plan } from '../estimate/plan/plan';
import type { SimulationCache } from '../estimate/simulation-cache';
import type { Piece } from '../formats/failures/sieve';

/** Each is wrapped, so that its code is loaded only when it is asked for. */
const TASKS = {
  estimate: (job: Job, options: EstimateOptions): Estimate => estimate(job, options),
  need: (job: Job, options: EstimateOptions): number => new Estimator(job, options, 'estimate').predict().needBytes(),
  plan: (job: Job, options: EstimateOptions & { gpu: Gpu }): Plan => plan(job, options),
  diagnose: (log: readonly Piece[], options: DiagnoseOptions): Diagnosis => conclude(log, options),
  postMortem: (...args: Parameters<typeof postMortem>) => postMortem(...args),
};

export type TaskName = keyof typeof TASKS;
export type Arguments<Name extends TaskName> = Parameters<(typeof TASKS)[Name]>;
export type Result<Name extends TaskName> = ReturnType<(typeof TASKS)[Name]>;

export function perform<Name extends TaskName>(
  cache: SimulationCache,
  name: Name,
  args: Arguments<Name>,
): Result<Name> {
  const task = TASKS[name] as (...args: unknown[]) => Result<Name>;
  return cache.during(() => task(...args));
}
