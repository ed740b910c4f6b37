import { EventEmitter } from 'node:events';
import { WatchGpuError } from '../contract/error';
import type { Observation } from '../contract/estimate';
import type { DeviceStatus, RunReport, WatcherEvents, WatchEvent } from '../contract/events';
import type { GpuSample } from '../contract/sample';
import type { Feed, HostLoad, JobReading, SourceForecast, Subscription } from '../contract/source';
import { parseProbeLine } from '../formats/probe';
import { ProgressReader, type Progress } from '../formats/progress';
import { stepInput, type Ranges, type RunInput } from '../formats/recordings/run-input';
import { selectDevices, type DeviceSelectors } from './device-selection';
import { Dispatcher } from './events/dispatcher';
import { Judge } from './monitors/judge';
import { checkWatchOptions, feedFor, type WatchOptions } from './options';
import { tapProgress, type LineListener, type Tap } from './progress/progress-input';
import { Recorder } from './events/recorder';

export interface Watcher extends EventEmitter<WatcherEvents>, AsyncIterable<WatchEvent>, AsyncDisposable {
  /** True once it takes no more samples. */
  readonly isStopped: boolean;
  /** An epoch has just ended. From the first call on, epochs in `progress` are not counted. */
  markEpoch(): void;
  /** The current assessment of each device; empty until the first sample. */
  status(): DeviceStatus[];
  /** Lets the process exit while the watcher runs. */
  unref(): this;
  ref(): this;
  /** Idempotent, and completes even when the driver hangs. */
  stop(): Promise<RunReport>;
}

interface Origin {
  isProbeNew?: boolean;
  observed?: readonly Observation[];
  logStart?: number;
}

const DEFAULT_INTERVAL_MS = 1000;
/** Prometheus's default time between scrapes. */
const FLEET_INTERVAL_MS = 60_000;
/** A log on a hung network disk must not hold up `stop()`. */
const LAST_READ_PATIENCE_MS = 1000;
const NEWER_PROBE = "The job's probe is from a newer watchgpu, so it is not used. Replace it with this package's.";

/** Starts sampling at once. Events come asynchronously, so listeners added straight away miss none. */
export function watchGpu(options: WatchOptions = {}): Watcher {
  checkWatchOptions(options);
  return new GpuWatcher(options, feedFor(options));
}

/**
 * For a job that was just started with a new probe file. What it has written there by now is no earlier run's.
 * The caller has estimated the job with `observed`, and the watcher is to give the same figures.
 */
export function watchNewJob(options: WatchOptions, observed: readonly Observation[] = []): Watcher {
  return new GpuWatcher(options, feedFor(options), { isProbeNew: true, observed });
}

/** For a job whose log holds earlier runs, up to the byte `logStart`. */
export function watchAppendingJob(options: WatchOptions, logStart: number): Watcher {
  return new GpuWatcher(options, feedFor(options), { logStart });
}

class GpuWatcher extends EventEmitter<WatcherEvents> implements Watcher {
  readonly #dispatcher = new Dispatcher(this);
  /** Made for the first line, since it loads every trainer's formats. */
  #progress: ProgressReader | undefined;
  readonly #devices: DeviceSelectors | undefined;
  readonly #signal: AbortSignal | undefined;
  /** Seconds since the start. */
  readonly #clock: () => number;
  readonly #judge: Judge;
  readonly #readJob: () => JobReading | null;
  readonly #readHost: () => HostLoad | null;
  readonly #recorder: Recorder | null = null;
  #subscription: Subscription | null = null;
  #taps: Tap[] = [];
  #marks = 0;
  /** Epochs are those that are marked, else those that are printed, else the probe's passes over the data. */
  #hasPrintedEpochs = false;
  #probedEpochs: number | null = null;
  /** The probe was writing before the watcher came, so the passes in its next report are old. */
  #joinsProbe = false;
  #lacksDevice = false;
  #hasJudgedJob = false;
  #report: Promise<RunReport> | null = null;
  #isClosed = false;

