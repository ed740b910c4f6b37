import type { Calculator } from '../../background/calculator';
import { JobSizer, seenOn } from '../../background/job-sizer';
import { whenKnown, type Later } from '../../background/later';
import { isThreadIdle } from '../../background/thread';
import type { Estimate, Observation, Plan } from '../../contract/estimate';
import type { Holder, OomRisk, RunReport } from '../../contract/events';
import type { Job } from '../../contract/job';
import type { GpuSample } from '../../contract/sample';
import { capacityMessage } from '../warnings/advice';
import type { Emit } from '../warnings/alarm';
import type { Agenda } from './agenda';
import type { Ownership } from './attribution';
import type { DeviceMonitor } from './device-monitor';
import { JobOutlook } from './job-outlook';
import { JobShare } from './job-share';
import { SEVERITY } from '../trend/outlook';
import type { Schedule } from '../progress/schedule';

export interface WatchedJob {
  job: Job;
  /** Earlier runs, which calibrate the estimate until this one has shown its size. */
  observed: readonly Observation[];
  calculator: Calculator;
  /** An answer may take a while, and what is seen meanwhile is judged after it. */
  agenda: Agenda;
}

/** A device as one sample found it. */
interface Sighting {
  device: DeviceMonitor;
  identity: DeviceMonitor['identity'];
  sample: GpuSample;
  holders: Holder[];
  hostsJob: boolean;
}

/** The second epoch holds the first validation. Growth after it is creep, and says nothing of the job's size. */
const CALIBRATING_EPOCHS = 2;
/** With no epochs, a peak that has stood this long is the job's size. */
const SETTLING_SECONDS = 300;
/** A peak under this share of the estimate is a job that has not started, or is on another device. */
const LEAST_STARTED_SHARE = 0.25;
/** Room has to be this much over the need before a warning is cleared, so that a card at the edge warns once. */
const CLEARING_MARGIN = 0.02;

/** Holds the `job` option against the device that it runs on, or would. */
export class JobMonitor {
  readonly #watched: WatchedJob;
  readonly #schedule: Schedule;
  readonly #ownership: Ownership;
  readonly #emit: Emit;
  readonly #shares = new Map<DeviceMonitor, JobShare>();
  #expected: Estimate['range'] | null = null;
  #sighting: Sighting | null = null;
  /** The job's device as it would be without the job. */
  #room: GpuSample | null = null;
  #outlook: JobOutlook | null = null;
  #isOutlookStale = true;
  #isRefreshing = false;
  #peak = { bytes: 0, since: 0 };
  #observedBytes: number | null = null;
  #epochs = 0;

  risk: OomRisk | null = null;

  constructor(watched: WatchedJob, schedule: Schedule, ownership: Ownership, emit: Emit) {
    this.#watched = watched;
    this.#schedule = schedule;
    this.#ownership = ownership;
    this.#emit = emit;
  }

  get device(): DeviceMonitor | null {
    return this.#sighting?.device ?? null;
  }

  addSamples(devices: readonly DeviceMonitor[]): void {
    const sightings = devices.flatMap((device) => {
      const { identity, sample } = device;
      if (sample.usedBytes === null || sample.freeBytes === null) return [];
      const [holders, hostsJob] = [this.#ownership.holders(sample.processes), this.#ownership.isOn(sample)];
      return { device, identity, sample, holders, hostsJob };
    });
    if (sightings.length === 0) return;
    const { now, expectsEpochs } = this.#schedule;
    this.#watched.agenda.add(() =>
      whenKnown(this.#expectedOn(sightings[0]!.sample), (expected) => {
        for (const { device, sample, holders } of sightings) {
          if (!this.#shares.has(device)) this.#shares.set(device, new JobShare());
          this.#shares.get(device)!.update(sample, holders, expected);
        }
        // Nothing is raised or cleared for a device that cannot be read.
        if (this.device && !sightings.some(({ device }) => device === this.device)) return;
        this.#follow(sightings);
        this.#notePeak(now, expectsEpochs);
        return this.#judge();
      }),
    );
  }

  endEpoch(): void {
    this.#watched.agenda.add(() => {
      this.#epochs++;
      if (!this.#room) return;
      if (this.#epochs <= CALIBRATING_EPOCHS) this.#calibrate();
      return this.#judge();
    });
  }

  /** From a background calculator, it may be a sample behind. */
  estimate(): Estimate | null {
    this.#refresh();
    return this.#outlook?.latest ?? null;
  }

  /** `use` gets null unless the job is on that device. */
  planOn(device: DeviceMonitor, use: (plan: Plan | null) => void): void {
    this.#watched.agenda.add(() => whenKnown(device === this.device ? this.#outlook!.plan(this.#room!) : null, use));
  }

