import { keptAlive, type Later } from '../../background/later';
import type { WatchGpuError } from '../../contract/error';
import type { Bottleneck, DeviceStatus, ErrorRecord, OomRisk, RunReport } from '../../contract/events';
import type { SourceForecast } from '../../contract/source';
import type { RunInput, RunSettings } from '../../formats/recordings/run-input';
import type { Emit } from '../warnings/alarm';
import { FaultLog } from './fault-log';
import { NamedLeaks } from '../probe/named-leaks';
import { RunMonitor } from './run-monitor';
import { Schedule } from '../progress/schedule';
import type { WatchedJob } from './job-monitor';
import { watchedJob, type JobContext } from './watched-job';

const MOST_REPORTED = 100;

/** One run, live or replayed. Its events follow from its inputs and their times, and from nothing else. */
export class Judge {
  readonly monitor: RunMonitor;
  readonly #schedule: Schedule;
  readonly #faults: FaultLog;
  readonly #job: WatchedJob | undefined;
  readonly #risks: OomRisk[] = [];
  readonly #bottlenecks: Bottleneck[] = [];
  readonly #errors: ErrorRecord[] = [];
  #now = 0;

  /** Throws if the job cannot be estimated. */
  constructor(settings: RunSettings, startTime: number, onEvent: Emit, context: JobContext = {}) {
    const { totalEpochs, hasProgress, job, platform } = settings;
    const emit: Emit = (type, payload) => {
      if (type === 'oom-risk') keepLatest(this.#risks, structuredClone(payload as OomRisk));
      if (type === 'bottleneck') keepLatest(this.#bottlenecks, structuredClone(payload as Bottleneck));
      if (type === 'source-error') keepLatest(this.#errors, (payload as WatchGpuError).toJSON());
      onEvent(type, payload);
    };
    this.#faults = new FaultLog((error) => emit('source-error', error));
    this.#schedule = new Schedule(() => this.#now, totalEpochs, hasProgress);
    const leaks = new NamedLeaks(emit, () => Math.round(startTime + 1000 * this.#now));
    this.#job = job === undefined ? undefined : watchedJob(job, context);
    this.monitor = new RunMonitor(this.#schedule, emit, leaks, this.#job, platform);
  }

  /** Resolves when what has been taken has also been judged. Null if it has. */
  get pending(): Promise<void> | null {
    return this.#job?.agenda.pending ?? null;
  }

  get epochsCompleted(): number {
    return this.#schedule.epochsCompleted;
  }

  /** `seconds` count from the start of the run. `forecasts` come with the samples of a source that makes its own. */
  take(seconds: number, input: RunInput, forecasts?: ReadonlyMap<string, SourceForecast>): void {
    this.#now = seconds;
    switch (input.type) {
      case 'samples':
        this.#faults.note('source', null);
        this.#faults.noteDevices(input.samples, input.mayBePartial);
        if (input.samples.length > 0)
          this.monitor.addSamples(input.samples, input.ranges, input.job, input.host, forecasts);
        return;
      case 'epoch':
        this.monitor.observe(input.ranges);
        return this.monitor.endEpoch(input.completed);
      case 'start':
        if (input.isRestart) this.#restart();
        return input.completed === null ? undefined : this.#schedule.startAt(input.completed, input.isBacklog);
      case 'step':
        if (input.isRestart) this.#restart();
        return this.#schedule.reachStep(input, input.isBacklog);
      case 'total':
        return this.#schedule.setTotal(input.totalEpochs);
      case 'eta':
        return this.#schedule.setSecondsLeft(input.secondsLeft);
      case 'memory':
        return this.monitor.observeTrainer(input.memory);
      case 'probe':
        return this.monitor.observeProbe(input.report);
      case 'fault':
        return this.#faults.note(input.subject, input.error);
      case 'end':
        return this.monitor.observe(input.ranges);
    }
  }

  status(seconds: number): DeviceStatus[] {
    this.#now = seconds;
    const error = this.#faults.ofSource;
    return this.monitor.status().map((device) => (error ? { ...device, error } : device));
  }

  /** As of the latest input. With a background calculator, use `reportLater`. */
  report(conclusion = this.monitor.conclusion()): RunReport {
    const [risks, bottlenecks, errors] = [this.#risks, this.#bottlenecks, this.#errors];
    return { ...this.monitor.report(), ...conclusion, risks, bottlenecks, errors };
  }

  reportLater(): Later<RunReport> {
    const conclusion = this.monitor.conclusion();
    return this.pending ? keptAlive(this.pending).then(() => this.report(conclusion)) : this.report(conclusion);
  }

  #restart(): void {
    this.monitor.restart();
    this.#schedule.forgetSteps();
  }
}

function keepLatest<Item>(items: Item[], item: Item): void {
  if (items.push(item) > MOST_REPORTED) items.shift();
}
