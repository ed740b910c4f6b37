import type { Estimate, Plan } from '../../contract/estimate';
import type { OomRisk } from '../../contract/events';
import type { Job } from '../../contract/job';
import type { GpuSample } from '../../contract/sample';
import { estimate } from '../../estimate/estimate';
import { capacityMessage } from '../warnings/advice';
import type { Emit } from '../warnings/alarm';
import type { Ownership } from './attribution';
import type { DeviceMonitor } from './device-monitor';
import { JobOutlook } from './job-outlook';
import { JobShare } from './job-share';
import { SEVERITY } from '../trend/outlook';
import type { Schedule } from '../progress/schedule';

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
  readonly #job: Job;
  readonly #expected: Estimate['range'];
  readonly #schedule: Schedule;
  readonly #ownership: Ownership;
  readonly #emit: Emit;
  readonly #shares = new Map<DeviceMonitor, JobShare>();
  /** The job's device as it would be without the job. */
  #room: GpuSample | null = null;
  #outlook: JobOutlook | null = null;
  #peak = { bytes: 0, since: 0 };
  #observedBytes: number | null = null;
  #epochs = 0;

  device: DeviceMonitor | null = null;
  risk: OomRisk | null = null;

  /** Throws if the job cannot be estimated. */
  constructor(job: Job, schedule: Schedule, ownership: Ownership, emit: Emit) {
    this.#expected = estimate(job).range;
    this.#job = structuredClone(job);
    this.#schedule = schedule;
    this.#ownership = ownership;
    this.#emit = emit;
  }

  addSamples(devices: readonly DeviceMonitor[]): void {
    const readable = devices.filter(({ sample }) => sample.usedBytes !== null && sample.freeBytes !== null);
    for (const device of readable) {
      if (!this.#shares.has(device)) this.#shares.set(device, new JobShare());
      this.#shares.get(device)!.update(device.sample, this.#ownership.holders(device.sample.processes), this.#expected);
    }
    // Nothing is raised or cleared for a device that cannot be read.
    if (readable.length === 0 || (this.device && !readable.includes(this.device))) return;
    this.#follow(readable);

    const { now, expectsEpochs } = this.#schedule;
    const bytes = this.#shares.get(this.device!)!.peakBytes ?? 0;
    if (bytes !== this.#peak.bytes) this.#peak = { bytes, since: now };
    if (!expectsEpochs && this.#observedBytes === null && now - this.#peak.since >= SETTLING_SECONDS) this.#calibrate();
    this.#judge();
  }

  endEpoch(): void {
    if (++this.#epochs <= CALIBRATING_EPOCHS) this.#calibrate();
    if (this.#room) this.#judge();
  }

  estimate(): Estimate | null {
    return this.#room && this.#currentOutlook().estimate(this.#room);
  }

  plan(): Plan | null {
    return this.#room && this.#currentOutlook().plan(this.#room);
  }

  /** Until the job shows on a device, it is given the one with most room. */
  #follow(devices: readonly DeviceMonitor[]): void {
    const roomOn = (device: DeviceMonitor): number =>
      device.sample.usedBytes! + device.sample.freeBytes! - this.#shares.get(device)!.othersBytes;
    const hosts = devices.filter(({ sample }) => this.#ownership.isOn(sample));
    const isSettled = this.device && (hosts.includes(this.device) || this.#observedBytes !== null);
    const candidates = isSettled ? [this.device!] : hosts.length > 0 ? hosts : devices;
    const device = candidates.reduce((best, other) => (roomOn(other) > roomOn(best) ? other : best));
    if (device.sample.name !== this.device?.sample.name) this.#outlook = null;
    this.device = device;

    const { totalBytes } = device.sample;
    const freeBytes = Math.min(roomOn(device), totalBytes ?? Infinity);
    this.#room = { ...device.sample, usedBytes: this.#shares.get(device)!.othersBytes, freeBytes };
  }

  #calibrate(): void {
    const { bytes } = this.#peak;
    if (bytes < LEAST_STARTED_SHARE * this.#expected.lowBytes || bytes === this.#observedBytes) return;
    this.#observedBytes = bytes;
    this.#outlook = null;
  }

  #currentOutlook(): JobOutlook {
    return (this.#outlook ??= new JobOutlook(this.#job, this.#room!, this.#observedBytes));
  }

  #judge(): void {
    const roomBytes = this.#room!.freeBytes!;
    if (this.risk && this.#fits(CLEARING_MARGIN)) {
      const { id, index } = this.risk;
      this.risk = null;
      this.#emit('risk-cleared', { ...this.device!.identity, id, index, cause: 'capacity', outcome: 'averted' });
    } else if (!this.#fits(0)) {
      // Within the estimate's range, the job may yet fit.
      const level = roomBytes < this.#currentOutlook().unconstrained.range.lowBytes ? 'critical' : 'warning';
      if (SEVERITY[level] > SEVERITY[this.risk?.level ?? 'ok']) this.#raise(level);
    }
  }

  /** A job that has trained has shown what it needs, whatever the estimate says. */
  #fits(margin: number): boolean {
    const roomBytes = this.#room!.freeBytes!;
    const hasTrained = this.#epochs > 0 || this.#observedBytes !== null;
    if (hasTrained && roomBytes >= (this.#observedBytes ?? 0)) return true;
    return this.#currentOutlook().fitsIn(roomBytes / (1 + margin));
  }

  #raise(level: OomRisk['level']): void {
    const neighbours = this.#ownership.holders(this.#room!.processes).filter(({ owner }) => owner === 'neighbour');
    this.risk = {
      ...this.device!.identity,
      level,
      cause: 'capacity',
      epochsLeft: null,
      secondsLeft: null,
      stepsLeft: null,
      growthBytesPerEpoch: null,
      growthBytesPerSecond: null,
      growthBytesPerStep: null,
      process: neighbours[0] ?? null,
      leaks: [],
      message: capacityMessage(this.#room!, this.#currentOutlook().unconstrained),
      remedies: this.plan()!.remedies,
    };
    this.#emit('oom-risk', structuredClone(this.risk));
  }
}
