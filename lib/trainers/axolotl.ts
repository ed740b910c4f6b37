// Axolotl, which runs the Hugging Face Trainer.
import type { Job, Offload, Sharding } from '../contract/job';
import type { Profile } from './profile';
import { inCode } from './pytorch';
import { linkIn, readDeepSpeed } from './shared/deepspeed';
import { keysOn, unreadWeightyKeys, type ByModel, type Draft, type Invocation, type Link } from './shared/draft';
import { trainOnly } from './shared/frozen';
import { readFsdp } from './shared/fsdp';
import type { Keys } from './shared/keys';
import { afterProgram, flagValues, SETTINGS_FILE } from './shared/long-flags';
import { ALL_LINEAR, fourBit, loraOf, patternOf, savedAdapter, targetsIn } from './shared/peft';
import { attentionIn, attentionName, optimizerIn, optimizerName } from './shared/training-arguments';
import { TRAINER_HABITS } from './transformers';

const UNMODELLED = [
  ...['tiled_mlp', 'lisa_n_layers', 'relora', 'use_onebitllms', 'diffusion', 'kd_trainer', 'process_reward_model'],
  ...['peft_layers_to_transform', 'peft_layer_replication', 'peft.loftq_config', 'deepcompile'],
];
/** With checkpointing, they save no more than a part of one layer's activations. */
const LAYER_KERNELS = [
  ...['liger_glu_activation', 'liger_swiglu', 'liger_rms_norm'],
  ...['lora_mlp_kernel', 'lora_qkv_kernel', 'lora_o_kernel', 'lora_embedding_kernel'],
];
const LIGER_LINES = ['plugins: [axolotl.integrations.liger.LigerPlugin]', 'liger_fused_linear_cross_entropy: true'];

export const axolotl: Profile = {
  ...TRAINER_HABITS,
  defaults: { ...TRAINER_HABITS.defaults, workers: 1 },
  textDefaults: { precision: 'bf16', autocast: true, sequenceLength: 512 },
  lossChunks: 8,
  // `axolotl train` takes a key with dashes only, and hands any other spelling to the launcher.
  flags: {
    model: inCode,
    batchSize: (size) => [`--micro-batch-size=${size}`],
    gradientAccumulation: (steps) => [`--gradient-accumulation-steps=${steps}`],
    sequenceLength: (tokens) => [`--sequence-len=${tokens}`],
    precision: (precision) => (precision.endsWith('fp16') ? ['--fp16'] : [`--bf16=${precision !== 'fp32'}`]),
    checkpointing: (isOn) => [`--gradient-checkpointing=${isOn}`],
    optimizer: (optimizer) => [`--optimizer=${optimizerName(optimizer)}`],
    attention: (attention) => [`--attn-implementation=${attentionName(attention)}`],
    workers: (count) => [`--dataloader-num-workers=${count}`],
    pinMemory: (isOn) => [isOn ? '--dataloader-pin-memory' : '--no-dataloader-pin-memory'],
    lora: ({ rank, targets }, job) => [
      ...(job?.quantization ? [] : ['--adapter=lora']),
      ...[`--lora-r=${rank}`, `--lora-alpha=${2 * rank}`],
      targetsFlag(targets ?? job?.lora?.targets),
    ],
    quantization: (kind) =>
      kind === 'int8' ? ['--adapter=lora', '--load-in-8bit'] : ['--adapter=qlora', '--load-in-4bit'],
    // Liger's loss needs its plugin, and only the file can list plugins.
    loss: (loss) => (loss === 'chunked' ? ['--chunked-cross-entropy'] : []),
    sharding: (sharding, job) => shardingFlags(sharding, job?.offload),
    offload: (parts, job) => [
      ...(parts.includes('activations') ? ['--activation-offloading=true'] : []),
      ...(job?.sharding && parts.some((part) => part !== 'activations') ? shardingFlags(job.sharding, parts) : []),
    ],
  },
  configLines: (args, { loss }) => [...args.map(configLine), ...(loss === 'fused' ? LIGER_LINES : [])],
  launch: { claims: (keys) => keys.has('base_model'), invocation, read },
};