  /** Its fields are filled in by the time that the agenda is empty. */
  conclusion(): Pick<RunReport, 'estimate' | 'plan'> {
    const conclusion: Pick<RunReport, 'estimate' | 'plan'> = { estimate: null, plan: null };
    this.#watched.agenda.add(() => {
      const [outlook, room] = [this.#outlook, this.#room];
      if (!outlook || !room) return;
      return whenKnown(outlook.estimate(room), (estimate) =>
        whenKnown(outlook.plan(room), (plan) => void Object.assign(conclusion, structuredClone({ estimate, plan }))),
      );
    });
    return conclusion;
  }

  #sizerOn(gpu: GpuSample): JobSizer {
    const { job, observed, calculator } = this.#watched;
    const runs = this.#observedBytes === null ? observed : [{ deviceBytes: this.#observedBytes }];
    return new JobSizer(job, seenOn(gpu, runs), calculator);
  }

  #expectedOn(sample: GpuSample): Later<Estimate['range']> {
    return (
      this.#expected ?? whenKnown(this.#sizerOn(sample).unconstrained(sample), ({ range }) => (this.#expected = range))
    );
  }

  /** Until the job shows on a device, it is given the one with most room. */
  #follow(sightings: readonly Sighting[]): void {
    const roomOn = ({ device, sample }: Sighting): number =>
      sample.usedBytes! + sample.freeBytes! - this.#shares.get(device)!.othersBytes;
    const hosts = sightings.filter(({ hostsJob }) => hostsJob);
    const current = sightings.find(({ device }) => device === this.device);
    const isSettled = current && (current.hostsJob || this.#observedBytes !== null);
    const candidates = isSettled ? [current] : hosts.length > 0 ? hosts : sightings;
    const chosen = candidates.reduce((best, other) => (roomOn(other) > roomOn(best) ? other : best));
    const { device, sample } = chosen;
    this.#isOutlookStale ||= sample.name !== this.#room?.name;
    this.#sighting = chosen;

    const freeBytes = Math.min(roomOn(chosen), sample.totalBytes ?? Infinity);
    this.#room = { ...sample, usedBytes: this.#shares.get(device)!.othersBytes, freeBytes };
  }

  #notePeak(now: number, expectsEpochs: boolean): void {
    const bytes = this.#shares.get(this.device!)!.peakBytes ?? 0;
    if (bytes !== this.#peak.bytes) this.#peak = { bytes, since: now };
    if (!expectsEpochs && this.#observedBytes === null && now - this.#peak.since >= SETTLING_SECONDS) this.#calibrate();
  }

  #calibrate(): void {
    const { bytes } = this.#peak;
    if (bytes < LEAST_STARTED_SHARE * this.#expected!.lowBytes || bytes === this.#observedBytes) return;
    this.#observedBytes = bytes;
    this.#isOutlookStale = true;
  }

  /** Beside the agenda, and one at a time: the room may change faster than answers come. */
  #refresh(): void {
    if (this.#isRefreshing || this.#isOutlookStale) return;
    const answer = this.#outlook!.estimate(this.#room!);
    if (!(answer instanceof Promise)) return;
    this.#isRefreshing = true;
    const done = (): void => void (this.#isRefreshing = false);
    answer.then(done, done);
  }

  /** The report needs a plan, and a retry or the next job in the queue would wait for it. */
  #planAhead(): void {
    if (this.#watched.calculator.isInline || !isThreadIdle()) return;
    Promise.resolve(this.#outlook!.plan(this.#room!)).catch(() => {});
  }

  #judge(): Later<void> {
    if (this.#isOutlookStale) {
      return whenKnown(JobOutlook.of(this.#sizerOn(this.#room!), this.#room!), (outlook) => {
        [this.#outlook, this.#isOutlookStale] = [outlook, false];
        return whenKnown(this.#judge(), () => this.#planAhead());
      });
    }
    // status() cannot wait for a thread.
    if (!this.#watched.calculator.isInline) this.#refresh();
    return whenKnown(this.risk !== null && this.#fits(CLEARING_MARGIN), (isClear) =>
      isClear ? this.#clear() : whenKnown(this.#fits(0), (fits) => (fits ? undefined : this.#raise())),
    );
  }

  /** A job that has trained has shown what it needs, whatever the estimate says. */
  #fits(margin: number): Later<boolean> {
    const hasTrained = this.#epochs > 0 || this.#observedBytes !== null;
    if (hasTrained && this.#room!.freeBytes! >= (this.#observedBytes ?? 0)) return true;
    return this.#outlook!.fitsIn(this.#room!, margin);
  }

  #clear(): void {
    const { id, index } = this.risk!;
    this.risk = null;
    this.#emit('risk-cleared', { ...this.#sighting!.identity, id, index, cause: 'capacity', outcome: 'averted' });
  }

  #raise(): Later<void> {
    const [room, outlook] = [this.#room!, this.#outlook!];
    // Within the estimate's range, the job may yet fit.
    const level = room.freeBytes! < outlook.unconstrained.range.lowBytes ? 'critical' : 'warning';
    if (SEVERITY[level] <= SEVERITY[this.risk?.level ?? 'ok']) return;
    return whenKnown(outlook.plan(room), ({ remedies }) => {
      this.risk = {
        ...this.#sighting!.identity,
        level,
        cause: 'capacity',
        epochsLeft: null,
        secondsLeft: null,
        stepsLeft: null,
        growthBytesPerEpoch: null,
        growthBytesPerSecond: null,
        growthBytesPerStep: null,
        process: this.#sighting!.holders.find(({ owner }) => owner === 'neighbour') ?? null,
        leaks: [],
        message: capacityMessage(room, outlook.unconstrained),
        remedies,
      };
      this.#emit('oom-risk', structuredClone(this.risk));
    });
  }
}
