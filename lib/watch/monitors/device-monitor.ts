import type { AllocatorStatus, Assessment, DeviceEvent, DeviceReport, OomRisk } from '../../contract/events';
import type { Forecast } from '../../contract/forecast';
import { hostOf, rangeOf, type GpuSample, type MemoryRange } from '../../contract/sample';
import type { SourceForecast } from '../../contract/source';
import { GiB } from '../../contract/units';
import { isEmptyCard } from '../../forecast/series';
import type { TrainerMemory } from '../../trainers/shared/progress-line';
import { deviceName, lowHeadroomMessage } from '../warnings/advice';
import { Alarm, type Circumstances, type Emit } from '../warnings/alarm';
import { ProcessHistory, type Ownership } from './attribution';
import { MemoryTrack } from '../trend/memory-track';
import { graver, outlookByTime, UNKNOWN_OUTLOOK, type Outlook } from '../trend/outlook';
import { AllocatorMonitor } from '../probe/allocator-monitor';
import { explainAllocator } from '../probe/explain';
import type { NamedLeaks } from '../probe/named-leaks';
import type { AllocatorReading } from '../probe/probed-job';
import type { Schedule } from '../progress/schedule';

const LOW_HEADROOM_SHARE = 0.05;
/** Twice as much has to come free before the state ends, so that a card at the edge reports it once. */
const AMPLE_HEADROOM_SHARE = 0.1;
const USUAL_CONTEXT_BYTES = GiB;
/** Stands in for an unknown capacity, so that growth is still seen and never fills the card. */
const BOUNDLESS_BYTES = 2 ** 50;

