import type { Forecast } from '../contract/forecast';
import { forecastOrdered } from '../forecast/forecast';
import { latestJob } from './prometheus/step-history';
import type { Client } from './prometheus/client';
import { readHistories } from './prometheus/history';
import type { FleetGpu } from './prometheus/roster';
import type { FleetSettings } from './options';

/** Times are in seconds from that of the GPU's sample. */
export interface JobForecast {
  forecast: Forecast;
  points: number;
  beganAt: number | null;
}

/** By id. A GPU whose capacity is not known now is left out. `gpus` is not empty. */
export async function forecastGpus(
  client: Client,
  gpus: readonly FleetGpu[],
  { labels, historySeconds, stepSeconds: step }: FleetSettings,
): Promise<Map<string, JobForecast>> {
  const end = gpus[0]!.sample.time / 1000;
  // Each point covers the step before it.
  const range = { start: end - (Math.floor(historySeconds / step) - 1) * step, end, step };
  const readable = gpus.filter(({ sample: { usedBytes, freeBytes } }) => usedBytes !== null && freeBytes !== null);

  const forecasts = new Map<string, JobForecast>();
  await readHistories(client, readable, { labels, range }, ({ sample }, history) => {
    const { points, beganAt } = latestJob(history, sample.usedBytes!);
    const capacityBytes = sample.usedBytes! + sample.freeBytes!;
    const forecast = forecastOrdered(points, { capacityBytes, axis: 'seconds' });
    forecasts.set(sample.id, { forecast, points: points.length, beganAt });
  });
  return forecasts;
}
