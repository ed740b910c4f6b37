// DeepSpeed's JSON file. "auto" leaves a value to the Hugging Face Trainer.
import { defined } from '../../contract/defined';
import type { Job, Offload, ZeroOptions } from '../../contract/job';
import { isRecord, parseJson } from '../../contract/schemas';
import { keysOn, type ByModel, type Draft, type Link } from './draft';
import type { Keys } from './keys';

const STAGES = [undefined, 'zero1', 'zero2', 'zero3'] as const;
/** What the Trainer puts for "auto", as a share of the square of the hidden size. */
const BUCKETS = [
  ['reduceBucketSize', 'zero_optimization.reduce_bucket_size', 1],
  ['prefetchBucketSize', 'zero_optimization.stage3_prefetch_bucket_size', 0.9],
] as const;

/** A key whose value is a file's path, or the file's content. */
export function linkIn(keys: Keys, key: string, read: Link['read']): Link | undefined {
  const given = keys.raw(key);
  const content = typeof given === 'string' && given.startsWith('{') ? parseJson(given) : given;
  if (!keys.isOn(key)) return undefined;
  return { key, target: isRecord(content) ? content : keys.text(key)!, read };
}

export function isDeepSpeed(keys: Keys): boolean {
  return keys.has('zero_optimization', 'train_micro_batch_size_per_gpu', 'bf16.enabled', 'fp16.enabled');
}

export function readDeepSpeed(keys: Keys): Draft {
  const isAuto = (key: string): boolean => keys.raw(key) === 'auto';
  const count = (key: string): number | undefined => (isAuto(key) ? undefined : keys.count(key));
  const isEnabled = (key: string): boolean => !isAuto(key) && keys.isOn(key);
  const zero = keys.section('zero_optimization');
  const stage = stageOf(zero, 'stage', {
    optimizer: zero.word('offload_optimizer.device') ?? (zero.isOn('cpu_offload') ? 'cpu' : undefined),
    parameters: zero.word('offload_param.device'),
  });
  const sizes: ZeroOptions = Object.fromEntries(BUCKETS.map(([option, key]) => [option, count(key)]));
  const options = defined({
    ...sizes,
    overlapComm: zero.raw('overlap_comm') === 'auto' ? undefined : zero.flag('overlap_comm'),
  });
  const automatic = BUCKETS.filter(([, key]) => stage.job.sharding && isAuto(key));
  const byWidth: ByModel = {
    key: 'DeepSpeed\'s "auto" bucket sizes',
    job({ hiddenSize }, job) {
      if (hiddenSize === null) return null;
      const chosen = automatic.map(([option, , share]) => [option, Math.floor(share * hiddenSize ** 2)]);
      return { zero: { ...job.zero, ...(Object.fromEntries(chosen) as ZeroOptions) } };
    },
  };
  const half = isEnabled('bf16.enabled') || isEnabled('bfloat16.enabled') ? 'bf16' : undefined;
  const optimizer = keys.word('optimizer.type');
  return {
    ...stage,
    job: {
      ...stage.job,
      batchSize: count('train_micro_batch_size_per_gpu'),
      gradientAccumulation: count('gradient_accumulation_steps'),
      zero: stage.job.sharding && Object.keys(options).length > 0 ? options : undefined,
    },
    mixed: half ?? (isEnabled('fp16.enabled') ? 'fp16' : undefined),
    byModel: automatic.length > 0 ? [byWidth] : [],
    unmodelled: [
      ...stage.unmodelled!,
      optimizer !== undefined && !/^adamw?$/.test(optimizer) && `DeepSpeed's optimizer ${optimizer}`,
      ...keysOn(zero, 'zero_quantized_weights', 'zero_quantized_gradients'),
      ...['zero_hpz_partition_size', 'mics_shard_size'].filter((key) => Number(zero.raw(key)) > 1),
      ...keysOn(keys, 'tensor_parallel', 'compile', 'activation_checkpointing.cpu_checkpointing'),
    ],
  };
}

export function stageOf(keys: Keys, key: string, devices: Partial<Record<Offload, string | undefined>>): Draft {
  const stage = keys.count(key) ?? 0;
  if (stage >= STAGES.length) throw keys.refuse(`${key} must be from 0 to 3; got ${stage}`);
  // Parameters can leave the GPU at stage 3 only, and the setting is ignored below it.
  const parts = (['optimizer', 'parameters'] as const).slice(0, stage === 3 ? 2 : Math.min(stage, 1));
  const offload: Job['offload'] = parts.filter((part) => devices[part] !== undefined);
  return {
    job: { sharding: STAGES[stage], offload },
    // With no ZeRO, each GPU still has an fp32 copy of what it trains.
    widensTrained: stage === 0 || undefined,
    unmodelled: [offload.some((part) => devices[part] === 'nvme') && 'offload to NVMe, taken as host RAM'],
  };
}
