// Which checkpoint is known to be complete. Trainers print an epoch's last line before they save it.
import type { ProgressLine } from '../trainers/shared/progress-line';

export interface Checkpoint {
  /** As the trainer counts them. */
  epochs: number;
  epochsLeft: number | null;
  /** For one from within an epoch: the steps that its attempt took. */
  steps?: number;
}

export class Checkpoints {
  /** When each epoch's first line was read, in milliseconds since 1970, as files have it. */
  #beginnings: { epoch: number; time: number }[] = [];
  #first: number | null = null;
  /** The latest epoch with a line, from 0. */
  #current = 0;
  #isCurrentDone = false;
  #totalEpochs: number | null = null;

  read({ epoch, isEpochDone = false, totalEpochs }: ProgressLine): void {
    this.#totalEpochs = totalEpochs ?? this.#totalEpochs;
    if (epoch === undefined || epoch < 0) return;
    // One epoch behind is a slower rank. Further back, the trainer has begun another run.
    if (this.#first === null || epoch < this.#current - 1)
      [this.#first, this.#current, this.#beginnings] = [epoch, -1, []];
    if (epoch > this.#current) this.#beginnings.push({ epoch, time: Date.now() });
    if (epoch > this.#current) [this.#current, this.#isCurrentDone] = [epoch, isEpochDone];
    else if (epoch === this.#current) this.#isCurrentDone ||= isEpochDone;
  }

  get hasEpochs(): boolean {
    return this.#first !== null;
  }

  /** The trainer may be saving now. */
  get isBetweenEpochs(): boolean {
    return this.#isCurrentDone;
  }

  /** The latest of this attempt that a later epoch has followed. */
  get complete(): Checkpoint | null {
    return this.#after(this.#current);
  }

  /** That of the latest epoch to end in this attempt, which may not be written yet. */
  get latest(): Checkpoint | null {
    return this.#after(this.#current + Number(this.#isCurrentDone));
  }

  /** Those of this attempt with fewer epochs, latest first. */
  before(epochs: number): Checkpoint[] {
    const count = epochs - (this.#first ?? epochs) - 1;
    return Array.from({ length: Math.max(0, count) }, (_, i) => this.#of(epochs - 1 - i));
  }

  /** What is saved after so many epochs was written later than this. */
  lastBeginningBefore(epochs: number): number {
    return this.#beginnings.findLast(({ epoch }) => epoch < epochs)?.time ?? Infinity;
  }

  /** What a file holds that this attempt wrote at `time`. Null if the first epoch's may be cut short. */
  savedAt(time: number, steps: number): Checkpoint | null {
    const next = this.#beginnings.slice(1).find((beginning) => beginning.time >= time);
    if (next) return this.#of(next.epoch);
    return this.complete ?? (this.#isCurrentDone ? null : { ...this.#of(this.#current), steps });
  }

  #after(epochs: number): Checkpoint | null {
    return this.#first === null || epochs <= this.#first ? null : this.#of(epochs);
  }

  #of(epochs: number): Checkpoint {
    return { epochs, epochsLeft: this.#totalEpochs === null ? null : this.#totalEpochs - epochs };
  }
}

/** A resumed trainer may count on, or count from 0 with fewer epochs to go. One that starts over does neither. */
export function isBeyond(checkpoint: Checkpoint, earlier: Checkpoint | null): boolean {
  if (earlier === null) return true;
  if (checkpoint.epochs === earlier.epochs && (checkpoint.steps ?? 0) > (earlier.steps ?? 0)) return true;
  const [left, wasLeft] = [checkpoint.epochsLeft, earlier.epochsLeft];
  return left !== null && wasLeft !== null ? left < wasLeft : checkpoint.epochs > earlier.epochs;
}
