// A job that `startDetached` started, as its file and its keeper tell of it.
import { uptime } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { machineProcesses } from '../admission/processes';
import { WatchGpuError } from '../contract/error';
import { processTree, type ProcessTree } from '../process/process-tree';
import type { FoundJob, JobState, Remains } from './found-job';
import { appendLine, probeFileOf, readJob, type JobRecord } from './job-file';
import { HEARTBEAT_MS } from './keeper';

/** A machine that is short of RAM can hold a keeper up for long. */
const SILENCE_MS = 15 * HEARTBEAT_MS;
/** For the keeper to write down an exit that has just happened. */
const EXIT_PATIENCE_MS = 5000;
/** The driver can take a while to tear down a large context. */
const KILL_PATIENCE_MS = 30_000;
const POLL_MS = 50;

export function recordedState({ start, exit, next, touchedAt }: JobRecord): JobState {
  if (exit) return 'ended';
  const processes = machineProcesses();
  const isHere = start.scope === processes.scope;
  const state = isHere ? processes.stateOf(start.job) : 'unsure';
  if (state !== 'unsure') return state === 'running' ? 'running' : 'ended';
  // Where the system does not say when a process began, or the job cannot be seen from here, its keeper vouches for it.
  if (touchedAt < Date.now() - 1000 * uptime()) return 'ended';
  const isKept = !next && Date.now() - touchedAt < SILENCE_MS;
  if (!isHere) return isKept ? 'running' : 'ended';
  return isKept && processes.stateOf(start.keeper) !== 'gone' ? 'running' : 'unsure';
}

export class RecordedJob implements FoundJob {
  readonly #log: string;
  readonly #isHere: boolean;
  #record: JobRecord;
  #wasStopped = false;

  readonly pid: number;
  state: JobState = 'unsure';

  constructor(log: string, record: JobRecord) {
    this.#log = log;
    this.#record = record;
    this.#isHere = record.start.scope === machineProcesses().scope;
    this.pid = record.start.job.pid;
  }

  get isInSight(): boolean {
    return this.#isHere && this.state === 'running';
  }

  get remains(): Remains {
    const { start, exit, wasStopped, next } = this.#record;
    return {
      exit: exit ?? null,
      wasStopped: wasStopped || this.#wasStopped,
      isOutOfSight: !this.#isHere,
      logStart: start.logStart,
      logEnd: exit?.logEnd ?? next?.logStart ?? null,
      probe: start.hasProbe && !next ? probeFileOf(this.#log) : undefined,
    };
  }

  async look(): Promise<void> {
    await this.#reread();
    const state = recordedState(this.#record);
    if (state === 'ended') await this.#awaitExit();
    this.state = state;
  }

  async stop(graceMs: number): Promise<void> {
    await this.#reread();
    const { id } = this.#record.start;
    const state = (): JobState => recordedState(this.#record);
    if (state() === 'ended') return;
    if (state() === 'unsure' || !this.#isHere) {
      const message = `PID ${this.pid} is not surely the job here, so it is not signalled. Stop the job where it runs.`;
      throw new WatchGpuError('stop-refused', message);
    }
    const tree = processTree(this.pid, id, () => state() !== 'running');
    tree.scan();
    this.#wasStopped = true;
    // A full disk must not keep the job from being stopped.
    await appendLine(this.#log, { type: 'stop', id, time: Date.now() }).catch(() => {});
    await endTree(tree, graceMs).finally(() => tree.close?.());
  }

  /** The job is still followed if its file has gone. */
  async #reread(): Promise<void> {
    const record = await readJob(this.#log, ({ id }) => id === this.#record.start.id).catch(() => null);
    if (record) this.#record = record;
  }

  async #awaitExit(): Promise<void> {
    await waitFor(async () => {
      const isKept = this.#isHere && machineProcesses().stateOf(this.#record.start.keeper) !== 'gone';
      if (!this.#record.exit) await this.#reread();
      return !isKept || this.#record.exit !== undefined;
    }, EXIT_PATIENCE_MS);
  }
}

async function endTree(tree: ProcessTree, graceMs: number): Promise<void> {
  const isGone = (): boolean => tree.scan().length === 0;
  tree.signal('SIGTERM');
  if (await waitFor(isGone, graceMs)) return;
  tree.signal('SIGKILL');
  if (await waitFor(isGone, KILL_PATIENCE_MS)) return;
  const message = `These processes of the job could not be ended: ${tree.scan().join(', ')}. They may be another user's.`;
  throw new WatchGpuError('stop-refused', message);
}

async function waitFor(holds: () => boolean | Promise<boolean>, ms: number): Promise<boolean> {
  const until = performance.now() + ms;
  while (!(await holds())) {
    if (performance.now() >= until) return false;
    await sleep(POLL_MS);
  }
  return true;
}
