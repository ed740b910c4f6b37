// The Hugging Face Trainer's arguments, which the trainers that are built on it share.
import type { Job, Offload, Optimizer, Sharding } from '../../contract/job';
import type { Reading } from './arguments';
import { linkIn, readDeepSpeed } from './deepspeed';
import { keysOn, type Draft, type Half, type Link } from './draft';
import { readFsdp } from './fsdp';
import type { Keys } from './keys';
import { longFlags } from './long-flags';

export const USUAL_BATCH = 8;
export const LIGER_LAYERS = "Liger's kernels in the layers";

const OPTIMIZERS: readonly [RegExp, Optimizer][] = [
  [/^paged_adamw_8bit$/, 'paged-adamw-8bit'],
  [/^paged_adamw(?:_32bit)?$/, 'paged-adamw'],
  [/^(?:ao_)?adamw_(?:bnb_|torch_)?(?:8bit|fp8)$/, 'adamw-8bit'],
  [/^(?:adamw(?:_hf|_torch|_torch_fused|_apex_fused)?|(?:stable|schedule_free|optimi|adopt)_adamw)$/, 'adamw'],
  [/^adafactor$/, 'adafactor'],
  [/^rmsprop(?:_bnb|_bnb_32bit)?$/, 'rmsprop'],
  [/^sgd$/, 'sgd'],
];
const OPTIMIZER_NAMES: Partial<Record<Optimizer, string>> = {
  adamw: 'adamw_torch',
  'adamw-8bit': 'adamw_bnb_8bit',
  'paged-adamw': 'paged_adamw_32bit',
  'paged-adamw-8bit': 'paged_adamw_8bit',
};
const WEIGHTS: readonly [RegExp, Draft['weights']][] = [
  [/^(?:torch\.)?(?:bfloat16|bf16)$/, 'bf16'],
  [/^(?:torch\.)?(?:float16|fp16|half)$/, 'fp16'],
  [/^(?:torch\.)?(?:float32|fp32|float)$/, 'fp32'],
  [/^auto$/, 'stored'],
];
const COMMAND_NAMES = new Map([
  ['per_device_train_batch_size', 'batch'],
  ['per_gpu_train_batch_size', 'batch'],
  ['dataloader_num_workers', 'workers'],
  ['gradient_accumulation_steps', 'accumulation'],
]);

export function readTrainingArguments(keys: Keys): Required<Pick<Draft, 'links' | 'unmodelled'>> & Draft {
  const batchSize = keys.count('per_device_train_batch_size', 'per_gpu_train_batch_size');
  const { optimizer, unknown } = optimizerIn(keys, 'optim');
  return {
    job: {
      model: keys.text('model_name_or_path', 'model_name', 'model_id', 'model'),
      batchSize,
      gradientAccumulation: keys.count('gradient_accumulation_steps'),
      optimizer,
      attention: attentionIn(keys),
      checkpointing: keys.flag('gradient_checkpointing'),
      loss: keys.flag('use_liger_kernel', 'use_liger') ? 'fused' : undefined,
      workers: keys.count('dataloader_num_workers'),
      pinMemory: keys.flag('dataloader_pin_memory'),
    },
    defaults: { batchSize: USUAL_BATCH },
    mixed: mixedIn(keys),
    revision: keys.text('model_revision'),
    links: [linkIn(keys, 'deepspeed', readDeepSpeed), ...fsdpLinks(keys)],
    unmodelled: [unknown, largerEvaluation(keys, batchSize ?? USUAL_BATCH), ...keysOn(keys, 'parallelism_config')],
  };
}

function mixedIn(keys: Keys): Half | undefined {
  return keys.flag('bf16') ? 'bf16' : keys.flag('fp16') ? 'fp16' : undefined;
}

