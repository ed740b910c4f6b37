import type { Gpu, Observation } from './estimate';
import type { RunReport } from './events';
import type { Job } from './job';
import type { HeldMemory, Leak } from './leak';
import type { Remedy } from './remedy';

/** May gain members. */
export type Cause =
  | 'capacity'
  | 'fragmentation'
  | 'other-process'
  | 'creep'
  | 'oversized-allocation'
  | 'memory-cap'
  | 'pinned-host-memory'
  | 'host-ram'
  | 'shared-memory'
  | 'device-oom-unspecified'
  /** An error of another kind, or a training log with no failure. */
  | 'not-memory'
  /** Nothing in the text is recognised, or only an unknown error that speaks of memory. */
  | 'unknown';

/** May gain members. */
export type Phase = 'load' | 'forward' | 'backward' | 'optimizer' | 'validation' | 'dataloader' | 'unknown';

export interface Figures {
  requestedBytes: number | null;
  totalBytes: number | null;
  freeBytes: number | null;
  allocatedBytes: number | null;
  /** Allocated and cached together, whichever way the message gave it. */
  reservedBytes: number | null;
}

export interface Evidence {
  /** From 1, as `grep -n` counts: a bare carriage return starts no line. */
  line: number;
  /** Without colours and the logger's prefix. */
  text: string;
}

export interface DiagnoseOptions {
  /** Overrides what the log's banner says, option by option. */
  job?: Partial<Job> | undefined;
  /** The GPU of the run, as it was without the job. */
  gpu?: Gpu | undefined;
  /** Other runs of the job, as for `estimate`. */
  observed?: readonly Observation[] | undefined;
  exitCode?: number | null | undefined;
  /** Such as `SIGKILL`. */
  exitSignal?: string | null | undefined;
  /** What a watcher saw of the same run. */
  report?: RunReport | undefined;
}

export interface Diagnosis {
  cause: Cause;
  /** False where the cause is only the likeliest. The summary then says what to collect. */
  isCertain: boolean;
  phase: Phase;
  /** The server or other program that failed, such as `vLLM`. Null for a trainer, or where the log does not show it. */
  program: string | null;
  figures: Figures;
  /** From the log's banner and the `job` option. Its model may be one that `estimate` does not know. */
  job: Partial<Job> | null;
  gpu: { name: string | null; totalBytes: number | null } | null;
  summary: string;
  evidence: Evidence[];
  /** With `report`, for a job that ran out of memory: what the probe had named, and what held most at the end. */
  leaks: Leak[];
  holders: HeldMemory[];
  /** The one to try first is first. */
  remedies: Remedy[];
  /** The usual advice that is wrong for this cause. */
  wontHelp: string[];
}

export interface Diagnoser {
  /** The text may be cut anywhere. */
  push(text: string): void;
  end(): Diagnosis;
}