  constructor(options: WatchOptions, feed: Feed, origin: Origin = {}) {
    super();
    const { devices, job, pid, progress, record, signal, totalEpochs } = options;
    const [startedAt, startTime] = [feed.now(), feed.time()];
    this.#devices = devices && [...devices];
    this.#signal = signal;
    // To the microsecond, which keeps a recording's lines short.
    this.#clock = () => Math.round(1000 * (feed.now() - startedAt)) / 1e6;
    const settings = { totalEpochs, hasProgress: progress !== undefined, platform: feed.platform(), job };
    this.#judge = new Judge(settings, startTime, (type, payload) => this.#dispatcher.enqueue(type, payload), {
      observed: origin.observed,
      onLateEvents: feed.isSimulated ? undefined : () => this.#onLateEvents(),
    });
    this.#readHost = feed.probeHost();
    this.#readJob = pid === undefined ? () => null : feed.probeJob(pid);
    if (record !== undefined)
      this.#recorder = new Recorder(record, settings, startTime, (error) => this.#onRecordFault(error));
    if (signal?.aborted) void this.stop();
    else this.#start(options, feed, origin);
  }

  get isStopped(): boolean {
    return this.#isClosed;
  }

  markEpoch(): void {
    if (this.#isClosed) return;
    // The probe may have seen the end of this very epoch first.
    const isCounted = this.#marks++ === 0 && this.#probedEpochs === 1 && this.#judge.epochsCompleted === 1;
    if (!isCounted) this.#endEpoch(this.#judge.epochsCompleted + 1);
    this.#flush();
  }

  status(): DeviceStatus[] {
    return structuredClone(this.#judge.status(this.#clock()));
  }

  unref(): this {
    this.#subscription?.keepProcessAlive?.(false);
    return this;
  }

  ref(): this {
    this.#subscription?.keepProcessAlive?.(true);
    return this;
  }

  stop(): Promise<RunReport> {
    return (this.#report ??= this.#finish());
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.stop();
  }

  [Symbol.asyncIterator](): AsyncIterableIterator<WatchEvent> {
    return this.#dispatcher.iterate();
  }

  readonly #onAbort = (): void => void this.stop();

  /** The first sample waits for the job's estimate, so that its listeners find that in `status()`. */
  #flush(): void {
    if (this.#hasJudgedJob || !this.#judge.pending) this.#dispatcher.flush();
  }

  #onLateEvents(): void {
    this.#hasJudgedJob = true;
    this.#flush();
  }

  #take(input: RunInput, forecasts?: Map<string, SourceForecast>): void {
    const seconds = this.#clock();
    this.#recorder?.write(seconds, input);
    this.#judge.take(seconds, input, forecasts);
  }

  #start({ intervalMs, progress = [], probe }: WatchOptions, feed: Feed, { isProbeNew, logStart }: Origin): void {
    this.#subscription = feed.subscribe({
      intervalMs: intervalMs ?? (feed.isFleet ? FLEET_INTERVAL_MS : DEFAULT_INTERVAL_MS),
      onSamples: (samples) => this.#onSamples(samples),
      onError: (error) => this.#onFault('source', error),
    });
    const log: LineListener = {
      onLine: (line, isBacklog) => this.#onLine(line, isBacklog),
      onError: (error) => this.#onFault('progress', error),
    };
    this.#taps = [
      ...tapProgress(progress, log, logStart),
      ...tapProgress(probe ?? [], {
        onLine: (line, isBacklog) => (isBacklog && !isProbeNew ? (this.#joinsProbe = true) : this.#onProbeLine(line)),
        onError: ({ message, cause }) =>
          this.#onFault('probe', new WatchGpuError('probe-unreadable', message, { cause })),
      }),
    ];
    this.#signal?.addEventListener('abort', this.#onAbort);
  }

  #onSamples(samples: GpuSample[]): void {
    const { selected, error } = selectDevices(samples, this.#devices);
    if (error || this.#lacksDevice) this.#take({ type: 'fault', subject: 'selection', error });
    this.#lacksDevice = error !== null;
    if (this.#devices) this.#subscription?.narrowTo?.(error ? [] : selected.map((sample) => sample.index));
    const [ranges, job] =
      selected.length > 0 ? [this.#subscription!.takeRanges(), this.#readJob()] : [new Map() as Ranges, null];
    const forecasts = this.#subscription?.takeForecasts?.();
    const input = { type: 'samples', samples: selected, ranges, job, host: this.#readHost() } as const;
    // Machines leave a fleet all the time, and their GPUs are not lost.
    this.#take(forecasts ? { ...input, mayBePartial: true } : input, forecasts);
    this.#flush();
  }

  #onFault(subject: 'source' | 'progress' | 'probe', error: WatchGpuError): void {
    this.#take({ type: 'fault', subject, error });
    this.#flush();
  }

  // It is not recorded, and can come in the middle of another input.
  #onRecordFault(error: WatchGpuError | null): void {
    queueMicrotask(() => {
      this.#judge.take(this.#clock(), { type: 'fault', subject: 'record', error });
      this.#flush();
    });
  }

  #onLine(line: string, isBacklog: boolean): void {
    if (this.#isClosed) return;
    this.#progress ??= new ProgressReader();
    for (const progress of this.#progress.read(line)) this.#follow(progress, isBacklog);
    this.#flush();
  }

  #onProbeLine(line: string): void {
    const report = this.#isClosed ? null : parseProbeLine(line);
    if (report === null) return;
    if (report === 'newer') return this.#onFault('probe', new WatchGpuError('probe-unreadable', NEWER_PROBE));
    this.#take({ type: 'probe', report });
    const { probedPasses } = this.#judge.monitor;
    if (this.#marks === 0 && !this.#hasPrintedEpochs) {
      if (this.#joinsProbe) this.#joinAt(probedPasses);
      else if (probedPasses > this.#judge.epochsCompleted) this.#endEpoch((this.#probedEpochs = probedPasses));
    }
    this.#joinsProbe = false;
    this.#flush();
  }

  // Old lines tell where the job is, but the memory of their time was not measured.
  #follow(progress: Progress, isBacklog: boolean): void {
    const countsEpochs = this.#marks === 0;
    if (progress.type === 'start' || progress.type === 'epoch') {
      this.#hasPrintedEpochs = true;
      // The probe may have seen the end of this very epoch first.
      if (progress.completed <= (this.#probedEpochs ?? -1)) return;
      this.#probedEpochs = null;
    }
    switch (progress.type) {
      case 'total':
        return this.#take(progress);
      case 'step':
        return this.#take(stepInput(progress, isBacklog));
      case 'eta':
      case 'memory':
        return isBacklog ? undefined : this.#take(progress);
      case 'start':
        return this.#take({
          ...progress,
          completed: countsEpochs ? progress.completed : null,
          ...(isBacklog && { isBacklog }),
        });
      case 'epoch':
        if (countsEpochs && isBacklog) this.#joinAt(progress.completed);
        else if (countsEpochs) this.#endEpoch(progress.completed);
    }
  }

  #joinAt(completed: number): void {
    this.#take({ type: 'start', completed, isRestart: false, isBacklog: true });
  }

  #endEpoch(completed: number): void {
    this.#take({ type: 'epoch', completed, ranges: this.#takeRanges() });
  }

  #takeRanges(): Ranges {
    return this.#judge.monitor.hasDevices ? this.#subscription!.takeRanges() : (new Map() as Ranges);
  }

  async #finish(): Promise<RunReport> {
    const lastReads = this.#taps.flatMap((tap) => tap.finish?.() ?? []);
    if (lastReads.length > 0) await withinTime(Promise.all(lastReads), LAST_READ_PATIENCE_MS);
    this.#take({ type: 'end', ranges: this.#takeRanges() });
    this.#isClosed = true;
    this.#signal?.removeEventListener('abort', this.#onAbort);
    this.#subscription?.close();
    for (const tap of this.#taps) tap.close();
    const later = this.#judge.reportLater();
    // Without a wait, the events end in the very call that stopped the watcher.
    const report = later instanceof Promise ? await later : later;
    // A failure of the last write still reaches the listeners, and the report's list of errors.
    if (this.#recorder) await this.#recorder.finish();
    this.#dispatcher.end();
    return report;
  }
}

function withinTime(work: Promise<unknown>, ms: number): Promise<void> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, ms);
    void work.then(() => resolve(clearTimeout(timer)));
  });
}