function configLine(argument: string): string {
  const [, not, key = '', value = `${!not}`] = /^--(no-)?([^=]*)(?:=(.*))?$/.exec(argument) ?? [];
  return `${key.replaceAll('-', '_')}: ${value}`;
}

/** Only a file can give a list, so the names become a pattern. */
function targetsFlag(targets: readonly string[] = [ALL_LINEAR]): string {
  return targets.includes(ALL_LINEAR) ? '--lora-target-linear' : `--lora-target-modules=.*[.](${targets.join('|')})`;
}

/** The files are those of `axolotl fetch deepspeed_configs`, whose stage 2 always offloads the optimizer, and stage 1 never. */
function shardingFlags(sharding: Sharding, offload: readonly Offload[] = []): string[] {
  const hasLeft = offload.includes('parameters');
  if (sharding === 'fsdp') {
    const wrapping = '--fsdp-config.auto-wrap-policy=TRANSFORMER_BASED_WRAP';
    return ['--fsdp-version=2', wrapping, ...(hasLeft ? ['--fsdp-config.offload-params'] : [])];
  }
  if (sharding === 'zero1' && offload.includes('optimizer')) return [];
  const variant = offload.includes('optimizer') ? '_cpuoffload_all' : hasLeft ? '_cpuoffload_params' : '';
  return [`--deepspeed=deepspeed_configs/${sharding === 'zero3' ? `zero3_bf16${variant}` : sharding}.json`];
}

function invocation(words: readonly string[]): Invocation | null {
  const at = Math.max(afterProgram(words, /^axolotl$/, /^train$/), words.indexOf('axolotl.cli.train') + 1 || -1);
  if (at < 0) return null;
  const isFile = (word: string, i: number): boolean =>
    i >= at &&
    SETTINGS_FILE.test(word) &&
    !word.startsWith('-') &&
    !/^--(?:deepspeed|config.file)$/.test(words[i - 1]!);
  return { file: words.find(isFile), overrides: flagValues(words, at) };
}

function read(keys: Keys): Draft {
  const adapter = keys.word('adapter');
  const [batchSize, total] = [keys.count('micro_batch_size') ?? 1, keys.count('batch_size')];
  const { optimizer, unknown } = optimizerIn(keys, 'optimizer');
  const { targets, byModel } = targetsIn(keys, 'lora_target_modules');
  const isAllLinear = keys.flag('lora_target_linear');
  const lora = loraOf({
    rank: keys.count('lora_r') ?? 8,
    targets: isAllLinear ? [ALL_LINEAR] : targets,
    dropout: keys.number('lora_dropout'),
    alsoTrain: keys.list('lora_modules_to_save'),
  });
  const checkpointing = keys.isOn('gradient_checkpointing');
  const isParked =
    keys.isOn('activation_offloading') || /^(?:offload|unsloth)/.test(keys.word('gradient_checkpointing') ?? '');
  const isClassifier = keys.isOn('reward_model') || /SequenceClassification/.test(keys.text('model_type') ?? '');
  const kernels = keysOn(keys, ...LAYER_KERNELS);
  const evaluated = keys.isOn('val_set_size', 'test_datasets') ? (keys.count('eval_batch_size') ?? 0) : 0;
  return {
    job: {
      model: keys.text('base_model'),
      batchSize,
      gradientAccumulation: keys.count('gradient_accumulation_steps') ?? (total && Math.floor(total / batchSize)),
      sequenceLength: keys.count('sequence_len'),
      head: isClassifier ? 'sequence-classification' : undefined,
      classes: isClassifier ? keys.count('num_labels') : undefined,
      optimizer,
      attention: attentionOf(keys),
      checkpointing,
      loss: lossOf(keys),
      quantization: quantizationOf(keys),
      lora: adapter ? lora : undefined,
      offload: isParked ? ['activations'] : [],
      workers: keys.count('dataloader_num_workers'),
      pinMemory: keys.flag('dataloader_pin_memory'),
    },
    ...precisionOf(keys),
    revision: keys.text('revision_of_model'),
    links: [
      linkIn(keys, 'deepspeed', readDeepSpeed),
      fsdpOf(keys),
      adapter ? savedAdapter('lora_model_dir', keys.text('lora_model_dir')) : undefined,
    ],
    byModel: [adapter && !isAllLinear ? byModel : undefined, unfrozen(keys)],
    unmodelled: [
      keys.isOn('rl') && `what ${keys.word('rl')} adds to supervised training`,
      keys.isOn('reward_model') && "a reward model's pairs of answers",
      adapter !== undefined && !/^q?lora$/.test(adapter) && `adapter ${adapter}, taken as LoRA`,
      unknown,
      evaluated > batchSize && `evaluation at batch size ${evaluated}`,
      ...(checkpointing ? [] : kernels),
      ...keysOn(keys, ...UNMODELLED),
      ...unreadWeightyKeys(keys),
    ],
  };
}

