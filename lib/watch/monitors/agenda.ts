import type { Later } from '../../background/later';

type Step = () => Later<void>;

/** Takes steps in order: at once, unless an earlier one still waits for an answer. */
export class Agenda {
  readonly #onProgress: () => void;
  readonly #onFailure: (error: unknown) => void;
  #steps: Step[] = [];
  #hasFailed = false;

  /** Resolves when no step is left. Null if none is. */
  pending: Promise<void> | null = null;

  /** Both are called only after a wait. A failure ends the agenda for good. */
  constructor(onProgress: () => void, onFailure: (error: unknown) => void) {
    this.#onProgress = onProgress;
    this.#onFailure = onFailure;
  }

  add(step: Step): void {
    if (this.#hasFailed) return;
    if (this.pending) return void this.#steps.push(step);
    const waiting = step();
    if (waiting) this.pending = this.#finish(waiting);
  }

  async #finish(first: Promise<void>): Promise<void> {
    try {
      await first;
      for (const step of this.#steps) {
        const waiting = step();
        if (!waiting) continue;
        this.#onProgress();
        await waiting;
      }
    } catch (error) {
      this.#hasFailed = true;
      this.#onFailure(error);
    }
    [this.#steps, this.pending] = [[], null];
    this.#onProgress();
  }
}
