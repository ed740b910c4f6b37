import type { StepCount } from '../trainers/shared/progress-line';

/** Tells a run that moves on from one that begins again, and from a rank that lags. */
export class StepCounter {
  #latest: StepCount | null = null;
  /** The step of the line before the latest, which a slower rank may yet print. */
  #previous = 0;

  /** Null for a step that is no news. */
  take(step: StepCount): { isRestart: boolean } | null {
    const { completed, totalSteps } = step;
    if (!Number.isSafeInteger(completed) || totalSteps === 0 || completed > (totalSteps ?? Infinity)) return null;
    const latest = this.#latest;
    const isReplanned = latest !== null && latest.totalSteps !== totalSteps;
    if (latest && !isReplanned && completed <= latest.completed && completed >= this.#previous) return null;
    const isRestart = latest !== null && completed < latest.completed;
    [this.#previous, this.#latest] = [latest && !isRestart ? latest.completed : completed, step];
    return { isRestart };
  }
}
