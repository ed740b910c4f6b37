import type { ErrorCode, WatchGpuError } from './error';
import type { Estimate, Plan } from './estimate';
import type { Interval, Level, Trend } from './forecast';
import type { HeldMemory, Leak, LeakCleared, LeakEvent } from './leak';
import type { Remedy } from './remedy';
import type { GpuProcess, GpuSample, SourceKind } from './sample';
import type { HostRam } from './source';

/** What every event about a device begins with. */
export interface DeviceEvent {
  /** Milliseconds since the epoch. */
  time: number;
  id: string;
  index: number;
  /** Only from Prometheus. */
  host?: string;
  source: SourceKind;
}

/** May gain members. */
export type RiskCause = 'creep' | 'other-process' | 'capacity' | 'host-ram';

export interface Holder extends GpuProcess {
  /** Null without the `pid` option, or until one of the job's PIDs has been seen on a GPU. */
  owner: 'job' | 'neighbour' | null;
}

export interface EpochEvent extends DeviceEvent {
  completed: number;
  totalEpochs: number | null;
  peakUsedBytes: number | null;
  floorUsedBytes: number | null;
  /** The highest figure that the trainer printed in this epoch. */
  trainerBytes: number | null;
}

export interface GrowthRate {
  growthBytesPerEpoch: number | null;
  growthBytesPerSecond: number | null;
}

export interface TimeLeft {
  epochsLeft: Interval | null;
  secondsLeft: Interval | null;
}

/** Null unless the trainer prints its steps. */
export interface StepForecast {
  growthBytesPerStep: number | null;
  /** Until memory is full. */
  stepsLeft: Interval | null;
}

/** As the trainer prints them; null where it does not. */
export interface StepPosition {
  stepsCompleted: number | null;
  totalSteps: number | null;
}

export interface CreepEvent extends DeviceEvent, GrowthRate, Pick<StepForecast, 'growthBytesPerStep'> {
  memory: 'gpu' | 'host';
  process: Holder | null;
  message: string;
}

export interface OomRisk extends DeviceEvent, GrowthRate, TimeLeft, StepForecast {
  /** Critical: full within two epochs or five minutes. */
  level: 'warning' | 'critical';
  cause: RiskCause;
  process: Holder | null;
  /** Those that the probe has named, and that account for the growth. */
  leaks: Leak[];
  message: string;
  remedies: Remedy[];
}

export interface RiskCleared extends DeviceEvent {
  cause: RiskCause;
  /**
   * Only `averted` is good news. `came-true`: memory filled, and has come free since. `job-gone`: the job left or began
   * again, perhaps after an OOM between two readings. May gain members.
   */
  outcome: 'averted' | 'came-true' | 'job-gone';
}

export interface LowHeadroom extends DeviceEvent {
  freeBytes: number;
  /** Largest first. */
  holders: Holder[];
  message: string;
}

/** May gain members. */
export type BottleneckKind =
  'input-pipeline' | 'small-batch' | 'thermal-throttling' | 'power-throttling' | 'shared-gpu' | 'memory-spill';

/** Means over the time that was judged, unless the name says otherwise. */
export interface BottleneckEvidence {
  seconds: number;
  utilizationPercent: number;
  /** The standard deviation of utilization, in points. */
  utilizationSpread: number;
  peakUsedBytes: number | null;
  capacityBytes: number | null;
  temperatureC: number | null;
  powerWatts: number | null;
  /** The share of the working samples in which the driver said that heat slowed the card. */
  thermalThrottlePercent: number | null;
  hostCpuPercent: number | null;
  hostIoWaitPercent: number | null;
  /** Those that share the device, largest first. The job is left out where it is known. */
  processes: Holder[];
}

export interface Bottleneck extends DeviceEvent {
  kind: BottleneckKind;
  message: string;
  evidence: BottleneckEvidence;
  /** For `small-batch` and `memory-spill`, with the `job` option: the largest batch that fits. */
  maxBatchSize: number | null;
  /** For `small-batch`: how many times the batch would fit. */
  batchFactor: number | null;
  remedies: Remedy[];
  wontHelp: string[];
}

/** PyTorch's own figures, from the probe, summed over the job's processes on one device. */
export interface AllocatorFigures {
  allocatedBytes: number;
  reservedBytes: number;
  /** Since the job began, or last reset PyTorch's peak. */
  peakAllocatedBytes: number;
  /** What stays allocated between steps. */
  floorBytes: number;
  /** Free pieces of segments that are partly in use, and so cannot be given back. */
  splitBytes: number;
  /** How often a request was refused until the cache had been emptied. */
  retries: number;
}

