// Which checkpoint is known to be complete. Trainers print an epoch's last line before they save it.
import { LineSplitter } from '../formats/lines';
import { createLineParser } from '../formats/progress';

export interface Checkpoint {
  /** As the trainer counts them. */
  epochs: number;
  epochsLeft: number | null;
}

export class Checkpoints {
  readonly #parse = createLineParser();
  readonly #lines = new LineSplitter((line) => this.#read(line));
  #first: number | null = null;
  /** The latest epoch with a line, from 0. */
  #current = 0;
  #isCurrentDone = false;
  #totalEpochs: number | null = null;

  push(text: string): void {
    this.#lines.push(text);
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

  #after(epochs: number): Checkpoint | null {
    if (this.#first === null || epochs <= this.#first) return null;
    return { epochs, epochsLeft: this.#totalEpochs === null ? null : this.#totalEpochs - epochs };
  }

  #read(text: string): void {
    const { epoch, isEpochDone = false, totalEpochs } = this.#parse(text) ?? {};
    this.#totalEpochs = totalEpochs ?? this.#totalEpochs;
    if (epoch === undefined || epoch < 0) return;
    // One epoch behind is a slower rank. Further back, the trainer has begun another run.
    if (this.#first === null || epoch < this.#current - 1) [this.#first, this.#current] = [epoch, -1];
    if (epoch > this.#current) [this.#current, this.#isCurrentDone] = [epoch, isEpochDone];
    else if (epoch === this.#current) this.#isCurrentDone ||= isEpochDone;
  }
}

/** A resumed trainer may count on, or count from 0 with fewer epochs to go. One that starts over does neither. */
export function isBeyond(checkpoint: Checkpoint, earlier: Checkpoint | null): boolean {
  if (earlier === null) return true;
  const [left, wasLeft] = [checkpoint.epochsLeft, earlier.epochsLeft];
  return left !== null && wasLeft !== null ? left < wasLeft : checkpoint.epochs > earlier.epochs;
}
