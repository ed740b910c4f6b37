import type { Job } from '../contract/job';
import { checkOptionalNumber, checkOptionNames, isPath, wrongType } from '../contract/misuse';
import { feedOf, type Feed, type GpuSource } from '../contract/source';
import { machineFeed } from '../telemetry/machine-feed';
import { checkDevices, type DeviceSelectors } from './device-selection';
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

const READ_OPTIONS = ['devices', 'source', 'signal'];
const LOCAL_OPTIONS = ['pid', 'progress', 'probe', 'totalEpochs', 'job', 'record'] as const;
const LONGEST_INTERVAL_MS = 24 * 3600 * 1000;

export function checkReadOptions(options: ReadOptions): void {
  checkOptionNames('readGpus', options, READ_OPTIONS);
  checkShared(options);
}

export function checkWatchOptions(options: WatchOptions): void {
  checkOptionNames('watchGpu', options, [...READ_OPTIONS, 'intervalMs', ...LOCAL_OPTIONS]);
  checkShared(options);
  const local = LOCAL_OPTIONS.find((name) => options[name] !== undefined);
  if (local !== undefined && feedFor(options).isFleet) {
    throw new TypeError(`${local} is for a run on this machine, and cannot be used with a Prometheus source`);
  }
  checkOptionalNumber('intervalMs', options.intervalMs, { min: 1, max: LONGEST_INTERVAL_MS });
  checkOptionalNumber('pid', options.pid, { min: 1, integer: true });
  checkOptionalNumber('totalEpochs', options.totalEpochs, { min: 1, integer: true });
  checkProgress(options.progress);
  if (options.probe !== undefined && !isProgressInput(options.probe))
    throw wrongType('probe', "the path in the job's WATCHGPU_PROBE, or a readable stream", options.probe);
  if (options.record !== undefined) checkPath('record', options.record);
}

export function checkPath(name: string, path: unknown): void {
  if (!isPath(path)) throw wrongType(name, "a file's path", path);
}

export function feedFor({ source }: ReadOptions): Feed {
  return source === undefined ? machineFeed : feedOf(source);
}

function checkShared(options: ReadOptions): void {
  const { devices, signal } = options;
  checkDevices(devices);
  feedFor(options);
  checkSignal(signal);
}

export function checkSignal(signal: AbortSignal | undefined): void {
  // Not instanceof: test runners have an AbortSignal of their own.
  if (signal !== undefined && typeof (signal as Partial<AbortSignal> | null)?.aborted !== 'boolean') {
    throw wrongType('signal', 'an AbortSignal', signal);
  }
}
