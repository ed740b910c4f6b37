import type { Cause, Diagnosis } from './diagnosis';
import type { Estimate } from './estimate';
import type { RunReport, WatchEvent } from './events';
import type { Job } from './job';
import type { Leak } from './leak';
import type { WaitStatus } from './lease';

/** What `runJob` changed for an attempt, and why. */
export interface JobChange {
  cause: Cause;
  /** The id of the remedy, as in a diagnosis. */
  remedy: string;
  reason: string;
}

/** What `batchSize: 'auto'` came to. */
export interface ChosenBatch {
  batchSize: number;
  accumulation: number;
  /** On the leased GPU that has the least. */
  roomBytes: number;
  by: 'estimate' | 'dry-run';
  message: string;
}

export interface AttemptStart {
  /** From 1. */
  attempt: number;
  command: string;
  args: string[];
  /** What watchgpu added to the environment. */
  env: Record<string, string>;
  /** As on the command line. */
  batchSize: number | null;
  accumulation: number | null;
  workers: number | null;
  /** The ids of the leased GPUs. Empty without a lease. */
  devices: string[];
  pid: number;
  /** Null for the job as it was given. */
  change: JobChange | null;
  job: Partial<Job> | null;
  /** Made before the attempt ran, and calibrated on `observed` and `history`. */
  estimate: Estimate | null;
}

export interface Attempt extends AttemptStart {
  /** May gain members. `restarted`: stopped at a checkpoint, ahead of a forecast OOM. */
  outcome: 'succeeded' | 'failed' | 'restarted' | 'aborted';
  exitCode: number | null;
  exitSignal: string | null;
  durationSeconds: number;
  /** The job's own memory on its fullest GPU. */
  peakBytes: number | null;
  /** Null for an unwatched attempt. */
  report: RunReport | null;
  /** What the probe named and did not withdraw, largest first. It needs no GPU. */
  leaks: Leak[];
  /** Only for a failed attempt. */
  diagnosis: Diagnosis | null;
}

export interface JobWarning {
  /** May gain members. */
  code: string;
  message: string;
}

export interface JobResult {
  outcome: 'succeeded' | 'failed' | 'aborted';
  /** Of the last attempt. */
  exitCode: number | null;
  exitSignal: string | null;
  /** Why there was no further attempt. */
  reason: string;
  attempts: Attempt[];
  warnings: JobWarning[];
}

/** May gain members. The watcher's events come too. */
export type JobEvent = { attempt: number } & (
  | ({ type: 'waiting' } & WaitStatus)
  | { type: 'dry-run'; run: number; batchSize: number | null; stage: string }
  | ({ type: 'batch' } & ChosenBatch)
  | ({ type: 'change' } & JobChange)
  | ({ type: 'attempt-start' } & AttemptStart)
  | ({ type: 'attempt-end' } & Attempt)
  | ({ type: 'warning' } & JobWarning)
  | WatchEvent
);
