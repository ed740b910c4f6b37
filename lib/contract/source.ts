// The one seam between the watcher and the world. Only `GpuSource` is public.
import type { WatchGpuError } from './error';
import type { Forecast } from './forecast';
import { wrongType } from './misuse';
import type { GpuSample, MemoryRange } from './sample';

declare const opaque: unique symbol;

/** Where readings come from. Only this package's factories, such as `mockNvml`, make one. */
export interface GpuSource {
  readonly [opaque]: true;
}

export const PLATFORMS = ['linux', 'windows', 'wsl2'] as const;
export type Platform = (typeof PLATFORMS)[number];

export interface Feed {
  /** The GPUs are other machines', so no job, log or process of this one has to do with them. */
  readonly isFleet?: boolean;
  /** Its clock is moved by a call that expects every event before it returns. */
  readonly isSimulated?: boolean;
  platform(): Platform | null;
  /** Milliseconds since the epoch, as samples have them. */
  time(): number;
  /** Milliseconds on a clock that never goes back. */
  now(): number;
  read(signal: AbortSignal | undefined): Promise<GpuSample[]>;
  /** Never calls the subscriber before it has returned. */
  subscribe(subscriber: Subscriber): Subscription;
  /** The probe gives null while the job cannot be seen. */
  probeJob(pid: number): () => JobReading | null;
  probeHost(): () => HostLoad | null;
}

export interface Subscriber {
  intervalMs: number;
  onSamples(samples: GpuSample[]): void;
  onError(error: WatchGpuError): void;
}

export interface Subscription {
  /** By device id, the extremes of the memory readings since the previous call. */
  takeRanges(): Map<string, MemoryRange>;
  /** By device id, those made since the previous call. With this, the watcher makes none of its own. */
  takeForecasts?(): Map<string, SourceForecast>;
  /** A hint that no other GPU is of interest. */
  narrowTo?(indices: number[]): void;
  keepProcessAlive?(keep: boolean): void;
  close(): void;
}

export interface SourceForecast {
  /** In seconds from the sample that it comes with. */
  forecast: Forecast;
  /** Another job has taken the device over since the previous forecast. */
  isNewJob: boolean;
}

export interface JobReading {
  /** The job and its descendants. */
  pids: ReadonlySet<number>;
  ram: HostRam | null;
}

/** Shares of the time of all the machine's cores. */
export interface HostLoad {
  cpuPercent: number;
  ioWaitPercent: number;
}

export interface HostRam {
  usedBytes: number;
  /** What the job could still take. */
  freeBytes: number;
  limit: 'machine' | 'cgroup';
}

// Registered, so that a source from one entry point works with a watcher from another.
const FEED = Symbol.for('watchgpu.feed');

export function asSource<Controls extends object>(controls: Controls, feed: Feed): Controls & GpuSource {
  return Object.defineProperty(controls, FEED, { value: feed }) as Controls & GpuSource;
}

export function feedOf(source: unknown): Feed {
  const feed = (Object(source) as { [FEED]?: Feed })[FEED];
  if (feed === undefined) throw wrongType('source', "a source made by watchgpu, such as mockNvml()'s", source);
  return feed;
}
