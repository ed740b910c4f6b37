import { JobSizer } from '../background/job-sizer';
import { WatchGpuError } from '../contract/error';
import type { Remedy } from '../contract/remedy';
import type { Attempt, JobChange, JobResult } from '../contract/run';
import { calculatorUntil } from '../admission/wait-for-gpu';
import { admit, type Place, type Request } from './admit';
import { Announcer } from './announcer';
import { admitAtLargestBatch } from './auto-batch';
import { runAttempt, type Ending } from './attempt';
import type { Child } from '../process/child';
import { tieToHost } from '../process/host-signals';
import { recall, reconsider, remember } from './past-runs';
import { checkedCopy, type RunOptions } from './options';
import { estimable, Recipe, type Settings } from './recipe';
import { Recovery } from './recovery';
import { estimatedBatch, withBatch, type Step } from './remedy';

/** Admits a job, runs it, watches it, and after a memory failure runs it again with the remedy for that cause. */
export function runJob(options: RunOptions): Promise<JobResult> {
  return new JobRun(checkedCopy(options)).run();
}

/** What the command adds, since its process stands in for the job. */
export interface Steering {
  /** These do not stop the job. */
  readonly ignored: readonly NodeJS.Signals[];
  onSpawn(child: Child): void;
}

export function runSteeredJob(options: RunOptions, steering: Steering): Promise<JobResult> {
  return new JobRun(checkedCopy(options), steering).run();
}

class JobRun {
  readonly #options: RunOptions;
  readonly #steering: Steering | undefined;
  readonly #recipe: Recipe;
  readonly #announcer: Announcer;
  readonly #recovery: Recovery;
  readonly #stopper = new AbortController();
  readonly #attempts: Attempt[] = [];
  #settings: Settings;
  #change: JobChange | null = null;
  #child: Child | null = null;
  #stopSignal: NodeJS.Signals = 'SIGTERM';

  constructor(options: RunOptions, steering?: Steering) {
    this.#options = options;
    this.#steering = steering;
    this.#recipe = new Recipe(options);
    this.#announcer = new Announcer(options.onEvent);
    this.#recovery = new Recovery(options, this.#recipe);
    this.#settings = this.#recipe.first;
  }

