import type { Assessment, TimeLeft } from '../contract/events';
import type { Level } from '../contract/forecast';
import type { EpochEnd, RecordedDevice, RecordedForecast, RecordingAxis } from '../contract/recording';
import { hostOf, type GpuSample } from '../contract/sample';
import { PeakSeries, ThinnedList } from './series';

type Suspected = RecordedDevice['suspectedBottlenecks'];

/** What a replay keeps of one device, through all runs. */
export class DeviceRecord {
  readonly #epochEnds = new ThinnedList<EpochEnd>();
  readonly #axis: RecordingAxis;
  readonly #series = new PeakSeries();
  readonly #device: RecordedDevice;
  readonly #utilization = { sum: 0, readings: 0 };

  #latestBytes: number | null = null;
  #epochPeakBytes: number | null = null;
  #lastRun = 0;

  constructor(first: GpuSample, axis: RecordingAxis) {
    this.#axis = axis;
    this.#device = {
      id: first.id,
      index: first.index,
      ...hostOf(first),
      name: null,
      samples: 0,
      totalBytes: null,
      capacityBytes: null,
      peakUsedBytes: null,
      meanUtilizationPercent: null,
      trend: 'unknown',
      level: 'ok',
      growthBytesPerEpoch: null,
      growthBytesPerSecond: null,
      series: [],
      epochEnds: [],
      forecast: null,
      firstWarning: null,
      suspectedBottlenecks: [],
    };
  }

  get peakUsedBytes(): number | null {
    return this.#device.peakUsedBytes;
  }

  addSample(at: number, sample: GpuSample): void {
    const { name, totalBytes, usedBytes, freeBytes, peakUsedBytes, utilizationPercent } = sample;
    const device = this.#device;
    device.samples++;
    device.name = name ?? device.name;
    device.totalBytes = totalBytes ?? device.totalBytes;
    if (usedBytes !== null && freeBytes !== null) device.capacityBytes = usedBytes + freeBytes;
    if (peakUsedBytes !== null) this.#latestBytes = peakUsedBytes;
    this.#utilization.sum += utilizationPercent ?? 0;
    this.#utilization.readings += Number(utilizationPercent !== null);
    this.addPoint(at, peakUsedBytes, utilizationPercent);
  }

  addPoint(at: number, usedBytes: number | null, utilizationPercent: number | null = null): void {
    this.#series.add({ at, usedBytes, utilizationPercent });
    if ((usedBytes ?? -1) > (this.#device.peakUsedBytes ?? -1)) this.#device.peakUsedBytes = usedBytes;
  }

  endEpoch(end: EpochEnd, peakUsedBytes: number | null): void {
    this.#epochEnds.add(end);
    this.#epochPeakBytes = peakUsedBytes;
  }

  warn(at: number, risk: TimeLeft & { level: Level }): void {
    this.#device.firstWarning ??= this.#forecast(at, risk);
  }

  /** A run that was killed is ended after those that followed it. */
  endRun(run: number, at: number, assessment: Assessment, suspectedBottlenecks: Suspected): void {
    if (run < this.#lastRun) return;
    this.#lastRun = run;
    const { trend, level, growthBytesPerEpoch, growthBytesPerSecond } = assessment;
    const forecast = this.#forecast(at, assessment);
    const ending = { trend, level, growthBytesPerEpoch, growthBytesPerSecond, forecast, suspectedBottlenecks };
    Object.assign(this.#device, ending);
    this.#epochPeakBytes = null;
  }

  result(): RecordedDevice {
    const { sum, readings } = this.#utilization;
    return {
      ...this.#device,
      meanUtilizationPercent: readings === 0 ? null : sum / readings,
      series: this.#series.points(),
      epochEnds: this.#epochEnds.items,
    };
  }

  #forecast(at: number, { epochsLeft, secondsLeft, level }: TimeLeft & { level: Level }): RecordedForecast | null {
    const left = this.#axis === 'epochs' ? epochsLeft : secondsLeft;
    const { capacityBytes } = this.#device;
    if (left === null || capacityBytes === null || this.#latestBytes === null) return null;
    // It is the peaks that run out, and the latest reading may be in a trough.
    const usedBytes = Math.max(this.#latestBytes, this.#epochPeakBytes ?? 0);
    const fullAt = { low: at + left.low, expected: at + left.expected, high: at + left.high };
    return { at, usedBytes, capacityBytes, fullAt, level };
  }
}
