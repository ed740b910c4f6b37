// A line may be of a failure that was misread, or of other code under the same model's name.
import type { Calculator } from '../../background/calculator';
import { JobSizer } from '../../background/job-sizer';
import type { Observation } from '../../contract/estimate';
import type { Job } from '../../contract/job';
import type { GpuSample } from '../../contract/sample';

/** Over the top of the range. Larger inputs or an extra head can double a job, and such a run is still believed. */
const WILDEST_FACTOR = 3;

/** Whether a run took far more than the estimate, calibrated on `measured`, allows. Its `gpu` is a sample. */
export async function isWild(
  job: Job,
  run: Observation,
  measured: readonly Observation[],
  calculator: Calculator,
): Promise<boolean> {
  const gpu = run.gpu as GpuSample;
  const tookBytes =
    run.outcome === 'oom' ? gpu.freeBytes! : (run.deviceBytes ?? run.reservedBytes ?? run.allocatedBytes);
  if (tookBytes === undefined) return false;
  const { range } = await new JobSizer({ ...job, ...run.job }, measured, calculator).unconstrained(gpu);
  return tookBytes > WILDEST_FACTOR * range.highBytes;
}

/** For a job that its history would refuse. Null if that holds nothing wild. */
export async function withoutWild(
  job: Job,
  remembered: readonly Observation[],
  calculator: Calculator,
): Promise<Observation[] | null> {
  const plausible: Observation[] = [];
  for (const run of remembered) if (!(await isWild(job, run, [], calculator))) plausible.push(run);
  return plausible.length < remembered.length ? plausible : null;
}
