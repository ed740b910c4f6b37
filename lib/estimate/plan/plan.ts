import type { EstimateOptions, Gpu, Plan } from '../../contract/estimate';
import type { Job } from '../../contract/job';
import { wrongType } from '../../contract/misuse';
import { Estimator } from '../estimator';
import { LARGEST_BATCH } from '../job-check';
import { remediesFor } from './remedies';
import { largestFitting } from './search';

/** The largest batch that fits, and what to change if the job does not. */
export function plan(job: Job, options: EstimateOptions & { gpu: Gpu }): Plan {
  const estimator = new Estimator(job, options ?? {}, 'plan');
  if (estimator.target.availableBytes === null) {
    throw wrongType('gpu', 'a name, or a GpuSample or { totalBytes } with a known size', options?.gpu);
  }
  const only = estimator.setup.model.recorded?.holdsForAnyBatch === false ? job.batchSize : null;
  const largest = largestFitting((batchSize) => estimator.predict({ batchSize }), only ?? 1, only ?? LARGEST_BATCH);
  const maxBatchSize = largest?.value ?? 0;
  const current = estimator.predict();
  if (current.fits()) return { maxBatchSize: Math.max(maxBatchSize, job.batchSize), remedies: [] };
  return { maxBatchSize, remedies: remediesFor(estimator, current, maxBatchSize) };
}
