import type { Interval, Level, Trend } from '../contract/forecast';
import { checkOptionalNumber, checkOptionNames } from '../contract/misuse';
import type { GpuSample } from '../contract/sample';
import { Client } from './prometheus/client';
import { readRoster } from './prometheus/roster';
import { creepMessage, deviceName, riskMessage } from '../watch/warnings/advice';
import { selectDevices } from '../watch/device-selection';
import { checkReadOptions, type ReadOptions } from '../watch/options';
import { outlookByTime, UNKNOWN_OUTLOOK } from '../watch/trend/outlook';
import { forecastGpus, type JobForecast } from './forecast-gpus';
import { PROMETHEUS_OPTIONS, settingsOf, type FleetSettings, type PrometheusOptions } from './options';

export interface FleetOptions extends PrometheusOptions, Omit<ReadOptions, 'source'> {
  /** Forecast as of this moment, in milliseconds since the epoch. Default: now, by Prometheus's clock. */
  time?: number | undefined;
}

export interface FleetDevice extends GpuSample {
  trend: Trend;
  level: Level;
  growthBytesPerSecond: number | null;
  secondsLeft: Interval | null;
  /** How many points of history belong to the job that runs now. */
  points: number;
  /** The creep in words, or null. */
  message: string | null;
}

export interface FleetForecast {
  /** Milliseconds since the epoch. */
  time: number;
  stepSeconds: number;
  /** In order of host and index. */
  devices: FleetDevice[];
  /** What Prometheus said beside its answers. With any, GPUs or history may be missing. */
  warnings: string[];
}

/** Forecasts every GPU that a Prometheus knows, once, from the history that it holds. */
export function forecastFleet(options: FleetOptions): Promise<FleetForecast> {
  checkOptionNames('forecastFleet', options, [...PROMETHEUS_OPTIONS, 'devices', 'signal', 'time']);
  checkReadOptions({ devices: options.devices, signal: options.signal });
  checkOptionalNumber('time', options.time, { min: 0 });
  return pass(settingsOf(options), options);
}

async function pass(settings: FleetSettings, { devices, signal, time }: FleetOptions): Promise<FleetForecast> {
  const client = new Client(settings.endpoint, settings.timeoutMs, signal);
  const roster = await readRoster(client, settings, time);
  const samples = roster.map((gpu) => gpu.sample);
  const { selected, error } = selectDevices(samples, devices);
  if (error) throw error;
  const wanted = new Set(selected);
  const gpus = roster.filter((gpu) => wanted.has(gpu.sample));
  const forecasts = await forecastGpus(client, gpus, settings);
  return {
    time: selected[0]!.time,
    stepSeconds: settings.stepSeconds,
    devices: selected.map((sample) => toDevice(sample, forecasts.get(sample.id))),
    warnings: [...client.warnings],
  };
}

function toDevice(sample: GpuSample, job: JobForecast | undefined): FleetDevice {
  const outlook = job ? outlookByTime(job.forecast, { now: 0, secondsPerEpoch: null }) : UNKNOWN_OUTLOOK;
  const { trend, level, growthBytesPerSecond, secondsLeft } = outlook;
  const subject = `Memory on ${deviceName(sample)}`;
  const creep = trend === 'creep' ? creepMessage(subject, outlook, null) : null;
  const message = level === 'ok' ? creep : riskMessage(subject, outlook, 'creep', null);
  return { ...sample, trend, level, growthBytesPerSecond, secondsLeft, points: job?.points ?? 0, message };
}
