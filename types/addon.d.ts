// The contract of the addon in native/. Private: the package's public types are generated from lib/.

export interface Addon {
  /**
   * Joins the sampling thread and returns the connection's id. `onReading` gets a `RawReading` as JSON.
   * A watching connection has memory polled between readings; any other gets everything read afresh.
   * A connection does not keep the process alive.
   */
  open(onReading: (json: string) => void, watching: boolean): number;
  /** Returns at once, even if the driver hangs. A reading that is already on its way may still arrive. */
  close(connection: number): void;
  request(connection: number): void;
  /** Limits later readings to these GPUs. */
  select(connection: number, indices: Uint32Array): void;
  /** `RawRange[]` as JSON, for the time since the previous call. Makes no NVML call. */
  takeRanges(connection: number): string;
  /** How long the NVML call in flight has taken so far. */
  blockedMs(): number;
  /** Rises when any process has read from our stdin since the previous call. Null where that cannot be told. */
  countInputReads(): number | null;
}

/** What the addon adds on Windows. A call that takes `start` does nothing to a later process with that PID. */
export interface WindowsAddon extends Addon {
  /** A `RawProcess` as JSON. `null` if there is none, or it is not ours to look at. */
  readProcess(pid: number): string;
  /** `RawProcess[]` as JSON, of the whole machine. Empty if Windows does not answer. */
  listProcesses(): string;
  /** Returns before it has ended. */
  endProcess(pid: number, start: number): void;
  /** A member's later children are members too. All are ended when it is closed or collected, or this process dies. */
  openJob(): JobObject;
  /** Windows may refuse, and the process then stays outside. */
  addToJob(job: JobObject, pid: number, start: number): void;
  /** `RawProcess[]` as JSON, of at most 4,096 members. */
  listJob(job: JobObject): string;
  closeJob(job: JobObject): void;
}

export interface JobObject {
  readonly kind: unique symbol;
}

export interface RawProcess {
  pid: number;
  /** It stays after the parent has gone, when the number may be another's. */
  parent: number;
  /** In microseconds since the epoch. */
  start: number;
  hasEnded: boolean;
  /** The RAM that it shares with no other process. Only `listProcesses` tells. */
  privateBytes: number | null;
}

export interface RawPlace {
  index: number;
  migSlot: number | null;
}

export interface RawRange extends RawPlace {
  floorBytes: number;
  peakBytes: number;
}

/** Text that is unknown is empty. */
export interface RawDevice extends RawPlace {
  uuid: string;
  name: string;
  /** NVML's return code from opening the device or reading its memory. */
  status: number;
  memory: { totalBytes: number; usedBytes: number; freeBytes: number } | null;
  utilizationPercent: number | null;
  temperatureC: number | null;
  powerMilliwatts: number | null;
  throttleMask: number | null;
  processes: { pid: number; name: string; kind: 'compute' | 'graphics' | 'mps'; usedBytes: number | null }[];
}

export interface RawReading {
  /** NVML's return code from starting it and counting the devices. */
  status: number;
  driverVersion: string;
  devices: RawDevice[];
}
