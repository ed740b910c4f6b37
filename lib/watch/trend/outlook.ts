// A forecast on one axis, put in the terms that users get: epochs and seconds from now.
import type { GrowthRate, TimeLeft } from '../../contract/events';
import type { Forecast, Interval, Level, Trend } from '../../contract/forecast';
import { CRITICAL_EPOCHS, CRITICAL_SECONDS } from '../../forecast/forecast';
import type { Schedule } from '../progress/schedule';

export interface Outlook extends GrowthRate, TimeLeft {
  trend: Trend;
  level: Level;
  /** When the growth began, in seconds on the watcher's clock. */
  growingSince: number | null;
  /** How long the job lasts, at worst, from where the growth began. */
  lifetimeEpochs: number | null;
  basis: 'epoch' | 'seconds';
}

export const UNKNOWN_OUTLOOK: Outlook = {
  trend: 'unknown',
  level: 'ok',
  growthBytesPerEpoch: null,
  growthBytesPerSecond: null,
  epochsLeft: null,
  secondsLeft: null,
  growingSince: null,
  lifetimeEpochs: null,
  basis: 'seconds',
};

export const SEVERITY: Record<Level, number> = { ok: 0, warning: 1, critical: 2 };
const CERTAINTY: Record<Trend, number> = { unknown: 0, stable: 1, creep: 2 };

/** The more pressing of two outlooks; the first when they are alike. */
export function graver(first: Outlook, second: Outlook): Outlook {
  const difference = SEVERITY[second.level] - SEVERITY[first.level] || CERTAINTY[second.trend] - CERTAINTY[first.trend];
  return difference > 0 ? second : first;
}

export function outlookByEpoch(forecast: Forecast, growingSince: number | null, schedule: Schedule): Outlook {
  const { fullAt, growthBytesPerUnit: growth } = forecast;
  if (fullAt === null || growth === null) return { ...UNKNOWN_OUTLOOK, trend: forecast.trend, basis: 'epoch' };
  const { secondsPerEpoch, position } = schedule;
  const epochsLeft = convert(fullAt, (at) => Math.max(0, at - position));
  const secondsLeft = secondsPerEpoch === null ? null : convert(epochsLeft, (epochs) => epochs * secondsPerEpoch);
  return {
    trend: 'creep',
    level: grade(forecast.level, epochsLeft, secondsLeft),
    growthBytesPerEpoch: growth,
    growthBytesPerSecond: secondsPerEpoch && growth / secondsPerEpoch,
    epochsLeft,
    secondsLeft,
    growingSince,
    lifetimeEpochs: fullAt.low - forecast.growingSince! + 1,
    basis: 'epoch',
  };
}

export function outlookByTime(
  forecast: Forecast,
  { secondsPerEpoch, now }: Pick<Schedule, 'secondsPerEpoch' | 'now'>,
): Outlook {
  const { fullAt, growingSince, growthBytesPerUnit: growth } = forecast;
  if (fullAt === null || growth === null) return { ...UNKNOWN_OUTLOOK, trend: forecast.trend };
  const secondsLeft = convert(fullAt, (at) => Math.max(0, at - now));
  const epochsLeft = secondsPerEpoch === null ? null : convert(secondsLeft, (seconds) => seconds / secondsPerEpoch);
  return {
    trend: 'creep',
    level: grade(forecast.level, epochsLeft, secondsLeft),
    growthBytesPerEpoch: secondsPerEpoch && growth * secondsPerEpoch,
    growthBytesPerSecond: growth,
    epochsLeft,
    secondsLeft,
    growingSince,
    lifetimeEpochs: secondsPerEpoch && (fullAt.low - growingSince!) / secondsPerEpoch,
    basis: 'seconds',
  };
}

// The forecast knows one axis; critical is two epochs or five minutes.
function grade(level: Level, epochsLeft: Interval | null, secondsLeft: Interval | null): Level {
  const isCritical =
    (epochsLeft && epochsLeft.expected <= CRITICAL_EPOCHS) || (secondsLeft && secondsLeft.expected <= CRITICAL_SECONDS);
  return level !== 'ok' && isCritical ? 'critical' : level;
}

export function convert({ low, expected, high }: Interval, to: (value: number) => number): Interval {
  return { low: to(low), expected: to(expected), high: to(high) };
}
