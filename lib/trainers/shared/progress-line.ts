// What one line of a trainer's output can tell.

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

/** No pattern is tied to the start of a line, because loggers add prefixes. Every repetition is bounded. */
export interface Format {
  pattern: RegExp;
  /** `numbers` are the pattern's groups, and `rest` is the line after the match. */
  read(numbers: [number, number, number, number], rest: string, line: string): ProgressLine | null;
  /** Other trainers print the like, so it is tried after all of theirs. */
  isLastResort?: boolean;
}

const BAR_COUNT = /(?<![\d/.:])(\d{1,12})\/(\d{1,12})(?![\d/.:])/;
const ETA = /\beta: (?:(\d{1,5}) days?, )?(\d{1,4}):(\d\d):(\d\d)/i;

/** `figure` is as printed. Trainers print 0 on a CPU. */
export function memoryOf(
  figure: number | string | undefined,
  unit: number,
  kind: TrainerMemory['kind'],
): TrainerMemory | undefined {
  const bytes = Math.round(Number(figure) * unit);
  return bytes > 0 ? { bytes, kind } : undefined;
}

export function isBarFull(text: string): boolean {
  const count = BAR_COUNT.exec(text);
  return count ? Number(count[1]) >= Number(count[2]) && Number(count[2]) > 0 : text.includes('100%');
}

/** TAO prints zero until it has timed an epoch. */
export function readEta(text: string): number | undefined {
  return secondsIn(ETA, text) || undefined;
}

/** The groups of `duration` are days, hours, minutes and seconds. */
export function secondsIn(duration: RegExp, text: string): number | undefined {
  const parts = duration.exec(text)?.slice(1);
  return parts && [86_400, 3600, 60, 1].reduce((seconds, unit, i) => seconds + unit * Number(parts[i] ?? 0), 0);
}
