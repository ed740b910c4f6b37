import * as v from 'valibot';
import type { Job } from '../contract/job';
import { CHECKED_LATER, checkOptions, numberIn, PATH, SIGNAL } from '../contract/misuse';
import { feedOf, type Feed, type GpuSource } from '../contract/source';
import { machineFeed } from '../telemetry/machine-feed';
import { DEVICES, type DeviceSelectors } from './device-selection';
import { checkProgress, isProgressInput, type ProgressInput } from './progress/progress-input';

export interface ReadOptions {
  /** Indices or UUIDs. Default: all. */
  devices?: DeviceSelectors | undefined;
  /** Default: this machine's GPUs. */
  source?: GpuSource | undefined;
  signal?: AbortSignal | undefined;
}

export interface WatchOptions extends ReadOptions {
  /** Default: 1000, or a minute from Prometheus. Memory is read more often than this, and the peak is kept. */
  intervalMs?: number | undefined;
  /** The job. It and its descendants are told from neighbours, and their host RAM is forecast too. */
  pid?: number | undefined;
  /** The trainer's output: streams, or the paths of log files. */
  progress?: ProgressInput | readonly ProgressInput[] | undefined;
  /** What the Python probe writes: the file that the job's `WATCHGPU_PROBE` names, or a stream of its lines. */
  probe?: ProgressInput | undefined;
  /** Overrides a total that the trainer prints. */
  totalEpochs?: number | undefined;
  /** What is trained. The watcher then warns if it cannot fit, and calibrates its estimate on the live peak. */
  job?: Job | undefined;
  /** A file to append the run to, for `readRecording`. */
  record?: string | undefined;
}

const LONGEST_INTERVAL_MS = 24 * 3600 * 1000;

const READ_OPTIONS = { devices: DEVICES, source: CHECKED_LATER, signal: SIGNAL };
const LOCAL_OPTIONS = {
  pid: numberIn({ min: 1, integer: true }),
  progress: CHECKED_LATER,
  probe: v.custom(isProgressInput, "the path in the job's WATCHGPU_PROBE, or a readable stream"),
  totalEpochs: numberIn({ min: 1, integer: true }),
  job: CHECKED_LATER,
  record: PATH,
};
const WATCH_OPTIONS = {
  ...READ_OPTIONS,
  intervalMs: numberIn({ min: 1, max: LONGEST_INTERVAL_MS }),
  ...LOCAL_OPTIONS,
};

export function checkReadOptions(options: ReadOptions): void {
  checkOptions('readGpus', options, READ_OPTIONS);
  feedFor(options);
}

export function checkWatchOptions(options: WatchOptions): void {
  checkOptions('watchGpu', options, WATCH_OPTIONS);
  const local = Object.keys(LOCAL_OPTIONS).find((name) => options[name as keyof WatchOptions] !== undefined);
  if (feedFor(options).isFleet && local !== undefined) {
    throw new TypeError(`${local} is for a run on this machine, and cannot be used with a Prometheus source`);
  }
  checkProgress(options.progress);
}

export function feedFor({ source }: ReadOptions): Feed {
  return source === undefined ? machineFeed : feedOf(source);
}
