import type { StepCount } from '../../trainers/shared/progress-line';

interface Mark {
  seconds: number;
  completed: number;
}

/** Lines that came closer together than this were buffered, and say nothing of the pace. */
const LEAST_TIMED_SECONDS = 0.05;

/** The steps that a trainer prints, and how long one takes. */
export class StepPace {
  #count: StepCount | null = null;
  #latestAt = 0;
  /** The pace is timed from `older`, which moves up as the run doubles in length, and so leaves the warm-up behind. */
  #marks: { first: Mark; older: Mark; newer: Mark } | null = null;

  /** A mean, so that it holds the pauses for evaluation, as a rate of growth does. */
  secondsPerStep: number | null = null;

  get completed(): number | null {
    return this.#count?.completed ?? null;
  }

  /** Unknown again once the run has gone past it. */
  total(totalEpochs: number | null): number | null {
    if (this.#count === null) return null;
    const { completed, totalSteps, stepsPerEpoch } = this.#count;
    const total = totalSteps ?? (stepsPerEpoch && totalEpochs && stepsPerEpoch * totalEpochs);
    return total !== null && total >= completed ? total : null;
  }

  /** The step under way may be late, but those after it are still to come. */
  endsAt(total: number | null, now: number): number | undefined {
    if (total === null || this.secondsPerStep === null) return undefined;
    const seconds = (total - this.completed!) * this.secondsPerStep;
    return Math.max(this.#latestAt + seconds, now + seconds - this.secondsPerStep);
  }

  /** An old line tells where the run is, but not when it got there. */
  reach(count: StepCount, seconds: number, isBacklog: boolean): void {
    [this.#count, this.#latestAt] = [count, seconds];
    // A resumed run draws its bar at 0, and then jumps.
    if (isBacklog || count.completed === 0) return;
    const mark = { seconds, completed: count.completed };
    const marks = (this.#marks ??= { first: mark, older: mark, newer: mark });
    const { first, older, newer } = marks;
    if (seconds - older.seconds < LEAST_TIMED_SECONDS || mark.completed <= older.completed) return;
    this.secondsPerStep = (seconds - older.seconds) / (mark.completed - older.completed);
    if (mark.completed - newer.completed > newer.completed - first.completed)
      [marks.older, marks.newer] = [newer, mark];
  }
}
