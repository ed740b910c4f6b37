// What one line of a trainer's output can tell.
import type { TrainingBar } from './steps/training-bar';

export interface TrainerMemory {
  bytes: number;
  /** Reserved memory includes PyTorch's cache; allocated memory does not. */
  kind: 'reserved' | 'allocated';
}

export interface StepCount {
  /** Since the run began, through all its epochs. */
  completed: number;
  totalSteps: number | null;
  /** From trainers that plan in epochs, so that the total follows from theirs. */
  stepsPerEpoch: number | null;
}

/** What stands in for the clock of a log that has none. */
export interface StepTiming {
  elapsedSeconds?: number | undefined;
  secondsPerStep?: number | undefined;
}

export interface ProgressLine {
  /** The epoch that the line belongs to, from 0. */
  epoch?: number;
  isEpochDone?: boolean;
  /** A new run begins. */
  isBanner?: boolean;
  totalEpochs?: number;
  step?: (StepCount & StepTiming) | undefined;
  secondsLeft?: number | undefined;
  memory?: TrainerMemory | undefined;
  /** Any batch larger than those before it lifts `memory`, leak or not. */
  isHighWaterMark?: boolean;
  cardBytes?: number | undefined;
}

/** What earlier lines have told about the ambiguous ones. */
export interface Hints {
  announcedEpochs?: number;
  yoloHeader?: 'yolov5' | 'ultralytics';
  /** The total in a YOLO row that counted from 0. */
  zeroBasedTotal?: number;
  kerasEpoch?: number;
  trainingBar?: TrainingBar;
  torchtitanSteps?: number;
}

/** No pattern is tied to the start of a line, because loggers add prefixes. Every repetition is bounded. */
export interface Format {
  pattern: RegExp;
  /** `numbers` are the pattern's groups, and `rest` is the line after the match. */
  read(numbers: [number, number, number, number], rest: string, hints: Hints, line: string): ProgressLine | null;
}

/** `figure` is as printed. Trainers print 0 on a CPU. */
export function memoryOf(
  figure: number | string | undefined,
  unit: number,
  kind: TrainerMemory['kind'],
): TrainerMemory | undefined {
  const bytes = Math.round(Number(figure) * unit);
  return bytes > 0 ? { bytes, kind } : undefined;
}
