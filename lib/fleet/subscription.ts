import { messageOf, WatchGpuError } from '../contract/error';
import type { GpuSample, MemoryRange } from '../contract/sample';
import type { SourceForecast, Subscriber, Subscription } from '../contract/source';
import { Client } from './prometheus/client';
import { readRoster, type FleetGpu } from './prometheus/roster';
import { forecastGpus } from './forecast-gpus';
import type { FleetSettings } from './options';

export function partialError({ warnings }: Client): WatchGpuError | null {
  if (warnings.size === 0) return null;
  const message = `GPUs or history may be missing, because Prometheus warned: ${[...warnings].join('; ')}`;
  return new WatchGpuError('prometheus-partial', message);
}

/**
 * Reads the fleet each interval, and forecasts it each step. The history is Prometheus's alone: none is kept here, so
 * data that comes late, or was missing from one reply, is there the next time.
 */
export class FleetSubscription implements Subscription {
  readonly #settings: FleetSettings;
  readonly #subscriber: Subscriber;
  readonly #closer = new AbortController();
  #timer: NodeJS.Timeout;
  #keepsProcessAlive = true;
  #forecasts = new Map<string, SourceForecast>();
  /** By Prometheus's clock, in seconds. */
  #forecastAt = -Infinity;
  /** A warning is reported once, until a whole pass has none. */
  #isPartial = false;

  constructor(settings: FleetSettings, subscriber: Subscriber) {
    this.#settings = settings;
    this.#subscriber = subscriber;
    this.#timer = this.#pollIn(0);
  }

  takeRanges(): Map<string, MemoryRange> {
    return new Map();
  }

  takeForecasts(): Map<string, SourceForecast> {
    const forecasts = this.#forecasts;
    this.#forecasts = new Map();
    return forecasts;
  }

  keepProcessAlive(keep: boolean): void {
    this.#keepsProcessAlive = keep;
    this.#timer[keep ? 'ref' : 'unref']();
  }

  close(): void {
    this.#closer.abort();
    clearTimeout(this.#timer);
  }

  #pollIn(ms: number): NodeJS.Timeout {
    const timer = setTimeout(() => void this.#poll(), ms);
    return this.#keepsProcessAlive ? timer : timer.unref();
  }

  async #poll(): Promise<void> {
    const { signal } = this.#closer;
    const client = new Client(this.#settings.endpoint, this.#settings.timeoutMs, signal);
    const outcome = await this.#read(client).catch((cause: unknown) =>
      cause instanceof WatchGpuError ? cause : new WatchGpuError('prometheus-failed', messageOf(cause), { cause }),
    );
    if (signal.aborted) return;
    // Counted from the end of a pass, so that a slow Prometheus gets a rest.
    this.#timer = this.#pollIn(this.#subscriber.intervalMs);
    if (outcome instanceof WatchGpuError) return this.#subscriber.onError(outcome);

    const [partial, wasWholePass] = [partialError(client), this.#forecasts.size > 0];
    if (partial && !this.#isPartial) this.#subscriber.onError(partial);
    if (partial || wasWholePass) this.#isPartial = partial !== null;
    if (!signal.aborted) this.#subscriber.onSamples(outcome);
  }

  async #read(client: Client): Promise<GpuSample[]> {
    const roster = await readRoster(client, this.#settings);
    const now = roster[0]!.sample.time / 1000;
    if (Math.abs(now - this.#forecastAt) >= this.#settings.stepSeconds) await this.#forecast(client, roster, now);
    return roster.map((gpu) => gpu.sample);
  }

  async #forecast(client: Client, roster: readonly FleetGpu[], now: number): Promise<void> {
    for (const [id, { forecast, beganAt }] of await forecastGpus(client, roster, this.#settings)) {
      this.#forecasts.set(id, { forecast, isNewJob: beganAt !== null && now + beganAt > this.#forecastAt });
    }
    this.#forecastAt = now;
  }
}
