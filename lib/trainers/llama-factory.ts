// LLaMA-Factory, which runs the Hugging Face Trainer.
import type { Job, Offload, Sharding } from '../contract/job';
import type { Profile } from './profile';
import { inCode } from './pytorch';
import { keysOn, unreadWeightyKeys, type ByModel, type Draft, type Invocation } from './shared/draft';
import { trainOnly } from './shared/frozen';
import type { Keys } from './shared/keys';
import { afterProgram, assignments, flagValues, SETTINGS_FILE } from './shared/long-flags';
import { ALL_LINEAR, fourBit, loraOf, savedAdapter } from './shared/peft';
import { LIGER_LAYERS, optimizerName, readTrainingArguments, shardingArguments } from './shared/training-arguments';
import { TRAINER_HABITS } from './transformers';

const ATTENTION_NAMES = { eager: 'disabled', sdpa: 'sdpa', flash: 'fa2' };
const UNMODELLED = [
  ...['use_galore', 'use_apollo', 'use_badam', 'use_adam_mini', 'use_muon', 'use_llama_pro', 'mixture_of_depths'],
  ...['shift_attn', 'use_kt', 'use_mca', 'use_megatron_bridge', 'use_hyper_parallel', 'use_asft_loss'],
];

export const llamaFactory: Profile = {
  ...TRAINER_HABITS,
  textDefaults: { autocast: true, checkpointing: true, sequenceLength: 2048 },
  flags: {
    model: inCode,
    batchSize: (size) => [`per_device_train_batch_size=${size}`],
    gradientAccumulation: (steps) => [`gradient_accumulation_steps=${steps}`],
    sequenceLength: (tokens) => [`cutoff_len=${tokens}`],
    precision: (precision) => [precision === 'bf16' ? 'pure_bf16=true' : `${precision.slice(-4)}=true`],
    checkpointing: (isOn) => [`disable_gradient_checkpointing=${!isOn}`],
    optimizer: (optimizer) => [`optim=${optimizerName(optimizer)}`],
    attention: (attention) => [`flash_attn=${ATTENTION_NAMES[attention]}`],
    workers: (count) => [`dataloader_num_workers=${count}`],
    pinMemory: (isOn) => [`dataloader_pin_memory=${isOn}`],
    // Left alone, it adapts every linear layer, which is more than PEFT does.
    lora: ({ rank, targets }, job) => {
      const names = (targets ?? job?.lora?.targets)?.join().replace(ALL_LINEAR, 'all');
      return ['finetuning_type=lora', `lora_rank=${rank}`, ...(names ? [`lora_target=${names}`] : [])];
    },
    quantization: (kind) => [
      `quantization_bit=${kind === 'int8' ? 8 : 4}`,
      ...(kind === 'nf4' || kind === 'fp4' ? [`quantization_type=${kind}`, 'double_quantization=false'] : []),
    ],
    loss: (loss) => (loss === 'fused' ? ['enable_liger_kernel=true'] : []),
    sharding: (sharding, job) => shardingFlags(sharding, job?.offload),
    offload: (parts, job) => [
      ...(parts.includes('activations') ? ['use_unsloth_gc=true'] : []),
      ...(job?.sharding && parts.some((part) => part !== 'activations') ? shardingFlags(job.sharding, parts) : []),
    ],
  },
  configLines: (args) => args.map((argument) => argument.replace('=', ': ')),
  launch: { claims, invocation, read },
};

/** The files are in its repository, which has none for stage 1. */
function shardingFlags(sharding: Sharding, offload: readonly Offload[] = []): string[] {
  if (sharding === 'fsdp' || sharding === 'zero1') return [shardingArguments(sharding, offload).join('=')];
  const variant = offload.includes('optimizer') ? '_offload' : '';
  return [`deepspeed=examples/deepspeed/ds_z${sharding.at(-1)}${variant}_config.json`];
}

function claims(keys: Keys): boolean {
  return keys.has('model_name_or_path') && keys.has('finetuning_type', 'cutoff_len', 'stage', 'template');
}

function invocation(words: readonly string[]): Invocation | null {
  const at = afterProgram(words, /^(?:llamafactory-cli|llamafactory\.cli|lmf)$/, /^train$/);
  if (at < 0) return null;
  if (SETTINGS_FILE.test(words[at] ?? '')) return { file: words[at], overrides: assignments(words.slice(at + 1)) };
  return { overrides: flagValues(words, at) };
}

