import type { StepCount, StepTiming } from '../../trainers/shared/progress-line';

/** The clock of a log whose lines have no time of day, but say how long the steps took. */
export class StepClock {
  #seconds = 0;
  #runBeganAt = 0;
  #completed: number | null = null;

  static canTime({ elapsedSeconds, secondsPerStep }: StepTiming): boolean {
    return (elapsedSeconds ?? secondsPerStep) !== undefined;
  }

  /** Seconds since the start. It never goes back, so runs stand side by side. */
  advance({ completed, elapsedSeconds, secondsPerStep = 0 }: StepCount & StepTiming, isRestart: boolean): number {
    if (isRestart) this.#runBeganAt = this.#seconds;
    const steps = Math.max(0, completed - (this.#completed ?? completed));
    this.#completed = completed;
    if (elapsedSeconds === undefined) return (this.#seconds += steps * secondsPerStep);
    return (this.#seconds = Math.max(this.#seconds, this.#runBeganAt + elapsedSeconds));
  }
}
