// The settings of `accelerate launch`: its file, and its flags, which override that.
import { linkIn, readDeepSpeed, stageOf } from '../trainers/shared/deepspeed';
import { keysOn, type Draft } from '../trainers/shared/draft';
import { readFsdp } from '../trainers/shared/fsdp';
import { Keys, type Values } from '../trainers/shared/keys';

const PLAIN = ['no', 'multi_gpu'];

export function isAccelerate(keys: Keys): boolean {
  return keys.has('distributed_type', 'compute_environment');
}

/** Its flags have the names of the keys in the file's sections. */
export function asAccelerateFile(flags: Values): Values {
  const type = ['deepspeed', 'fsdp', 'megatron_lm'].find((name) => flags[`use_${name}`] !== undefined);
  const distributed = type ?? (flags.multi_gpu === undefined ? undefined : 'multi_gpu');
  return { ...flags, distributed_type: distributed, deepspeed_config: flags, fsdp_config: fsdpFlags(flags) };
}

function fsdpFlags(flags: Values): Values {
  return Object.fromEntries(Object.entries(flags).filter(([name]) => name.startsWith('fsdp_')));
}

/** The files that TRL ships, which its `--accelerate_config` takes by name. */
export function shippedConfig(name: string): Values | undefined {
  const [, kind, number] = /^(?:(zero)([123])|multi_gpu|single_gpu)$/.exec(name) ?? /^(fsdp)([12])$/.exec(name) ?? [];
  if (!kind && !/^(?:multi|single)_gpu$/.test(name)) return undefined;
  return {
    distributed_type: kind === 'zero' ? 'deepspeed' : (kind ?? 'multi_gpu'),
    num_processes: name === 'single_gpu' ? 1 : 8,
    mixed_precision: 'bf16',
    deepspeed_config: { zero_stage: number },
    fsdp_config: { fsdp_version: number },
  };
}

export function readAccelerate(keys: Keys): Draft {
  const type = keys.word('distributed_type') ?? 'no';
  const mixed = keys.word('mixed_precision');
  const own =
    type === 'deepspeed'
      ? deepSpeedIn(keys.section('deepspeed_config'))
      : type === 'fsdp'
        ? readFsdp(keys.section('fsdp_config', 'fsdp_'), 1)
        : { job: {}, unmodelled: [!PLAIN.includes(type) && `distributed_type ${type.toUpperCase()}`] };
  const parallelism = keys.section('parallelism_config', 'parallelism_config_');
  const dimensions = ['tp_size', 'cp_size', 'sp_size', 'dp_replicate_size'];
  const sizeOf = (name: string): number => parallelism.count(name) ?? keys.count(`parallelism_config_${name}`) ?? 1;
  const compiler = keys.word('dynamo_backend', 'dynamo_config.dynamo_backend') ?? 'no';
  return {
    ...own,
    job: { ...own.job, gpus: keys.raw('num_processes') === -1 ? undefined : keys.count('num_processes') },
    mixed: mixed === 'bf16' || mixed === 'fp16' ? mixed : undefined,
    unmodelled: [
      ...(own.unmodelled ?? []),
      mixed === 'fp8' && 'fp8',
      compiler !== 'no' && 'torch.compile',
      ...dimensions.filter((name) => sizeOf(name) > 1),
      ...keysOn(keys, 'use_cpu', 'cpu'),
    ],
  };
}

function deepSpeedIn(config: Keys): Draft {
  const file = linkIn(config, 'deepspeed_config_file', readDeepSpeed);
  if (file) return { job: {}, links: [file] };
  // Stage 2 unless told.
  const staged = new Keys(config.source, { zero_stage: config.raw('zero_stage') ?? 2 });
  const draft = stageOf(staged, 'zero_stage', {
    optimizer: config.word('offload_optimizer_device'),
    parameters: config.word('offload_param_device'),
  });
  const isAuto = config.raw('gradient_accumulation_steps') === 'auto';
  const gradientAccumulation = isAuto ? undefined : config.count('gradient_accumulation_steps');
  return { ...draft, job: { ...draft.job, gradientAccumulation } };
}
