// How much of its planned work an attempt has done, which starting over would throw away.
import type { RunReport } from '../contract/events';
import { formatEpochs, formatSteps } from '../contract/units';
import type { ProgressLine } from '../trainers/shared/progress-line';

export interface Work {
  epochs: number;
  totalEpochs: number | null;
  steps: number;
  totalSteps: number | null;
}

const TOTAL = String.raw`(?:\]? {0,3}(?:/|of) {0,3}(\d{1,12}))?`;
/** For a loop of the user's own, in no trainer's format. They are too loose for a forecast, but not to be wary by. */
const ANY_EPOCH = new RegExp(String.raw`\bepoch\W{1,4}(\d{1,9})${TOTAL}`, 'i');
const ANY_STEP = new RegExp(String.raw`\b(?:step|iter|iteration)\W{1,4}(\d{1,12})${TOTAL}`, 'i');

/** The latest run of a figure. One that never rose is a setting, or where a resumed job began. */
class Count {
  #lowest = Infinity;
  #latest = 0;

  total: number | null = null;
  /** Steps that begin again are those of an epoch. */
  hasGoneBack = false;

  see(count: number, total?: number | null): void {
    // One behind is a slower rank.
    const isBack = count < this.#latest - 1;
    this.hasGoneBack ||= isBack;
    this.#lowest = isBack ? count : Math.min(this.#lowest, count);
    this.#latest = isBack ? count : Math.max(this.#latest, count);
    this.total = total || this.total;
  }

  /** Once a loop has shown its total, a figure without one is a remark, such as "best epoch: 12". */
  guess(match: RegExpExecArray | null): void {
    if (match && (match[2] !== undefined || this.total === null)) this.see(Number(match[1]), Number(match[2]));
  }

  get isSeen(): boolean {
    return this.#lowest < Infinity;
  }

  get done(): number {
    return this.#latest > this.#lowest ? this.#latest : 0;
  }
}

export class Headway {
  readonly #known = { epochs: new Count(), steps: new Count() };
  readonly #loose = { epochs: new Count(), steps: new Count() };
  #stepsPerEpoch: number | null = null;

  /** `line` is what a trainer's format made of `text`. */
  read(text: string, line: ProgressLine | null): void {
    if (line === null) return this.#guess(text);
    const [{ epoch, isEpochDone, totalEpochs, step }, { epochs, steps }] = [line, this.#known];
    epochs.total = totalEpochs ?? epochs.total;
    if (epoch !== undefined) epochs.see(epoch);
    if (epoch !== undefined && isEpochDone) epochs.see(epoch + 1);
    if (step) steps.see(step.completed, step.totalSteps);
    this.#stepsPerEpoch = step?.stepsPerEpoch ?? this.#stepsPerEpoch;
  }

  /** Null if it has done none. The `report` has what the probe counted. */
  work(plannedEpochs: number | undefined, report: RunReport | undefined): Work | null {
    const [known, loose] = [this.#known, this.#loose];
    const isKnown = known.epochs.isSeen || known.steps.isSeen;
    const { epochs, steps } = isKnown ? known : loose;
    const totalEpochs = plannedEpochs ?? known.epochs.total ?? epochs.total;
    // Until an epoch has ended, there is no telling whether a loop counts its steps by the epoch.
    const isOfRun = isKnown || (!steps.hasGoneBack && (!epochs.isSeen || epochs.done > 0 || totalEpochs === 1));
    const work = {
      // A loop may count from 0 or 1, and print before an epoch or after it. This is right for the usual two.
      epochs: epochs.done || (known.epochs.isSeen ? 0 : (report?.epochsCompleted ?? 0)),
      totalEpochs,
      steps: isOfRun ? steps.done : 0,
      totalSteps: steps.total ?? ((totalEpochs ?? 0) * (this.#stepsPerEpoch ?? 0) || null),
    };
    return work.epochs > 0 || work.steps > 0 ? work : null;
  }

  #guess(text: string): void {
    this.#loose.epochs.guess(ANY_EPOCH.exec(text));
    this.#loose.steps.guess(ANY_STEP.exec(text));
  }
}

export function isPastHalf({ epochs, totalEpochs, steps, totalSteps }: Work): boolean {
  return 2 * steps > (totalSteps ?? Infinity) || 2 * epochs > (totalEpochs ?? Infinity);
}

/** Such as "99 of 100 epochs". */
export function describeWork({ epochs, totalEpochs, steps, totalSteps }: Work): string {
  if (steps > 0 && totalSteps !== null) return `${steps} of ${formatSteps(totalSteps)}`;
  if (epochs === 0) return formatSteps(steps);
  return totalEpochs === null ? formatEpochs(epochs) : `${epochs} of ${formatEpochs(totalEpochs)}`;
}
