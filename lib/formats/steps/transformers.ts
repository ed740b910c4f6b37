// The Hugging Face Trainer, and what Axolotl, Unsloth and ms-swift add to its lines.
import { GiB } from '../../contract/units';
import { memoryOf, type Format, type Hints, type ProgressLine } from '../progress-line';
import { BAR, TrainingBar } from './training-bar';

const TOTAL_STEPS = /\bTotal (?:optimization )?steps = (\d[\d,]{0,14})/;
/** Axolotl's: the peak allocated since its last line. */
const AXOLOTL_MEMORY = /'memory\/max_allocated \(GiB\)': '?(\d{1,6}(?:\.\d{1,20})?)/;
/** ms-swift's: the most that was ever reserved. */
const SWIFT_MEMORY = /memory\(GiB\)['"]: ?['"]?(\d{1,6}(?:\.\d{1,20})?)/;
const SWIFT_ELAPSED = /elapsed_time['"]: ?['"](?:(\d{1,4})d )?(?:(\d\d?)h )?(?:(\d\d?)m )?(\d\d?)s/;
const EPOCH = String.raw`(\d{1,9}(?:\.\d{1,20})?(?:e-\d\d)?)`;
const SWIFT_EPOCH = new RegExp(String.raw`['"]epoch['"]: ?['"]?${EPOCH}`);

const barOf = (hints: Hints): TrainingBar => (hints.trainingBar ??= new TrainingBar());

function epochOf(completed: number): ProgressLine {
  return { epoch: Math.max(0, Math.ceil(completed) - 1), isEpochDone: completed > 0 && Number.isInteger(completed) };
}

function noteTotalSteps(line: string, hints: Hints): null {
  const total = TOTAL_STEPS.exec(line)?.[1];
  if (total !== undefined) barOf(hints).vouchFor(Number(total.replaceAll(',', '')));
  return null;
}

function readSwiftElapsed(line: string): number | undefined {
  const parts = SWIFT_ELAPSED.exec(line)?.slice(1);
  return parts && [86_400, 3600, 60, 1].reduce((seconds, unit, i) => seconds + unit * Number(parts[i] ?? 0), 0);
}

const swift: Format = {
  // `iteration` is from its Megatron trainer.
  pattern: /(?:global_step\/max_steps|iteration)['"]: ?['"](\d{1,12})\/(\d{1,12})['"]/,
  read([completed, totalSteps], _rest, hints, line) {
    // The summary at the end quotes every earlier line.
    if (line.includes('log_history')) return null;
    barOf(hints).vouchFor(totalSteps, completed);
    const epochs = SWIFT_EPOCH.exec(line)?.[1];
    return {
      ...(epochs !== undefined && epochOf(Number(epochs))),
      step: { completed, totalSteps, stepsPerEpoch: null, elapsedSeconds: readSwiftElapsed(line) },
      memory: memoryOf(SWIFT_MEMORY.exec(line)?.[1], GiB, 'reserved'),
      isHighWaterMark: true,
    };
  },
};

const epochsBanner: Format = {
  pattern: /\bNum Epochs = /,
  read(_numbers, rest, hints) {
    noteTotalSteps(rest, hints);
    return { isBanner: true, totalEpochs: Number(rest.split('|', 1)[0]!.replaceAll(',', '')) };
  },
};

const stepsBanner: Format = {
  pattern: TOTAL_STEPS,
  read: (_numbers, _rest, hints, line) => noteTotalSteps(line, hints),
};

const metrics: Format = {
  pattern: new RegExp(`'epoch': '?${EPOCH}'?[,}]`),
  read([completed], _rest, hints, line) {
    // Where both streams go to one file, the dict can follow the bar on its line.
    const drawn = barOf(hints).read(line);
    const step = line.includes("'loss': ") ? barOf(hints).noteLoss() : drawn;
    // The summary's figure is of the moment after the last step.
    const figure = line.includes("'train_runtime'") ? undefined : AXOLOTL_MEMORY.exec(line)?.[1];
    return { ...epochOf(completed), step, memory: memoryOf(figure, GiB, 'allocated'), isHighWaterMark: true };
  },
};

export const transformers = [epochsBanner, stepsBanner, swift, metrics];

/** Other trainers draw tqdm bars too, so this is tried after them. */
export const transformersBar: Format = {
  pattern: BAR,
  read(_numbers, _rest, hints, line) {
    const step = barOf(hints).read(line);
    return step ? { step } : null;
  },
};
