// A job that its server spawned by itself, of which only a PID and a log are known.
import { stat } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import type { ProcessId } from '../admission/entry';
import { machineProcesses } from '../admission/processes';
import { WatchGpuError } from '../contract/error';
import { jobProbe } from '../telemetry/job-probe';
import { ageMs, writesTo } from '../telemetry/process-files';
import type { FoundJob, JobState, Remains } from './found-job';

/** For a shell that has only just started to open the log. */
const SETTLING_MS = 500;
/** File systems round their times, and a log is made just before its job. */
const CLOCK_SLACK_MS = 3000;

export class SpawnedJob implements FoundJob {
  readonly #log: string;
  readonly #processes = machineProcesses();
  readonly #process: ProcessId;

  readonly pid: number;
  readonly remains: Remains;
  state: JobState = 'unsure';

  constructor(log: string, pid: number, probe: string | undefined) {
    this.#log = log;
    this.#process = this.#processes.identify(pid);
    this.pid = pid;
    this.remains = { exit: null, wasStopped: false, isOutOfSight: false, logStart: 0, logEnd: null, probe };
  }

  get isInSight(): boolean {
    return this.state === 'running';
  }

  async look(): Promise<void> {
    if (this.#processes.stateOf(this.#process) === 'gone') this.state = 'ended';
    else if (this.state === 'unsure') this.state = await this.#recognise();
  }

  stop(): Promise<void> {
    const message = `Only a job from startDetached can be stopped. PID ${this.pid} is yours to signal.`;
    return Promise.reject(new WatchGpuError('stop-refused', message));
  }

  /** The job has its log open. Whoever got its PID later has not, and began after the last line was written. */
  async #recognise(): Promise<JobState> {
    // After a container's restart, the PID may be the server's own or its parent's, whose descendants hold every log.
    if (this.pid === process.pid) return 'ended';
    const age = ageMs(this.pid);
    if (age === null) return 'unsure';
    const log = await stat(this.#log).catch(() => null);
    const holdsLog = async (pid: number): Promise<boolean> => log !== null && writesTo(pid, log);
    if (await holdsLog(this.pid)) return 'running';
    if (age < SETTLING_MS) return sleep(SETTLING_MS).then(() => this.#recognise());
    const family = jobProbe(this.pid)()?.pids ?? new Set();
    if (family.has(process.pid)) return 'ended';
    for (const pid of family) if (await holdsLog(pid)) return 'running';
    return log && Date.now() - age > log.mtimeMs + CLOCK_SLACK_MS ? 'ended' : 'unsure';
  }
}
