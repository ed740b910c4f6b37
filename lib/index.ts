export * from './core';
export type {
  AllocatorEvent,
  AllocatorFigures,
  AllocatorStatus,
  Bottleneck,
  BottleneckEvidence,
  BottleneckKind,
  CreepEvent,
  DeviceReport,
  DeviceStatus,
  EpochEvent,
  Holder,
  LowHeadroom,
  OomRisk,
  RiskCause,
  RiskCleared,
  RunReport,
  WatcherEvents,
  WatchEvent,
} from './contract/events';
export type { LeakCleared, LeakEvent } from './contract/leak';
export type { GpuProcess, GpuSample, SourceKind, ThrottleReason } from './contract/sample';
export type { GpuSource } from './contract/source';
export type { ReadOptions, WatchOptions } from './watch/options';
export { readGpus } from './watch/read-gpus';
export { watchGpu, type Watcher } from './watch/watcher';
export * from './replay';
export * from './fleet';
export * from './admission';
export * from './launch';
export * from './run';
export * from './detached';
export * from './trace';
export * from './dry-run';
