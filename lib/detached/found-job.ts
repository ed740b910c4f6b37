/** `unsure`: a process has the job's PID, and nothing shows whether it is the job. */
export type JobState = 'running' | 'unsure' | 'ended';

/** What is left of a job, besides the text of its log. */
export interface Remains {
  exit: { exitCode: number | null; exitSignal: string | null; time: number } | null;
  wasStopped: boolean;
  /** It ran before a reboot, on another machine or in another container. */
  isOutOfSight: boolean;
  /** The bytes of the log that are its own. */
  logStart: number;
  logEnd: number | null;
  probe: string | undefined;
}

/** A job as one way of finding it sees it. */
export interface FoundJob {
  readonly pid: number;
  readonly state: JobState;
  /** `pid` is surely the job's, as this process sees PIDs. */
  readonly isInSight: boolean;
  readonly remains: Remains;
  /** Brings the rest up to date. Never rejects. */
  look(): Promise<void>;
  stop(graceMs: number): Promise<void>;
}