/** `bf16: auto`, the default, is fp16 on a card older than Ampere, which takes the same memory. */
function precisionOf(keys: Keys): Pick<Draft, 'weights' | 'mixed'> {
  const isFp16 = keys.flag('fp16');
  const isBf16 = (keys.word('bf16') ?? 'auto') === 'auto' ? !isFp16 : keys.flag('bf16') || keys.word('bf16') === 'full';
  const mixed = isBf16 ? 'bf16' : isFp16 ? 'fp16' : undefined;
  const plain = keys.isOn('bfloat16') ? 'bf16' : keys.isOn('float16', 'load_in_8bit') ? 'fp16' : 'fp32';
  return { mixed, weights: mixed ?? plain };
}

function attentionOf(keys: Keys): Job['attention'] {
  if (keys.isOn('flash_attention', 'xformers_attention', 'flex_attention', 'sage_attention')) return 'flash';
  return attentionIn(keys) ?? (keys.isOn('eager_attention') ? 'eager' : undefined);
}

/** Cut Cross Entropy makes no logits either, and is on wherever its plugin is. */
function lossOf(keys: Keys): Job['loss'] {
  const hasCut = keys.flag('cut_cross_entropy') ?? keys.list('plugins')?.some((name) => name.includes('cut_cross'));
  if (hasCut || keys.flag('liger_fused_linear_cross_entropy')) return 'fused';
  return keys.flag('chunked_cross_entropy') ? 'chunked' : undefined;
}

function quantizationOf(keys: Keys): Job['quantization'] {
  const options = keys.section('bnb_config_kwargs', 'bnb_4bit_');
  const fourBits = fourBit(options.word('quant_type') ?? 'nf4', options.flag('use_double_quant') ?? true);
  const [isFour, isEight] = [keys.flag('load_in_4bit'), keys.flag('load_in_8bit')];
  return isFour ? fourBits : isEight ? 'int8' : undefined;
}

function fsdpOf(keys: Keys): Link | undefined {
  if (!keys.isOn('fsdp', 'fsdp_config', 'fsdp_config.auto_wrap_policy')) return undefined;
  const read = (): Draft =>
    readFsdp(keys.section('fsdp_config', 'fsdp_'), keys.count('fsdp_version') ?? 1, keys.list('fsdp'));
  return { key: 'fsdp_config', target: {}, read };
}

/** Patterns for the start of a parameter's name, in which a dot is only a dot unless `+` follows. Rows may end one. */
function unfrozen(keys: Keys): ByModel | undefined {
  const key = 'unfrozen_parameters';
  if (!keys.isOn(key)) return undefined;
  const patterns = keys
    .list(key)!
    .map((text) =>
      patternOf(keys, key, `^(?:${text.replace(/\[\d*(?::\d*)?\]$/, '').replace(/\\?\.(?!\+)/g, '\\.')})`),
    );
  const isTrained = (path: string): boolean => patterns.some((pattern) => pattern.test(`${path}.weight`));
  return { key, job: (outline) => trainOnly(outline, isTrained) };
}