/** Its settings are in `fsdp_config`, and the first link stands should that file be missing. */
function fsdpLinks(keys: Keys): Link[] {
  if (!keys.isOn('fsdp')) return [];
  const read = (config: Keys): Draft => readFsdp(config.without('fsdp_'), undefined, keys.list('fsdp'));
  const configured = linkIn(keys, 'fsdp_config', read);
  const bare: Link = { key: 'fsdp', target: {}, read };
  return configured ? [configured, bare] : [bare];
}

/** Its batch has a default of its own, which a lowered training batch leaves alone. */
function largerEvaluation(keys: Keys, batchSize: number): string | false {
  const strategy = keys.word('eval_strategy', 'evaluation_strategy') ?? 'no';
  const evaluated = keys.count('per_device_eval_batch_size') ?? USUAL_BATCH;
  const isOn = !['no', 'false'].includes(strategy) || keys.isOn('do_eval');
  return isOn && evaluated > batchSize && `evaluation at batch size ${evaluated}`;
}

export function optimizerIn(keys: Keys, key: string): { optimizer: Optimizer | undefined; unknown: string | false } {
  const name = keys.word(key);
  const optimizer = OPTIMIZERS.find(([pattern]) => pattern.test(name ?? ''))?.[1];
  return { optimizer, unknown: name !== undefined && !optimizer && `${key} ${name}, taken as AdamW` };
}

export function optimizerName(optimizer: Optimizer): string {
  return OPTIMIZER_NAMES[optimizer] ?? optimizer;
}

/** Any kernel but the eager one does without the matrix of scores. */
export function attentionIn(keys: Keys): Job['attention'] {
  const name = keys.word('attn_implementation');
  if (name === undefined) return keys.isOn('use_flash_attn', 'use_flash_attention_2') ? 'flash' : undefined;
  return name === 'eager' || name === 'sdpa' ? name : 'flash';
}

export function attentionName(attention: NonNullable<Job['attention']>): string {
  return attention === 'flash' ? 'flash_attention_2' : attention;
}

export function weightsIn(keys: Keys, ...names: string[]): Draft['weights'] {
  const name = keys.word(...names);
  const weights = WEIGHTS.find(([pattern]) => pattern.test(name ?? ''))?.[1];
  if (name !== undefined && !weights)
    throw keys.refuse(`${names[0]} must be bfloat16, float16 or float32; got ${name}`);
  return weights;
}

/** The value of `--deepspeed`, which may be a file's content, or of `--fsdp`. */
export function shardingArguments(sharding: Sharding, offload: readonly Offload[] = []): [string, string] {
  const leaves = (part: Offload) => (offload.includes(part) ? { device: 'cpu' } : undefined);
  if (sharding === 'fsdp') return ['fsdp', `full_shard auto_wrap${leaves('parameters') ? ' offload' : ''}`];
  const zero = {
    stage: Number(sharding.at(-1)),
    offload_optimizer: leaves('optimizer'),
    offload_param: leaves('parameters'),
  };
  const automatic = { train_micro_batch_size_per_gpu: 'auto', gradient_accumulation_steps: 'auto' };
  const halves = { bf16: { enabled: 'auto' }, fp16: { enabled: 'auto' } };
  return ['deepspeed', JSON.stringify({ zero_optimization: zero, ...automatic, ...halves })];
}

/** `isTrainer`: the program is sure to take every argument of the Trainer, and not only those that are written. */
export function trainerReading(words: readonly string[], isTrainer: boolean): Reading {
  const flags = longFlags(words);
  const given = flags.map((flag) => ({ ...flag, name: COMMAND_NAMES.get(flag.name) ?? flag.name }));
  const hasFile = flags.some(({ name }) => name === 'config' || name === 'deepspeed');
  return {
    // A script's own --batch or --device means what the script makes of it.
    given: given.filter((_, i) => !['batch', 'workers', 'accumulation', 'device'].includes(flags[i]!.name)),
    defaults: isTrainer && !hasFile ? { batch: `${USUAL_BATCH}`, accumulation: '1' } : {},
    ignoresArguments: false,
    isAdvisory: true,
  };
}
