import { MiB } from '../../lib/contract/units';
import { forecast, type ForecastOptions } from '../../lib/core';

export const series = (count: number, level: (i: number) => number) =>
  Array.from({ length: count }, (_, i) => level(i));
export const ramp = (count: number, from: number, step: number) => series(count, (i) => from + step * i);
export const flat = (count: number, level: number) => ramp(count, level, 0);

/** The forecast on a 16,000 MiB card. */
export function of(usedMiB: number[], options: Partial<ForecastOptions> = {}, spacing = 1) {
  const points = usedMiB.map((used, i) => ({ at: (i + 1) * spacing, usedBytes: used * MiB }));
  return forecast(points, { capacityBytes: 16_000 * MiB, ...options });
}

/** How many points there are when the first warning comes. Null if none does. */
export function warnedAt(usedMiB: number[], options: Partial<ForecastOptions> = {}, spacing = 1) {
  const index = usedMiB.findIndex((_, i) => of(usedMiB.slice(0, i + 1), options, spacing).level !== 'ok');
  return index < 0 ? null : index + 1;
}
