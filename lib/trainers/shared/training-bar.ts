// The Hugging Face Trainer's tqdm bar has no label, and neither has its evaluation's, or many a loop in a script. To
// take one of those for the job would end the job early, so a bar counts only once a banner or a loss has vouched for it.
import type { ProgressLine } from './progress-line';

interface Bar {
  step: number;
  total: number;
  elapsedSeconds: number;
}

export const BAR = /%\|[^|]{0,400}\| {0,12}(\d{1,12})\/(\d{1,12}) \[(?:(\d{1,5}):)?(\d\d):(\d\d)</;
/** A label ends with a colon. So do the prefixes of launchers and loggers, and ms-swift's `Train:`. */
const UNLABELLED = /(?:^|[^:\s]|\]:|^\s?\d{1,5}:|\d:\d\d[.,\dZ]{0,11}:|\bTrain:)$/;
const LONGEST_LABEL = 200;

export class TrainingBar {
  #vouched: { total: number; step: number } | null = null;
  /** The bar that began first and has not ended. Evaluation draws its own inside the training's. */
  #outer: Bar | null = null;
  #latest: Bar | null = null;
  #isOuterAlive = false;

  vouchFor(total: number, step = 0): void {
    this.#vouched = { total, step };
  }

  /** The step, if the line holds the training's bar. */
  read(line: string): ProgressLine['step'] {
    const bar = parseBar(line);
    if (bar === null) return undefined;
    const [outer, vouched] = [this.#outer, this.#vouched];
    this.#latest = bar;
    if (outer === null || outer.total === bar.total || outer.step >= outer.total)
      [this.#outer, this.#isOuterAlive] = [bar, true];
    // One that has gone back is another run's, or an evaluation of the same length. The next loss tells.
    return vouched?.total === bar.total && bar.step >= vouched.step ? this.#follow(bar) : undefined;
  }

  /** A training loss has been logged, so the bar that is under way is the training's. */
  noteLoss(): ProgressLine['step'] {
    // The training's bar is redrawn after each loss. One that was not has been abandoned.
    if (!this.#isOuterAlive) this.#outer = this.#latest;
    const bar = this.#outer;
    [this.#latest, this.#isOuterAlive] = [null, false];
    return bar && bar.step > 0 ? this.#follow(bar) : undefined;
  }

  #follow({ step, total, elapsedSeconds }: Bar): ProgressLine['step'] {
    this.#vouched = { total, step };
    return { completed: step, totalSteps: total, stepsPerEpoch: null, elapsedSeconds };
  }
}

function parseBar(line: string): Bar | null {
  const match = BAR.exec(line);
  if (match === null) return null;
  const before = line.slice(Math.max(0, match.index - LONGEST_LABEL), match.index).replace(/\d{1,3}$/, '');
  if (!UNLABELLED.test(before.trim())) return null;
  const [step = 0, total = 0, hours = 0, minutes = 0, seconds = 0] = match.slice(1).map((part) => Number(part ?? 0));
  return { step, total, elapsedSeconds: (hours * 60 + minutes) * 60 + seconds };
}
