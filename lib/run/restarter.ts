// Decides when a job whose memory creeps is stopped, to be resumed.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { messageOf } from '../contract/error';
import type { OomRisk } from '../contract/events';
import type { Watcher } from '../watch/watcher';
import type { Announcer } from './announcer';
import { isBeyond, type Checkpoint, type Checkpoints } from './checkpoints';
import type { Child } from '../process/child';
import type { JobInput } from './input';
import type { ResumeOptions } from './options';
import type { Saves } from './saves';

export interface Restart {
  checkpoint: Checkpoint;
  risk: OomRisk;
}

interface RestartContext {
  child: Child;
  watcher: Watcher;
  checkpoints: Checkpoints;
  saves: Saves;
  input: JobInput;
  resume: ResumeOptions;
  /** What this attempt continued from. */
  resumedFrom: Checkpoint | null;
  announcer: Announcer;
}

/** The next chance comes an epoch later, and the forecast may be off by another. */
const LEAST_EPOCHS_LEFT = 2;
const UNCOUNTED: Checkpoint = { epochs: 0, epochsLeft: null };
const NO_CHECKPOINT =
  'Memory will soon run out, but nothing shows that a fresh checkpoint is complete, so the job is left running. ' +
  'It is resumed once it has died, if it has saved. To have it restarted sooner, save each epoch and name that file ' +
  'in resume (--resume-arg), or give resume.confirm.';

export class Restarter {
  readonly #context: RestartContext;
  #judgedEpochs: number | undefined;
  #endedEpochs: number | undefined;
  /** The latest checkpoint, if a restart was due as its epoch ended. */
  #due: Checkpoint | null = null;
  #isAsking = false;
  #isDeciding = false;

  restart: Restart | null = null;

  constructor(context: RestartContext) {
    this.#context = context;
    context.watcher.on('sample', () => this.#ask());
    context.watcher.on('oom-risk', () => {
      if (!context.checkpoints.hasEpochs && this.#riskAt(UNCOUNTED)) this.#leaveRunning();
    });
  }

  /** Call it when the watcher has seen the same lines. */
  onProgress(): void {
    const { complete, latest, isBetweenEpochs } = this.#context.checkpoints;
    if (latest?.epochs !== this.#endedEpochs) {
      this.#endedEpochs = latest?.epochs;
      // A risk that arises later in an epoch waits for its end, or the stop could land in the next save.
      this.#due = latest && this.#riskAt(latest) ? latest : null;
      this.#ask();
    }
    // Only as an epoch begins: the last checkpoint is whole, the next is far off, and no work is lost.
    if (complete === null || complete.epochs === this.#judgedEpochs) return;
    this.#judgedEpochs = complete.epochs;
    if (!this.#riskAt(complete)) return;
    if (isBetweenEpochs) return this.#leaveRunning();
    this.#due = complete;
    this.#ask();
    void this.#context.saves
      .safeUntil(complete)
      .then((time) => (time !== null && Date.now() < time ? this.#stopIfLatest(complete, time) : this.#leaveRunning()));
  }

  #leaveRunning(): void {
    const { resume, child, announcer } = this.#context;
    if (!resume.confirm && child.isRunning) announcer.warn('no-checkpoint', NO_CHECKPOINT);
  }

  #ask(): void {
    const { checkpoints, child, resume, announcer } = this.#context;
    const checkpoint = checkpoints.hasEpochs ? this.#due : UNCOUNTED;
    if (!resume.confirm || this.#isAsking || checkpoint === null || !this.#riskAt(checkpoint)) return;
    this.#isAsking = true;
    void new Promise((resolve) => resolve(resume.confirm!({ epochsCompleted: checkpoint.epochs, pid: child.pid })))
      .then((isComplete) => (isComplete === true ? this.#stopIfLatest(checkpoint) : undefined))
      .catch((error) => announcer.warn('listener-threw', `resume.confirm threw: ${messageOf(error)}`))
      .finally(() => (this.#isAsking = false));
  }

  /** If another epoch has ended meanwhile, its checkpoint is being written. */
  async #stopIfLatest(checkpoint: Checkpoint, safeUntil = Infinity): Promise<void> {
    const { checkpoints, child, input, announcer } = this.#context;
    const risk = this.#riskAt(checkpoint);
    if (!risk || this.#isDeciding) return;
    const obstacle = input.obstacle();
    if (obstacle) return announcer.warn('input-read', `The job is not restarted. ${obstacle}`);
    // Held, so that it cannot begin a save between our look and our signal, however busy the machine is.
    this.#isDeciding = true;
    child.signalAll('SIGSTOP');
    const isInTime = Date.now() < safeUntil;
    // The line that ends an epoch may still be in the pipe, which is read between two turns of the event loop.
    await nextTurn().then(() => nextTurn());
    if (isInTime && child.isRunning && (checkpoints.latest?.epochs ?? 0) === checkpoint.epochs) {
      this.restart = { checkpoint, risk };
      child.stop('SIGTERM');
    } else {
      child.signalAll('SIGCONT');
    }
    this.#isDeciding = false;
  }

  #riskAt(checkpoint: Checkpoint): OomRisk | null | undefined {
    const { watcher, child, checkpoints, resumedFrom } = this.#context;
    if (this.restart || !child.isRunning || checkpoint.epochsLeft === 0) return null;
    if (checkpoints.hasEpochs && !isBeyond(checkpoint, resumedFrom)) return null;
    return watcher.status().find(({ risk, epochsLeft }) => {
      if (risk?.cause !== 'creep') return false;
      const left = epochsLeft ?? risk.epochsLeft;
      return left ? left.low <= LEAST_EPOCHS_LEFT : risk.level === 'critical';
    })?.risk;
  }
}
