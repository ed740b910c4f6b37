// The Hugging Face Trainer, and what Axolotl, Unsloth and ms-swift add to its lines.
import type { Job } from '../contract/job';
import { GiB } from '../contract/units';
import type { Habits, Profile } from './profile';
import { pytorch } from './pytorch';
import { count, flag, type Read } from './shared/arguments';
import { memoryOf, secondsIn, type Format, type ProgressLine } from './shared/progress-line';
import { BAR, TrainingBar } from './shared/training-bar';

const TOTAL_STEPS = /\bTotal (?:optimization )?steps = (\d[\d,]{0,14})/;
/** Axolotl's: the peak allocated since its last line. */
const AXOLOTL_MEMORY = /'memory\/max_(?:allocated \(GiB\)|mem_allocated\(gib\))': '?(\d{1,6}(?:\.\d{1,20})?)/;
/** ms-swift's: the most that was ever reserved. */
const SWIFT_MEMORY = /memory\(GiB\)['"]: ?['"]?(\d{1,6}(?:\.\d{1,20})?)/;
const SWIFT_ELAPSED = /elapsed_time['"]: ?['"](?:(\d{1,4})d )?(?:(\d\d?)h )?(?:(\d\d?)m )?(\d\d?)s/;
const EPOCH = String.raw`(\d{1,9}(?:\.\d{1,20})?(?:e-\d\d)?)`;
const SWIFT_EPOCH = new RegExp(String.raw`['"]epoch['"]: ?['"]?${EPOCH}`);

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
    precision: (precision) => [precision === 'amp-bf16' ? '--bf16' : '--fp16'],
    checkpointing: () => ['--gradient_checkpointing'],
    optimizer: (optimizer) => ['--optim', optimizer === 'adamw-8bit' ? 'adamw_bnb_8bit' : optimizer],
    workers: (workers) => ['--dataloader_num_workers', `${workers}`],
    pinMemory: (isOn) => ['--dataloader_pin_memory', isOn ? 'True' : 'False'],
  },
  arguments: { job },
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
