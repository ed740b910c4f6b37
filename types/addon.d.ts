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
