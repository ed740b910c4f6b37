// The Hugging Face Trainer, and what Axolotl, Unsloth and ms-swift add to its lines.
import type { Job } from '../contract/job';
import { GiB } from '../contract/units';
import type { Habits, Profile } from './profile';
import { pytorch } from './pytorch';
import { count, flag, type Read, type Reading } from './shared/arguments';
import { unreadWeightyKeys, type Draft } from './shared/draft';
import type { Keys } from './shared/keys';
import { longFlags } from './shared/long-flags';
import { ALL_LINEAR, loraOf, quantizationIn, targetsIn, usesLora } from './shared/peft';
import { memoryOf, secondsIn, type Format, type ProgressLine } from './shared/progress-line';
import {
  LIGER_LAYERS,
  optimizerName,
  readTrainingArguments,
  shardingArguments,
  trainerReading,
  weightsIn,
} from './shared/training-arguments';
import { BAR, TrainingBar } from './shared/training-bar';

const TOTAL_STEPS = /\bTotal (?:optimization )?steps = (\d[\d,]{0,14})/;
/** Axolotl's: the peak allocated since its last line. */
const AXOLOTL_MEMORY = /'memory\/max_(?:allocated \(GiB\)|mem_allocated\(gib\))': '?(\d{1,6}(?:\.\d{1,20})?)/;
/** ms-swift's: the most that was ever reserved. */
const SWIFT_MEMORY = /memory\(GiB\)['"]: ?['"]?(\d{1,6}(?:\.\d{1,20})?)/;
const SWIFT_ELAPSED = /elapsed_time['"]: ?['"](?:(\d{1,4})d )?(?:(\d\d?)h )?(?:(\d\d?)m )?(\d\d?)s/;
const EPOCH = String.raw`(\d{1,9}(?:\.\d{1,20})?(?:e-\d\d)?)`;
const SWIFT_EPOCH = new RegExp(String.raw`['"]epoch['"]: ?['"]?${EPOCH}`);

/** The library's examples, with the length that each takes by default. */
const SCRIPT_HEADS: readonly [script: RegExp, head: Job['head'], sequenceLength?: number][] = [
  [/run_(?:glue|classification|xnli)/, 'sequence-classification', 128],
  [/run_mlm/, 'masked-lm'],
  [/run_clm/, 'causal-lm'],
  [/run_(?:summarization|translation)/, 'seq2seq', 1024],
];

/** Also those of the trainers that are built on it. */
export const TRAINER_HABITS: Habits = {
  defaults: { ...pytorch.defaults, pinMemory: true },
  update: { way: 'fused', fromTorch: [2, 8] },
  turnsCacheOff: true,
  defersSync: true,
};

export const transformers: Profile = {
  ...TRAINER_HABITS,
  flags: {
    ...pytorch.flags,
    batchSize: (size) => ['--per_device_train_batch_size', `${size}`],
    gradientAccumulation: (steps) => ['--gradient_accumulation_steps', `${steps}`],
    precision: (precision) => (precision.startsWith('amp-') ? [precision.replace('amp-', '--')] : []),
    checkpointing: () => ['--gradient_checkpointing'],
    optimizer: (optimizer) => ['--optim', optimizerName(optimizer)],
    loss: (loss) => (loss === 'fused' ? ['--use_liger_kernel'] : []),
    sharding: (sharding, job) => shardingFlag(sharding, job?.offload),
    offload: (parts, job) => (job?.sharding ? shardingFlag(job.sharding, parts) : []),
    workers: (workers) => ['--dataloader_num_workers', `${workers}`],
    pinMemory: (isOn) => ['--dataloader_pin_memory', isOn ? 'True' : 'False'],
  },
  readCommand,
  launch: { claims: (keys) => keys.has('per_device_train_batch_size', 'model_name_or_path'), read: readScript },
  arguments: {
    aliases: {
      batch: 'per_device_train_batch_size',
      accumulation: 'gradient_accumulation_steps',
      workers: 'dataloader_num_workers',
    },
    job,
  },
  banner: {
    words: /Arguments\(|Running training/,
    list: String.raw`TrainingArguments(?=\()`,
    start: String.raw`\*\*\* Running training \*\*\*`,
    remarks: {
      per_device_train_batch_size: /Instantaneous batch size per device = (\d{1,9})/,
      gradient_accumulation_steps: /Gradient Accumulation steps = (\d{1,9})/,
      model_name_or_path: /(?:name_or_path\W{1,4}?|from the model checkpoint at )(\w[\w./-]{0,200}\w)/,
      architecture: /weights of (\w{1,80}) were (?:not )?initialized/,
      max_seq_length: /\b(?:max_seq_length|block_size)['"]?[=: ]{1,3}(\d{1,9})/,
    },
    parameters: /Number of trainable parameters = (\d[\d,]{0,20})/,
  },
  progress,
  // The logging.jsonl of ms-swift 2 has its console's lines in JSON's quotes.
  replay: { reword: (line) => (line.includes('"memory(GiB)"') ? line.replaceAll('"', "'") : line) },
  resuming: {
    args: '--resume_from_checkpoint path/to/checkpoint-N',
    // From 4.36 to 4.57. It seldom prints its version, but only the tracebacks of 5 pass through `_run_epoch`.
    keepsBatch: {
      seen: /in _inner_training_loop|\(from trainer_state\.json\)|"transformers_version": "4\./,
      unless: /in _run_epoch|"transformers_version": "(?:[5-9]|4\.(?:[12]?\d|3[0-5])\.)/,
      resumed: /Continuing training from|\(from trainer_state\.json\)|--resume_from_checkpoint[ =](?![Ff]alse|None)/,
      advice:
        'transformers 4 takes the batch from the checkpoint that it resumes. ' +
        "Lower train_batch_size in the checkpoint's trainer_state.json too, or upgrade to transformers 5.",
    },
  },
  frame: /\/transformers\/trainer\.py:/,
};

function shardingFlag(...settings: Parameters<typeof shardingArguments>): string[] {
  const [name, value] = shardingArguments(...settings);
  return [`--${name}`, value];
}

function readCommand(words: readonly string[]): Reading | null {
  const names = longFlags(words).map(({ name }) => name);
  const hasBatch = names.some((name) => /^per_(?:device|gpu)_train_batch_size$/.test(name));
  // The library's examples need these three. A script that counts its batch in another way is not one of them.
  const isExample =
    ['model_name_or_path', 'do_train', 'output_dir'].every((name) => names.includes(name)) &&
    names.every((name) => !/batch|^bs$/.test(name) || name.startsWith('per_device_'));
  return hasBatch || isExample ? trainerReading(words, isExample) : null;
}

/** Beside the Trainer's own arguments: those of the library's examples, and those that scripts commonly add. */
function readScript(keys: Keys): Draft {
  const base = readTrainingArguments(keys);
  const script = keys.text('script') ?? '';
  const quantization = quantizationIn(keys);
  const [, head, usualLength] = SCRIPT_HEADS.find(([pattern]) => pattern.test(script)) ?? [];
  const rank = keys.count('lora_r', 'lora_rank');
  const hasLora = usesLora(keys) ?? Boolean(rank);
  const { targets, byModel } = targetsIn(keys, keys.has('target_modules') ? 'target_modules' : 'lora_target_modules');
  const lora = loraOf({
    rank: rank ?? 8,
    targets: targets?.[0] === 'all' ? [ALL_LINEAR] : targets,
    dropout: keys.number('lora_dropout'),
    alsoTrain: keys.list('lora_modules_to_save', 'modules_to_save'),
  });
  const weights = weightsIn(keys, 'dtype', 'torch_dtype');
  return {
    ...base,
    job: {
      ...base.job,
      sequenceLength: keys.count('max_seq_length', 'block_size', 'max_source_length', 'model_max_length', 'max_length'),
      batchSize: base.job.batchSize ?? keys.count('micro_batch_size', 'train_batch_size', 'batch_size'),
      head,
      quantization,
      lora: hasLora ? lora : undefined,
    },
    defaults: { ...base.defaults, sequenceLength: usualLength },
    // PEFT's prepare_model_for_kbit_training widens all that is not quantized.
    weights: quantization ? 'fp32' : weights,
    byModel: hasLora ? [byModel] : [],
    unmodelled: [
      ...base.unmodelled,
      base.job.loss === 'fused' && !base.job.checkpointing && LIGER_LAYERS,
      hasLora && !rank && "the script's own LoRA rank, taken as 8",
      ...unreadWeightyKeys(keys),
    ],
  };
}

function job(read: Read): Partial<Job> {
  const [fp16, bf16] = [flag(read('fp16')), flag(read('bf16'))];
  const optimizer = read('optim')?.toLowerCase() ?? '';
  const family = /adamw|adafactor|rmsprop/.exec(optimizer)?.[0] as Job['optimizer'];
  return {
    model: read('model_name_or_path'),
    batchSize: count(read('per_device_train_batch_size')),
    sequenceLength: count(read('max_seq_length', 'block_size', 'max_source_length')),
    head: headOf(read('architecture') ?? ''),
    precision: bf16 ? 'amp-bf16' : fp16 ? 'amp-fp16' : fp16 === false ? 'fp32' : undefined,
    optimizer: family === 'adamw' && optimizer.includes('8bit') ? 'adamw-8bit' : family,
    checkpointing: flag(read('gradient_checkpointing')),
    gradientAccumulation: count(read('gradient_accumulation_steps')),
    workers: count(read('dataloader_num_workers')),
    pinMemory: flag(read('dataloader_pin_memory')),
  };
}

function headOf(architecture: string): Job['head'] {
  if (architecture.endsWith('SequenceClassification')) return 'sequence-classification';
  return architecture.endsWith('MaskedLM') ? 'masked-lm' : undefined;
}

function progress(): Format[] {
  const bar = new TrainingBar();
  const noteTotalSteps = (line: string): null => {
    const total = TOTAL_STEPS.exec(line)?.[1];
    if (total !== undefined) bar.vouchFor(Number(total.replaceAll(',', '')));
    return null;
  };
  return [
    {
      pattern: /\bNum Epochs = /,
      read(_numbers, rest) {
        noteTotalSteps(rest);
        return { isBanner: true, totalEpochs: Number(rest.split('|', 1)[0]!.replaceAll(',', '')) };
      },
    },
    { pattern: TOTAL_STEPS, read: (_numbers, _rest, line) => noteTotalSteps(line) },
    {
      // ms-swift's. `iteration` is from its Megatron trainer.
      pattern: /(?:global_step\/max_steps|iteration)['"]: ?['"](\d{1,12})\/(\d{1,12})['"]/,
      read([completed, totalSteps], _rest, line) {
        // The summary at the end quotes every earlier line.
        if (line.includes('log_history')) return null;
        bar.vouchFor(totalSteps, completed);
        const epochs = SWIFT_EPOCH.exec(line)?.[1];
        return {
          ...(epochs !== undefined && epochOf(Number(epochs))),
          step: { completed, totalSteps, stepsPerEpoch: null, elapsedSeconds: secondsIn(SWIFT_ELAPSED, line) },
          memory: memoryOf(SWIFT_MEMORY.exec(line)?.[1], GiB, 'reserved'),
          isHighWaterMark: true,
        };
      },
    },
    {
      pattern: new RegExp(`'epoch': '?${EPOCH}'?[,}]`),
      read([completed], _rest, line) {
        // Where both streams go to one file, the dict can follow the bar on its line.
        const drawn = bar.read(line);
        const step = line.includes("'loss': ") ? bar.noteLoss() : drawn;
        // The summary's figure is of the moment after the last step.
        const figure = line.includes("'train_runtime'") ? undefined : AXOLOTL_MEMORY.exec(line)?.[1];
        // ms-swift 2 prints its figure with no total of steps.
        const reserved = line.includes('log_history') ? undefined : SWIFT_MEMORY.exec(line)?.[1];
        const memory = memoryOf(figure, GiB, 'allocated') ?? memoryOf(reserved, GiB, 'reserved');
        return { ...epochOf(completed), step, memory, isHighWaterMark: true };
      },
    },
    {
      pattern: BAR,
      isLastResort: true,
      read(_numbers, _rest, line) {
        const step = bar.read(line);
        return step ? { step } : null;
      },
    },
  ];
}

function epochOf(completed: number): ProgressLine {
  return { epoch: Math.max(0, Math.ceil(completed) - 1), isEpochDone: completed > 0 && Number.isInteger(completed) };
}