  async run(): Promise<JobResult> {
    const { signal, forwardSignals = true } = this.#options;
    const abort = (): void => this.#stop('SIGTERM', 'The run was aborted by its signal.');
    let hasHadSignal = false;
    const onSignal = (name: NodeJS.Signals): void => {
      if (this.#steering?.ignored.includes(name)) return;
      // A second Ctrl-C does not wait.
      this.#stop(hasHadSignal && name === 'SIGINT' ? 'SIGKILL' : name, `The run was stopped by ${name}.`);
      hasHadSignal = true;
    };
    const untie = tieToHost({ onSignal: forwardSignals ? onSignal : undefined, onExit: () => this.#child?.stopNow() });
    signal?.addEventListener('abort', abort);
    if (signal?.aborted) abort();
    try {
      return this.#result(await this.#attemptAll());
    } finally {
      signal?.removeEventListener('abort', abort);
      untie();
    }
  }

  #stop(signal: NodeJS.Signals, reason: string): void {
    this.#stopSignal = signal;
    this.#stopper.abort(reason);
    this.#child?.stop(signal);
  }

  /** Returns why it ended. */
  async #attemptAll(): Promise<string | null> {
    const { signal } = this.#stopper;
    try {
      while (!signal.aborted) {
        const next = await this.#attemptOnce();
        if (typeof next === 'string') return next;
        if (next && !signal.aborted) this.#take(next);
      }
    } catch (error) {
      const isExpected = error instanceof WatchGpuError;
      if (!isExpected || (this.#attempts.length === 0 && !signal.aborted)) throw error;
      // The attempts so far are worth more to the caller than an exception.
      if (!signal.aborted) return `The next attempt could not start (${error.code}): ${error.message}`;
    }
    return null;
  }

  #take({ settings, change }: Step): void {
    [this.#settings, this.#change] = [settings, change];
    this.#announcer.attempt = this.#attempts.length + 1;
    this.#announcer.emit({ type: 'change', ...change });
  }

  /** Returns what to change, or why to stop; null once the run is aborted. */
  async #attemptOnce(): Promise<Step | string | null> {
    const { request, place } = await this.#findPlace();
    if ('change' in place) return place;
    const { job, settings, announcer, signal } = request;

    let ending: Ending;
    try {
      const sizer = job && new JobSizer(job, request.observed, request.calculator);
      const estimate = sizer && (await sizer.estimate(place.devices[0]));
      const foreseen = estimate?.verdict === 'oom' ? await this.#foresee(request, place, sizer!) : null;
      if (foreseen || signal.aborted) return foreseen;
      const onSpawn = (child: Child): void => {
        this.#child = child;
        this.#steering?.onSpawn(child);
        if (signal.aborted) child.stop(this.#stopSignal);
      };
      ending = await runAttempt({
        ...request,
        place,
        estimate,
        change: this.#change,
        resumedFrom: this.#recovery.checkpoint,
        input: this.#recovery.input,
        onSpawn,
      });
      this.#child = null;
      await remember(request, ending);
    } finally {
      this.#child = null;
      await place.lease?.release();
    }
    this.#attempts.push(ending.attempt);
    announcer.emit({ type: 'attempt-end', ...ending.attempt });
    return ending.attempt.outcome === 'aborted'
      ? null
      : this.#recovery.after(ending, settings, place.lease?.bytes ?? 0);
  }

  async #findPlace(): Promise<{ request: Request; place: Place | Step }> {
    const [options, recipe, announcer, { signal }] = [this.#options, this.#recipe, this.#announcer, this.#stopper];
    const basis = { options, recipe, announcer, signal, calculator: calculatorUntil(signal), settings: this.#settings };
    const requestAt = async (settings: Settings): Promise<Request> => {
      const asked = { ...basis, settings, job: estimable(recipe.jobToAdmit(settings)) };
      return { ...asked, observed: await recall(asked) };
    };
    if (options.batchSize !== 'auto' || this.#change !== null) {
      const request = await requestAt(this.#settings);
      return { request, place: await this.#admit(request) };
    }
    const { place, settings } = await admitAtLargestBatch(basis);
    try {
      return { request: await requestAt((this.#settings = settings)), place };
    } catch (error) {
      await place.lease?.release();
      throw error;
    }
  }

  async #admit(request: Request): Promise<Place | Step> {
    try {
      return await admit(request);
    } catch (error) {
      const isBySize =
        request.job !== null && request.settings.room === null && request.options.freeBytes === undefined;
      if (!(error instanceof WatchGpuError) || error.code !== 'never-fits' || !isBySize) throw error;
      const plausible = await reconsider(request);
      // The attempt is to go by the same observations.
      if (plausible) return this.#admit(Object.assign(request, { observed: plausible }));
      const isDescribed = request.options.job?.model !== undefined && this.#change === null;
      const step = (isDescribed || hasRunOut(request)) && this.#lowerBeforehand(error.remedies ?? []);
      if (step) return step;
      if (isDescribed) throw error;
      // A job that was only guessed from its command line, or that a remedy has changed, gets its chance.
      request.announcer.warn('never-fits', `${error.message} That is an estimate, so the job is started anyway.`);
      return admit({ ...request, job: null });
    }
  }

  /** A batch that has run out of memory before is not tried again. */
  async #foresee(request: Request, { lease }: Place, sizer: JobSizer): Promise<Step | null> {
    if (!lease || this.#change !== null || !hasRunOut(request)) return null;
    const step = this.#lowerBeforehand((await sizer.plan(lease.device)).remedies);
    if (!step) request.announcer.warn('ran-out-before', 'By its earlier runs, this job will run out of GPU memory.');
    return step;
  }

  #lowerBeforehand(remedies: readonly Remedy[]): Step | null {
    const most = estimatedBatch(remedies);
    const mayChange = this.#change === null && this.#options.retries && this.#recipe.canSet('batch', this.#settings);
    if (!mayChange || most === undefined) return null;
    return withBatch(this.#recipe, this.#settings, most, 'capacity', 'by the estimate, the job does not fit as it is');
  }

  #result(reason: string | null): JobResult {
    const { outcome, exitCode = null, exitSignal = null } = this.#attempts.at(-1) ?? {};
    return {
      outcome: reason === null ? 'aborted' : outcome === 'succeeded' ? outcome : 'failed',
      exitCode,
      exitSignal,
      reason: reason ?? (this.#stopper.signal.reason as string),
      attempts: this.#attempts,
      warnings: this.#announcer.warnings,
    };
  }
}

function hasRunOut({ observed }: Request): boolean {
  return observed.some(({ outcome }) => outcome === 'oom');
}
