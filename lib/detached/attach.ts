import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { WatchGpuError } from '../contract/error';
import { checkOptions, numberIn } from '../contract/misuse';
import { watchAppendingJob, type Watcher } from '../watch/watcher';
import { readEnding, type JobEnding } from './ending';
import type { FoundJob, JobState } from './found-job';
import { readJob } from './job-file';
import { checkAttachOptions, type AttachOptions } from './options';
import { RecordedJob } from './recorded-job';
import { SpawnedJob } from './spawned-job';

export interface AttachedJob {
  readonly pid: number;
  /** `unsure`: a process has the job's PID, and nothing shows whether it is the job. */
  readonly state: JobState;
  /** Null for a job that had already ended. It stops by itself when the job ends. */
  readonly watcher: Watcher | null;
  /** Null until `state` is `ended`. */
  readonly ending: JobEnding | null;
  /** It rejects with `aborted` if `signal` fires first, which leaves the job running. */
  readonly ended: Promise<JobEnding>;
  /** Sends SIGTERM to a job from `startDetached` and its descendants, and SIGKILL after `graceMs` (10,000). */
  stop(options?: { graceMs?: number | undefined }): Promise<JobEnding>;
}

const LONGEST_POLL_MS = 1000;
const SHORTEST_POLL_MS = 20;
const DEFAULT_GRACE_MS = 10_000;

/** Finds a job by its log, to watch it or to say how it ended. Null if there is no `pid`, and none was started. */
export function attachJob(options: AttachOptions & { pid: number }): Promise<AttachedJob>;
export function attachJob(options: AttachOptions): Promise<AttachedJob | null>;
export function attachJob(options: AttachOptions): Promise<AttachedJob | null> {
  checkAttachOptions(options);
  return attach({ ...options, log: resolve(options.log) });
}

async function attach(options: AttachOptions): Promise<AttachedJob | null> {
  const found = await find(options);
  await found?.look();
  const ending = found?.state === 'ended' ? await endingOf(found, options, null) : null;
  if (options.signal?.aborted) throw aborted(options.signal);
  return found && new Attachment(found, options, ending);
}

async function find({ log, pid, probe }: AttachOptions): Promise<FoundJob | null> {
  const record = await readJob(log, ({ job }) => pid === undefined || job.pid === pid);
  if (record) return new RecordedJob(log, record);
  return pid === undefined ? null : new SpawnedJob(log, pid, probe);
}

class Attachment implements AttachedJob {
  readonly #found: FoundJob;
  readonly #options: AttachOptions;
  #stopping: Promise<void> | null = null;

  readonly pid: number;
  readonly watcher: Watcher | null;
  readonly ended: Promise<JobEnding>;
  state: JobState;
  ending: JobEnding | null;

  constructor(found: FoundJob, options: AttachOptions, ending: JobEnding | null) {
    [this.#found, this.#options] = [found, options];
    [this.pid, this.state, this.ending] = [found.pid, found.state, ending];
    const { log: progress, probe = found.remains.probe, ...rest } = options;
    const pid = found.isInSight ? found.pid : undefined;
    this.watcher = ending ? null : watchAppendingJob({ ...rest, pid, progress, probe }, found.remains.logStart);
    this.ended = ending ? Promise.resolve(ending) : this.#follow(this.watcher!);
    // Nobody has to be waiting.
    this.ended.catch(() => {});
  }

  stop(options: { graceMs?: number | undefined } = {}): Promise<JobEnding> {
    checkOptions('stop', options, { graceMs: numberIn({ min: 0 }) });
    if (this.ending) return this.ended;
    // A second SIGTERM would break off a trainer's clean-up.
    this.#stopping ??= this.#found.stop(options.graceMs ?? DEFAULT_GRACE_MS).finally(() => (this.#stopping = null));
    return this.#stopping.then(() => this.ended);
  }

  async #follow(watcher: Watcher): Promise<JobEnding> {
    const { intervalMs = LONGEST_POLL_MS, signal } = this.#options;
    const pollMs = Math.max(SHORTEST_POLL_MS, Math.min(intervalMs, LONGEST_POLL_MS));
    while (this.#found.state !== 'ended') {
      this.state = this.#found.state;
      await sleep(pollMs, undefined, { signal }).catch(() => Promise.reject(aborted(signal!)));
      await this.#found.look();
    }
    this.ending = await endingOf(this.#found, this.#options, watcher);
    this.state = 'ended';
    return this.ending;
  }
}

async function endingOf({ remains }: FoundJob, options: AttachOptions, watcher: Watcher | null): Promise<JobEnding> {
  const { log, job, probe = remains.probe } = options;
  return readEnding(log, { ...remains, probe }, (await watcher?.stop()) ?? null, job);
}

function aborted({ reason }: AbortSignal): WatchGpuError {
  return new WatchGpuError('aborted', 'The job is no longer followed. It has not been stopped.', { cause: reason });
}
