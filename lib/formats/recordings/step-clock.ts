import type { StepCount, StepTiming } from '../../trainers/shared/progress-line';

/** Gives seconds since the start. It never goes back, so runs stand side by side. */
export type StepClock = (step: StepCount & StepTiming, isRestart: boolean) => number;

/** For a log whose lines have no time of day. Null unless they say how long the steps took. */
export function stepClockFor(first: StepTiming): StepClock | null {
  if ((first.elapsedSeconds ?? first.secondsPerStep) === undefined) return null;
  let [seconds, runBeganAt] = [0, 0];
  let latest: number | undefined;
  return ({ completed, elapsedSeconds, secondsPerStep = 0 }, isRestart) => {
    if (isRestart) runBeganAt = seconds;
    const steps = Math.max(0, completed - (latest ?? completed));
    latest = completed;
    if (elapsedSeconds === undefined) return (seconds += steps * secondsPerStep);
    return (seconds = Math.max(seconds, runBeganAt + elapsedSeconds));
  };
}
