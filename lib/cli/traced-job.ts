// `estimate` traces a config that is not built in.
import { WatchGpuError } from '../contract/error';
import type { Job } from '../contract/job';
import { isRecord } from '../contract/schemas';
import { isBuiltIn } from '../estimate/models/transformers';
import { showingProgress } from './trace-progress';

/** Any other job is returned as it is. */
export async function withTrace(job: Job, name: string, python: string | undefined): Promise<Job> {
  const config = typeof job.model === 'object' && 'config' in job.model ? job.model.config : null;
  if (!isRecord(config) || isBuiltIn(config) || !('model_type' in config || '_class_name' in config)) return job;
  const { traceConfig } = await import('../trace');
  try {
    const trace = await showingProgress(name, (hooks) => traceConfig(config, { job, python, ...hooks }));
    return { ...job, model: { trace } };
  } catch (cause) {
    if (!(cause instanceof WatchGpuError) || cause.code !== 'trace-failed') throw cause;
    const why = `The model_type ${String(config['model_type'])} is not built in, so it takes a Python with torch and transformers.`;
    throw new WatchGpuError('trace-failed', `${why} ${cause.message}`, { cause });
  }
}
