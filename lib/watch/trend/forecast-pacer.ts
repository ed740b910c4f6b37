import { MiB } from '../../contract/units';

const BATCH_SAMPLES = 4;
const BATCH_SECONDS = 4;
const MOST_SECONDS_APART = 600;
const SHARE_OF_AGE = 0.1;
const SHARE_OF_HEADROOM = 0.05;
const LEAST_MOVEMENT_BYTES = 8 * MiB;

/** Forecasting at every sample would cost CPU and say nothing new. It is due when memory has moved or the last is stale. */
export class ForecastPacer {
  #beganAt: number | null = null;
  #lastForecast = { at: -Infinity, peakBytes: 0 };
  /** A few samples are judged together, by their peak, so that noise does not pass for movement. */
  #batch = { beganAt: -Infinity, samples: 0, peakBytes: 0 };

  isDue(now: number, samplePeakBytes: number, capacityBytes: number, growingSince: number | null): boolean {
    this.#beganAt ??= now;
    const batch = this.#batch;
    if (samplePeakBytes > batch.peakBytes) batch.peakBytes = samplePeakBytes;
    if (++batch.samples < BATCH_SAMPLES && now - batch.beganAt < BATCH_SECONDS) return false;
    this.#batch = { beganAt: now, samples: 0, peakBytes: 0 };

    const { peakBytes } = batch;
    const [moved, waited] = [Math.abs(peakBytes - this.#lastForecast.peakBytes), now - this.#lastForecast.at];
    const hasMoved = moved >= LEAST_MOVEMENT_BYTES && moved >= SHARE_OF_HEADROOM * (capacityBytes - peakBytes);
    const isStale = waited >= MOST_SECONDS_APART || waited >= SHARE_OF_AGE * (now - (growingSince ?? this.#beganAt));
    if (hasMoved || isStale) this.#lastForecast = { at: now, peakBytes };
    return hasMoved || isStale;
  }
}
