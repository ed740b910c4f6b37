import { MiB } from '../../contract/units';

const BATCH_SAMPLES = 4;
const BATCH_SECONDS = 4;
const MOST_SECONDS_APART = 600;
const SHARE_OF_AGE = 0.1;
const SHARE_OF_HEADROOM = 0.05;
const LEAST_MOVEMENT_BYTES = 8 * MiB;

type IsDue = (now: number, samplePeakBytes: number, capacityBytes: number, growingSince: number | null) => boolean;

/** Forecasting at every sample would cost CPU and say nothing new. It is due when memory has moved or the last is stale. */
export function forecastPacer(): IsDue {
  let beganAt: number | null = null;
  let lastForecast = { at: -Infinity, peakBytes: 0 };
  /** A few samples are judged together, by their peak, so that noise does not pass for movement. */
  let batch = { beganAt: -Infinity, samples: 0, peakBytes: 0 };

  return (now, samplePeakBytes, capacityBytes, growingSince) => {
    beganAt ??= now;
    if (samplePeakBytes > batch.peakBytes) batch.peakBytes = samplePeakBytes;
    if (++batch.samples < BATCH_SAMPLES && now - batch.beganAt < BATCH_SECONDS) return false;
    const { peakBytes } = batch;
    batch = { beganAt: now, samples: 0, peakBytes: 0 };

    const [moved, waited] = [Math.abs(peakBytes - lastForecast.peakBytes), now - lastForecast.at];
    const hasMoved = moved >= LEAST_MOVEMENT_BYTES && moved >= SHARE_OF_HEADROOM * (capacityBytes - peakBytes);
    const isStale = waited >= MOST_SECONDS_APART || waited >= SHARE_OF_AGE * (now - (growingSince ?? beganAt));
    if (hasMoved || isStale) lastForecast = { at: now, peakBytes };
    return hasMoved || isStale;
  };
}
