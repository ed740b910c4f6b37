import type { Remedy } from '../../contract/remedy';
import { formatBytes } from '../../contract/units';
import type { Flags } from '../../trainers/profile';
import type { Prediction } from '../prediction';
import type { Change } from './changes';

/** The long-standing name: some versions ignore the option under the newer one. */
export const EXPANDABLE_SEGMENTS = { PYTORCH_CUDA_ALLOC_CONF: 'expandable_segments:True' };

export function remedyOf({ id, text, job }: Change, prediction: Prediction): Remedy {
  const { profile, settings, job: whole } = prediction.simulation.setup;
  const total = job.batchSize && profile.countsBatchOverGpus ? { batchSize: job.batchSize * settings.gpus } : {};
  const each = Object.entries({ ...job, ...total }).map(
    ([option, value]) => profile.flags[option as keyof Flags]?.(value as never, whole) ?? [],
  );
  // Sharding and offload may share their arguments.
  const args = [...new Map(each.map((words) => [words.join(), words])).values()].flat();
  const lines = profile.configLines?.(args, job) ?? [];
  const { text: order, deviceBytes } = sentence(text, prediction);
  return {
    id,
    text: lines.length > 0 ? `${order} In the config: ${lines.join(', ')}.` : order,
    deviceBytes,
    change: job,
    ...(args.length > 0 && { args }),
    ...(job.expandableSegments && { env: { ...EXPANDABLE_SEGMENTS } }),
  };
}

export function sentence(order: string, prediction: Prediction): { text: string; deviceBytes: number } {
  const { deviceBytes } = prediction.estimate();
  return { text: `${order[0]!.toUpperCase()}${order.slice(1)}: about ${formatBytes(deviceBytes)}.`, deviceBytes };
}
