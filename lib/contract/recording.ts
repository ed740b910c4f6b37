import type { Estimate, Plan } from './estimate';
import type { Bottleneck, GrowthRate, StepPosition, WatchEvent } from './events';
import type { Interval, Level, Trend } from './forecast';
import type { Leak } from './leak';

/** May gain members. */
export type RecordingFormat =
  | 'watchgpu'
  | 'nvidia-smi-query'
  | 'nvidia-smi-table'
  | 'nvidia-smi-dmon'
  | 'trainer-log'
  | 'gpustat'
  | 'gpustat-json'
  | 'wandb'
  | 'named-column';

export const MEMORY_UNITS = ['bytes', 'KiB', 'MiB', 'GiB', 'KB', 'MB', 'GB', 'percent'] as const;
/** KB, MB and GB are powers of 1000. `percent` is of the card. */
export type MemoryUnit = (typeof MEMORY_UNITS)[number];

/** What every `at` counts. A file with no clock has epochs or readings. May gain members. */
export type RecordingAxis = 'seconds' | 'epochs' | 'readings';

/** One reading, or several neighbours merged: `at` is then that of the highest, and utilization is their mean. */
export interface RecordedPoint {
  at: number;
  usedBytes: number | null;
  utilizationPercent: number | null;
}

export interface EpochEnd {
  at: number;
  completed: number;
}

/** A band that opens at (`at`, `usedBytes`) and meets `capacityBytes` between `fullAt.low` and `fullAt.high`. */
export interface RecordedForecast {
  at: number;
  usedBytes: number;
  capacityBytes: number;
  /** On the recording's axis. It may lie far past the end of the recording, and of the job. */
  fullAt: Interval;
  /** `ok`: the job was expected to end first. */
  level: Level;
}

type Placed<Event> = Event extends unknown
  ? Omit<Event, 'time'> & {
      at: number;
      /** Milliseconds since the epoch; null where the file does not tell. */
      time: number | null;
    }
  : never;

/** What the watcher would have emitted, and where in the recording. */
export type RecordedEvent = Placed<Exclude<WatchEvent, { type: 'sample' }>>;

export interface RecordedDevice extends GrowthRate {
  id: string;
  index: number;
  /** The GPU's machine or tracked run. Only where the file holds several; gpustat's first machine has none. */
  host?: string;
  name: string | null;
  samples: number;
  totalBytes: number | null;
  /** The level of `series` at which memory runs out. */
  capacityBytes: number | null;
  peakUsedBytes: number | null;
  meanUtilizationPercent: number | null;
  /** This, `level` and the growth are as of the end. */
  trend: Trend;
  level: Level;
  /** In order, and at most 2,000. Merging keeps the peaks. */
  series: RecordedPoint[];
  /** In order, and at most 2,000: of more, every second or fourth, and so on. */
  epochEnds: EpochEnd[];
  /** As of the end. Null unless memory was growing towards a known capacity. */
  forecast: RecordedForecast | null;
  /** As of the first `oom-risk` that growth on this device raised. */
  firstWarning: RecordedForecast | null;
  /** For a job seen too briefly for a `bottleneck` event: what that would say if the job went on so. */
  suspectedBottlenecks: Placed<Bottleneck>[];
}

export interface Recording extends StepPosition {
  format: RecordingFormat;
  /** The readings came from `mockNvml` or the demo. */
  isSimulated: boolean;
  axis: RecordingAxis;
  /** The `at` of the last reading. */
  endsAt: number;
  /** When `at` was 0, in milliseconds since the epoch. A file's time with no zone is read as UTC. */
  startTime: number | null;
  /** What the sizes measure: the whole device, or PyTorch's figure as a trainer printed it. */
  memory: 'device' | 'reserved' | 'allocated';
  /** The runs of a watcher that were replayed; 1 for other formats. */
  runs: number;
  /** Of the last run, as are `totalEpochs`, the steps, `estimate` and `plan`. */
  epochsCompleted: number;
  totalEpochs: number | null;
  /** By `host`, then by index. */
  devices: RecordedDevice[];
  /** In order. Past 10,000 of one type, further ones are counted in a note. */
  events: RecordedEvent[];
  /** From the probe: those that stood at the end of the last run, largest first. */
  leaks: Leak[];
  /** With a job. */
  estimate: Estimate | null;
  plan: Plan | null;
  /** What the file lacks, what was assumed and what was skipped, in sentences. */
  notes: string[];
}
