import type { StepCount } from '../trainers/shared/progress-line';

/** Tells a run that moves on from one that begins again, and from a rank that lags. Null for a step that is no news. */
export function createStepCounter(): (step: StepCount) => { isRestart: boolean } | null {
  let latest: StepCount | null = null;
  // The step of the line before the latest, which a slower rank may yet print.
  let previous = 0;
  return (step) => {
    const { completed, totalSteps } = step;
    if (!Number.isSafeInteger(completed) || totalSteps === 0 || completed > (totalSteps ?? Infinity)) return null;
    if (latest?.totalSteps === totalSteps && completed <= latest.completed && completed >= previous) return null;
    const isRestart = latest !== null && completed < latest.completed;
    [previous, latest] = [latest && !isRestart ? latest.completed : completed, step];
    return { isRestart };
  };
}