export interface AllocatorEvent extends DeviceEvent, AllocatorFigures {
  /** May gain members. */
  state: 'leak' | 'cache' | 'fragmentation';
  message: string;
  remedies: Remedy[];
}

export interface AllocatorStatus extends AllocatorFigures {
  state: AllocatorEvent['state'] | 'stable' | 'unknown';
}

export interface WatcherEvents {
  sample: [GpuSample];
  epoch: [EpochEvent];
  creep: [CreepEvent];
  'oom-risk': [OomRisk];
  'risk-cleared': [RiskCleared];
  'low-headroom': [LowHeadroom];
  bottleneck: [Bottleneck];
  allocator: [AllocatorEvent];
  leak: [LeakEvent];
  'leak-cleared': [LeakCleared];
  'source-error': [WatchGpuError];
}

/** Written as keys, so that the compiler notices one that is missing. */
export const EVENT_TYPES = Object.keys({
  sample: 0,
  epoch: 0,
  creep: 0,
  'oom-risk': 0,
  'risk-cleared': 0,
  'low-headroom': 0,
  bottleneck: 0,
  allocator: 0,
  leak: 0,
  'leak-cleared': 0,
  'source-error': 0,
} satisfies Record<keyof WatcherEvents, 0>) as readonly (keyof WatcherEvents)[];

export interface ErrorRecord {
  code: ErrorCode;
  message: string;
}

/** What `for await` yields: an event's payload as plain JSON, with its name as `type`. May gain members. */
export type WatchEvent = {
  [Type in keyof WatcherEvents]: { type: Type } & (Type extends 'source-error' ? ErrorRecord : WatcherEvents[Type][0]);
}[keyof WatcherEvents];

export interface Assessment extends GrowthRate, TimeLeft, StepForecast {
  trend: Trend;
  level: Level;
  /** The warning in force, as it was last emitted. */
  risk: OomRisk | null;
}

export interface DeviceStatus extends Assessment, StepPosition {
  id: string;
  index: number;
  /** Only from Prometheus. */
  host?: string;
  name: string | null;
  source: SourceKind;
  sample: GpuSample;
  lowHeadroom: boolean;
  /** Those in force, as they were emitted. */
  bottlenecks: Bottleneck[];
  epochsCompleted: number;
  totalEpochs: number | null;
  /** Optimizer steps. This and `allocator` come from the probe. */
  steps: number | null;
  allocator: AllocatorStatus | null;
  /** The job's host memory, on the device that `host-ram` risks name. */
  hostRam: (HostRam & Assessment) | null;
  /** With the `job` option, on the job's device. */
  estimate: Estimate | null;
  /** While it is set, the rest may be out of date. */
  error: ErrorRecord | null;
}

export interface DeviceReport extends GrowthRate {
  id: string;
  index: number;
  /** Only from Prometheus. */
  host?: string;
  name: string | null;
  source: SourceKind;
  samples: number;
  totalBytes: number | null;
  peakUsedBytes: number | null;
  leastFreeBytes: number | null;
  meanUtilizationPercent: number | null;
  trend: Trend;
  level: Level;
  /** The warning in force at the end, or when the job let go of the device just before. */
  finalRisk: OomRisk | null;
  /** The probe's last figures. */
  allocator: AllocatorStatus | null;
}

export interface RunReport extends StepPosition {
  durationSeconds: number;
  epochsCompleted: number;
  totalEpochs: number | null;
  /** Optimizer steps, from the probe. */
  steps: number | null;
  devices: DeviceReport[];
  /** The job's, with the `pid` option. */
  peakHostRamBytes: number | null;
  /** With the `job` option: calibrated on the run, and held against the room that its device had at the end. */
  estimate: Estimate | null;
  plan: Plan | null;
  /** From the probe: those that still stand, largest first. */
  leaks: Leak[];
  /** From the probe, if the job died for want of memory: the largest of each memory, largest first. */
  holdersAtFailure: HeldMemory[] | null;
  /** The latest 100. */
  risks: OomRisk[];
  /** The latest 100. */
  bottlenecks: Bottleneck[];
  /** The latest 100. */
  errors: ErrorRecord[];
}
