// An outlook in the terms of a trainer that counts steps.
import type { StepForecast } from '../../contract/events';
import { convert, type Outlook } from './outlook';
import type { Schedule } from '../progress/schedule';

export function inSteps({ secondsLeft, growthBytesPerSecond }: Outlook, { secondsPerStep }: Schedule): StepForecast {
  if (secondsPerStep === null) return { stepsLeft: null, growthBytesPerStep: null };
  return {
    stepsLeft: secondsLeft && convert(secondsLeft, (seconds) => seconds / secondsPerStep),
    growthBytesPerStep: growthBytesPerSecond && growthBytesPerSecond * secondsPerStep,
  };
}

/** A forecast is kept for a while, and may be older than the news of when the job ends. */
export function untilLastStep(outlook: Outlook, schedule: Schedule): Outlook {
  if (outlook.level === 'ok') return outlook;
  const endsFirst = schedule.now + outlook.secondsLeft!.expected > (schedule.lastStepAt ?? Infinity);
  return endsFirst ? { ...outlook, level: 'ok' } : outlook;
}