/** Everything that is known about one device. */
export class DeviceMonitor {
  readonly #schedule: Schedule;
  readonly #ownership: Ownership;
  readonly #leaks: NamedLeaks;
  readonly #emit: Emit;
  readonly #device: MemoryTrack;
  /** The trainer's own figure, which shows a leak that PyTorch's cache hides from the driver. */
  readonly #trainer: MemoryTrack;
  readonly #processHistory = new ProcessHistory();
  readonly #alarm: Alarm;
  readonly #totals = {
    samples: 0,
    peakBytes: -Infinity,
    leastFreeBytes: Infinity,
    utilization: 0,
    utilizationSamples: 0,
  };
  #allocator: AllocatorMonitor | null = null;
  /** The allocator's states that have been announced, and are not over yet. */
  readonly #announced = new Set<AllocatorStatus['state']>();
  /** A job that dies frees its memory, which clears the warning that it died of. */
  #departed: { risk: OomRisk; heldBytes: number } | null = null;
  #trainerKind: TrainerMemory['kind'] = 'reserved';
  #capacityBytes: number | null = null;
  /** Set when the source forecasts. `at` is when it last did, on the watcher's clock. */
  #followed: { forecast: Forecast | null; at: number } | null = null;

  sample: GpuSample;
  hasLowHeadroom = false;
  /** How many times another job has taken the device over. */
  restarts = 0;

  constructor(first: GpuSample, schedule: Schedule, ownership: Ownership, leaks: NamedLeaks, emit: Emit) {
    this.sample = first;
    this.#schedule = schedule;
    this.#ownership = ownership;
    this.#leaks = leaks;
    this.#emit = emit;
    this.#device = new MemoryTrack(schedule);
    this.#trainer = new MemoryTrack(schedule);
    this.#alarm = new Alarm(schedule, emit, leaks, (outlook) => this.#explain(outlook));
  }

  get identity(): DeviceEvent {
    const { time, id, index, source } = this.sample;
    return { time, id, index, ...hostOf(this.sample), source };
  }

  get capacityBytes(): number | null {
    return this.#capacityBytes;
  }

  observe(range: MemoryRange): void {
    this.#device.observe(range);
  }

  observeTrainer({ bytes, kind }: TrainerMemory): void {
    this.#trainerKind = kind;
    this.#trainer.observe(rangeOf(bytes));
  }

  observeAllocator(reading: AllocatorReading, hasStepped: boolean): void {
    (this.#allocator ??= new AllocatorMonitor(this.#schedule, reading)).observe(reading);
    if (hasStepped) this.#allocator.markTraining();
  }

  allocator(): AllocatorStatus | null {
    return this.#allocator?.status(this.#outlookFromOutside()) ?? null;
  }

  /** For a source that forecasts: called before each sample, with the new forecast if there is one. */
  follow(given: SourceForecast | undefined): void {
    if (given?.isNewJob) this.restart();
    if (given || !this.#followed) this.#followed = { forecast: given?.forecast ?? null, at: this.#schedule.now };
  }

  addSample(reading: GpuSample): void {
    const { usedBytes, freeBytes } = reading;
    if (this.#device.sampleRange === null && usedBytes !== null) this.observe(rangeOf(usedBytes));
    const peakUsedBytes = usedBytes === null ? null : Math.max(usedBytes, this.#device.sampleRange?.peakBytes ?? 0);
    const wasEmptied = peakUsedBytes !== null && isEmptyCard(peakUsedBytes, this.sample.peakUsedBytes ?? 0);
    this.#noteDeparture(usedBytes);
    this.sample = { ...reading, peakUsedBytes };
    if (usedBytes !== null && freeBytes !== null) this.#capacityBytes = usedBytes + freeBytes;
    if (this.#processHistory.record(this.#schedule.now, this.sample) || wasEmptied) this.restart();

    this.#trainer.endSample(this.#trainerCapacity('sampleRange'));
    this.#device.endSample(this.#followed ? null : (this.#capacityBytes ?? BOUNDLESS_BYTES));
    this.#allocator?.endSample(usedBytes, this.#capacityBytes ?? BOUNDLESS_BYTES);
    this.#count(this.sample);
    // A copy, so that a listener that changes it cannot change our judgement.
    this.#emit('sample', { ...this.sample, processes: reading.processes.map((process) => ({ ...process })) });
    this.#judge();
  }

  endEpoch(): void {
    // An epoch shorter than the source's period has no reading of its own. The last one is reported, but not fitted.
    const { usedBytes } = this.sample;
    const range = this.#device.epochRange ?? (usedBytes === null ? null : rangeOf(usedBytes));
    const trainerBytes = this.#trainer.epochRange?.peakBytes ?? null;
    this.#trainer.endEpoch(this.#trainerCapacity('epochRange'));
    this.#device.endEpoch(this.#capacityBytes ?? BOUNDLESS_BYTES);
    this.#allocator?.endEpoch(this.#capacityBytes ?? BOUNDLESS_BYTES);
    this.reportEpoch(this.#schedule.epochsCompleted, range, trainerBytes);
    this.#judge();
  }

  reportEpoch(completed: number, range: MemoryRange | null, trainerBytes: number | null): void {
    this.#emit('epoch', {
      ...this.identity,
      completed,
      totalEpochs: this.#schedule.totalEpochs,
      peakUsedBytes: range?.peakBytes ?? null,
      floorUsedBytes: range?.floorBytes ?? null,
      trainerBytes,
    });
  }

  restart(): void {
    for (const track of [this.#device, this.#trainer]) track.restart();
    this.#allocator?.restart();
    if (this.#followed) this.#followed.forecast = null;
    this.#alarm.restart();
    this.restarts++;
  }

  assess(): Assessment {
    return this.#alarm.assess(this.sample.usedBytes === null ? UNKNOWN_OUTLOOK : this.#outlook());
  }

  report(): DeviceReport {
    const { id, index, name, source, totalBytes } = this.sample;
    const { samples, peakBytes, leastFreeBytes, utilization, utilizationSamples } = this.#totals;
    const { trend, level, risk, growthBytesPerEpoch, growthBytesPerSecond } = this.assess();
    const known = (value: number): number | null => (Number.isFinite(value) ? value : null);
    return {
      id,
      index,
      ...hostOf(this.sample),
      name,
      source,
      samples,
      totalBytes,
      peakUsedBytes: known(Math.max(peakBytes, this.#device.sampleRange?.peakBytes ?? -Infinity)),
      leastFreeBytes: known(leastFreeBytes),
      meanUtilizationPercent: known(utilization / utilizationSamples),
      trend,
      level,
      growthBytesPerEpoch,
      growthBytesPerSecond,
      finalRisk: risk ?? this.#departed?.risk ?? null,
      allocator: this.allocator(),
    };
  }

  #outlook(): Outlook {
    if (this.#followed) return this.#followedOutlook(this.#followed.forecast, this.#followed.at);
    const outside = this.#outlookFromOutside();
    const outlook = this.#allocator?.outlook(outside) ?? outside;
    return this.#capacityBytes === null ? { ...outlook, level: 'ok', epochsLeft: null, secondsLeft: null } : outlook;
  }

  #outlookFromOutside(): Outlook {
    return graver(this.#device.outlook(), this.#trainer.outlook());
  }

  /** Call it before `sample` is replaced. */
  #noteDeparture(usedBytes: number | null): void {
    const heldBytes = this.#departed?.heldBytes ?? this.sample.usedBytes;
    if (usedBytes === null || heldBytes === null) return;
    const { risk } = this.#alarm;
    if (usedBytes >= heldBytes / 2) this.#departed = null;
    else if (risk) this.#departed ??= { risk, heldBytes };
  }

  #followedOutlook(forecast: Forecast | null, at: number): Outlook {
    if (forecast === null) return UNKNOWN_OUTLOOK;
    const outlook = outlookByTime(forecast, { now: this.#schedule.now - at, secondsPerEpoch: null });
    return { ...outlook, growingSince: outlook.growingSince === null ? null : at + outlook.growingSince };
  }

  #judge(): void {
    // Nothing is raised or cleared for a device that cannot be read.
    if (this.sample.usedBytes === null) return;
    const outlook = this.#outlook();
    const [freeBytes, capacityBytes] = [this.#freeAtPeak(), this.#capacityBytes];
    const isRoomKnown = freeBytes !== null && capacityBytes !== null;
    this.#alarm.update(outlook, isRoomKnown ? { freeBytes, capacityBytes } : null);
    this.#announceAllocator();

    if (!isRoomKnown) return;
    if (!this.#alarm.isQuiet || freeBytes > AMPLE_HEADROOM_SHARE * capacityBytes) this.hasLowHeadroom = false;
    else if (!this.hasLowHeadroom && outlook.trend === 'stable' && freeBytes <= LOW_HEADROOM_SHARE * capacityBytes)
      this.#reportLowHeadroom(freeBytes);
  }

  /** A leak or a cache explains growth, so it is announced with that growth, and once. */
  #announceAllocator(): void {
    const status = this.allocator();
    if (status === null) return;
    const { state } = status;
    const isCalm = state !== 'fragmentation' && this.#alarm.isQuiet;
    if (isCalm) this.#announced.clear();
    if (isCalm || state === 'stable' || state === 'unknown' || this.#announced.has(state)) return;
    this.#announced.add(state);
    const explanation = explainAllocator(state, status, deviceName(this.sample), this.#leaks.standing);
    this.#emit('allocator', { ...this.identity, ...status, state, ...explanation });
  }

  #reportLowHeadroom(freeBytes: number): void {
    this.hasLowHeadroom = true;
    const holders = this.#ownership.holders(this.sample.processes);
    this.#emit('low-headroom', {
      ...this.identity,
      freeBytes,
      holders,
      message: lowHeadroomMessage(this.sample, freeBytes, holders[0]),
    });
  }

  #freeAtPeak(): number | null {
    const { usedBytes, freeBytes, peakUsedBytes } = this.sample;
    return usedBytes === null || freeBytes === null ? null : Math.max(0, freeBytes - (peakUsedBytes! - usedBytes));
  }

  /** The capacity, less what the trainer's figure leaves out. */
  #trainerCapacity(period: 'sampleRange' | 'epochRange'): number | null {
    const trainerPeak = this.#trainer[period]?.peakBytes;
    const devicePeak = this.#device[period]?.peakBytes ?? this.sample.usedBytes;
    if (trainerPeak === undefined || devicePeak === null || this.#capacityBytes === null) return null;
    const leftOut = Math.max(0, devicePeak - trainerPeak);
    if (this.#trainerKind === 'reserved') return this.#capacityBytes - leftOut;
    // Much of what an allocated figure leaves out is cache, which the job can still use.
    const neighbours = this.#ownership.holders(this.sample.processes).filter((holder) => holder.owner === 'neighbour');
    const taken = neighbours.reduce((bytes, holder) => bytes + (holder.usedBytes ?? 0), USUAL_CONTEXT_BYTES);
    return this.#capacityBytes - Math.min(leftOut, taken);
  }

  #count({ peakUsedBytes, utilizationPercent }: GpuSample): void {
    const totals = this.#totals;
    totals.samples++;
    totals.peakBytes = Math.max(totals.peakBytes, peakUsedBytes ?? -Infinity);
    totals.leastFreeBytes = Math.min(totals.leastFreeBytes, this.#freeAtPeak() ?? Infinity);
    totals.utilization += utilizationPercent ?? 0;
    totals.utilizationSamples += Number(utilizationPercent !== null);
  }

  #explain({ growingSince }: Outlook): Circumstances {
    const { process, isNeighbours } = this.#processHistory.growers(
      growingSince ?? 0,
      this.#ownership.holders(this.sample.processes),
    );
    const subject = `Memory on ${deviceName(this.sample)}`;
    return { device: this.identity, subject, cause: isNeighbours ? 'other-process' : 'creep', process };
  }
}