function read(keys: Keys): Draft {
  if (!keys.flag('do_train') && keys.isOn('export_dir', 'infer_backend', 'do_predict'))
    throw keys.refuse('it has no do_train, and only training is estimated');
  const base = readTrainingArguments(keys);
  const [stage, type] = [keys.word('stage') ?? 'sft', keys.word('finetuning_type') ?? 'lora'];
  const hasAdapters = type !== 'full' && type !== 'freeze';
  const targets = keys.list('lora_target') ?? ['all'];
  const lora = loraOf({
    rank: keys.count('lora_rank') ?? 8,
    targets: targets.includes('all') ? [ALL_LINEAR] : targets,
    dropout: keys.number('lora_dropout') ?? 0,
    alsoTrain: keys.list('additional_target'),
  });
  const isPure = keys.flag('pure_bf16');
  const checkpointing = !keys.flag('disable_gradient_checkpointing') || base.job.checkpointing === true;
  const isFused = keys.flag('enable_liger_kernel') && ['pt', 'sft'].includes(stage);
  const { quantization, foreign } = quantizationOf(keys);
  const resumed = keys.flag('create_new_adapter') ? undefined : keys.text('adapter_name_or_path')?.split(',').at(-1);
  return {
    ...base,
    job: {
      ...base.job,
      sequenceLength: keys.count('cutoff_len'),
      attention: attentionOf(keys.word('flash_attn')),
      checkpointing,
      loss: isFused ? 'fused' : base.job.loss,
      quantization,
      lora: hasAdapters ? lora : undefined,
      offload: keys.flag('use_unsloth_gc') ? ['activations'] : [],
    },
    weights: isPure ? 'bf16' : 'stored',
    widensTrained: !isPure && type === 'full' && !keys.isOn('deepspeed') ? true : undefined,
    links: [...base.links, hasAdapters ? savedAdapter('adapter_name_or_path', resumed?.trim()) : undefined],
    byModel: [trainedLayers(keys, type === 'freeze')],
    unmodelled: [
      !['pt', 'sft'].includes(stage) && `what ${stage} adds to supervised training`,
      hasAdapters && type !== 'lora' && `finetuning_type ${type}, taken as LoRA`,
      type === 'freeze' && !isPure && 'the widening of the trained layers to fp32',
      foreign,
      ...base.unmodelled,
      isFused && !checkpointing && LIGER_LAYERS,
      ...keysOn(keys, ...UNMODELLED),
      ...unreadWeightyKeys(keys),
    ],
  };
}

function attentionOf(name = 'auto'): Job['attention'] {
  if (name === 'auto') return undefined;
  return name === 'sdpa' ? name : ['disabled', 'off', 'false'].includes(name) ? 'eager' : 'flash';
}

function quantizationOf(keys: Keys): { quantization: Job['quantization']; foreign: string | false } {
  const [bits, method] = [keys.count('quantization_bit'), keys.word('quantization_method') ?? 'bnb'];
  const fourBits = fourBit(keys.word('quantization_type') ?? 'nf4', keys.flag('double_quantization') ?? true);
  if (!bits) return { quantization: undefined, foreign: false };
  const isOwn = ['bnb', 'bitsandbytes'].includes(method);
  return {
    quantization: bits > 4 ? 'int8' : fourBits,
    foreign: !isOwn && `${bits}-bit ${method}, taken as bitsandbytes`,
  };
}

/** So many layers from the end, or from the start if the number is negative. */
function trainedLayers(keys: Keys, isFreezing: boolean): ByModel | undefined {
  const count = keys.number('freeze_trainable_layers') ?? 2;
  const [parts, extra] = [keys.list('freeze_trainable_modules') ?? ['all'], keys.list('freeze_extra_modules') ?? []];
  if (!isFreezing) return undefined;
  const layerOf = (path: string): number => Number(/\.(\d+)\./.exec(path)?.[1] ?? -1);
  return {
    key: 'freeze_trainable_layers',
    job(outline) {
      const layers = outline.modules.reduce((most, path) => Math.max(most, layerOf(path) + 1), 0);
      const isChosen = (layer: number): boolean => layer >= 0 && (count > 0 ? layer >= layers - count : layer < -count);
      const has = (path: string, names: string[]): boolean => names.some((name) => path.includes(name));
      return trainOnly(
        outline,
        (path) => has(path, extra) || (isChosen(layerOf(path)) && (parts.includes('all') || has(path, parts))),
      );
    },
  };
}
