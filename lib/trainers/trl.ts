// TRL's SFTTrainer, at today's defaults.
import type { Profile } from './profile';
import { lastValue } from './shared/arguments';
import { keysOn, unreadWeightyKeys, type Draft, type Invocation } from './shared/draft';
import type { Keys } from './shared/keys';
import { afterProgram, flagValues, longFlags } from './shared/long-flags';
import { ALL_LINEAR, headOfTask, loraOf, quantizationIn, targetsIn, usesLora } from './shared/peft';
import {
  attentionName,
  LIGER_LAYERS,
  readTrainingArguments,
  trainerReading,
  weightsIn,
} from './shared/training-arguments';
import { TRAINER_HABITS, transformers } from './transformers';

const METHOD = /^(?:sft|dpo|grpo|kto|orpo|cpo|rloo|ppo|gkd|reward)$/;
/** Keys that the Trainer alone does not have, nor scripts of their own commonly. */
const OWN_KEYS = [
  ...['use_peft', 'use_bnb_nested_quant', 'lora_task_type', 'dataset_text_field', 'dataset_train_split'],
  ...['dataset_mixture', 'dataset_mixer', 'dataset_num_proc', 'packing', 'padding_free', 'activation_offloading'],
  ...['assistant_only_loss', 'completion_only_loss', 'max_prompt_length', 'max_completion_length', 'num_generations'],
];
const DTYPES = { fp32: 'float32', fp16: 'float16', bf16: 'bfloat16' };

export const trl: Profile = {
  ...TRAINER_HABITS,
  textDefaults: { precision: 'amp-bf16', autocast: true, checkpointing: true, sequenceLength: 1024, loss: 'chunked' },
  narrowsAdapters: 'if-quantized',
  flags: {
    ...transformers.flags,
    sequenceLength: (tokens) => ['--max_length', `${tokens}`],
    precision: (precision) =>
      precision === 'amp-bf16' || precision === 'amp-fp16'
        ? transformers.flags.precision!(precision)
        : ['--dtype', DTYPES[precision]],
    attention: (attention) => ['--attn_implementation', attentionName(attention)],
    lora: ({ rank, targets, dropout }) => [
      ...['--use_peft', '--lora_r', `${rank}`, '--lora_dropout', `${dropout ?? 0}`],
      ...(targets ? ['--lora_target_modules', ...targets] : []),
    ],
    quantization: (kind) =>
      ({
        int8: ['--load_in_8bit'],
        nf4: ['--load_in_4bit'],
        fp4: ['--load_in_4bit', '--bnb_4bit_quant_type', 'fp4'],
        'nf4-double': ['--load_in_4bit', '--use_bnb_nested_quant'],
      })[kind],
    loss: (loss) =>
      loss === 'fused' ? ['--use_liger_kernel'] : ['--loss_type', loss === 'chunked' ? 'chunked_nll' : 'nll'],
    offload: (parts, job) => [
      ...(parts.includes('activations') ? ['--activation_offloading'] : []),
      ...(parts.some((part) => part !== 'activations') ? transformers.flags.offload!(parts, job) : []),
    ],
  },
  readCommand: (words) => (afterProgram(words, /^trl$/, METHOD) < 0 ? null : trainerReading(words, true)),
  arguments: transformers.arguments!,
  launch: { claims, invocation, read },
};

/** The Trainer's examples take JSON, and TRL's parser takes YAML. */
function claims(keys: Keys, isYaml: boolean): boolean {
  const isOwn = isYaml || keys.has(...OWN_KEYS) || /(?:^|[/\\.])trl[/\\.]/.test(keys.text('script') ?? '');
  return isOwn && keys.has('model_name_or_path');
}

function invocation(words: readonly string[]): Invocation | null {
  const at = afterProgram(words, /^trl$/, METHOD);
  if (at < 0) return null;
  return {
    file: lastValue(longFlags(words, at), 'config'),
    overrides: flagValues(words, at),
    implied: { script: words[at - 1] },
  };
}

function read(keys: Keys): Draft {
  const base = readTrainingArguments(keys);
  const method = methodOf(keys);
  // These two keys were gone before the loss was chunked.
  const isOld = keys.has('max_seq_length', 'torch_dtype');
  const lossType = method === 'sft' ? keys.word('loss_type') : undefined;
  const isChunked = lossType === undefined ? method === 'sft' && !isOld : lossType === 'chunked_nll';
  const hasLora = usesLora(keys);
  const { targets, byModel } = targetsIn(keys, 'lora_target_modules');
  const lora = loraOf({
    rank: keys.count('lora_r') ?? 16,
    targets: targets?.includes(ALL_LINEAR) ? [ALL_LINEAR] : targets,
    dropout: keys.number('lora_dropout') ?? 0.05,
    alsoTrain: keys.list('lora_modules_to_save'),
  });
  const sequenceLength = keys.count('max_length', 'max_seq_length');
  const checkpointing = base.job.checkpointing ?? !keys.has('max_seq_length');
  const task = headOfTask(keys.word('lora_task_type'));
  return {
    ...base,
    job: {
      ...base.job,
      sequenceLength,
      head: method === 'reward' ? 'sequence-classification' : task === 'causal-lm' ? undefined : task,
      checkpointing,
      loss: base.job.loss ?? (isChunked || method === 'reward' ? undefined : 'full'),
      quantization: quantizationIn(keys),
      lora: hasLora ? lora : undefined,
      offload: keys.flag('activation_offloading') ? ['activations'] : [],
    },
    weights:
      weightsIn(keys, 'dtype', 'torch_dtype', 'model_init_kwargs.dtype', 'model_init_kwargs.torch_dtype') ?? 'fp32',
    mixed: base.mixed ?? (keys.flag('bf16') === undefined ? 'bf16' : undefined),
    byModel: hasLora ? [byModel] : [],
    open: keys.has('max_length') ? { sequenceLength: 'the length of sequences, as max_length sets no limit' } : {},
    unmodelled: [
      method !== 'sft' && `what ${method} adds to supervised training`,
      ...base.unmodelled,
      base.job.loss === 'fused' && !checkpointing && LIGER_LAYERS,
      ...keysOn(keys, 'use_dora'),
      ...unreadWeightyKeys(keys),
    ],
  };
}

/** A file does not name its method, but has keys that only some methods take. */
function methodOf(keys: Keys): string {
  const named = keys
    .text('script')
    ?.match(/[a-z]+/g)
    ?.findLast((word) => METHOD.test(word));
  if (named) return named;
  if (keys.has('num_generations', 'reward_funcs', 'max_completion_length')) return 'online learning';
  return keys.has('beta', 'max_prompt_length') ? 'preference learning' : 'sft';
}
