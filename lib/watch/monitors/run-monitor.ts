import type { Assessment, Bottleneck, DeviceStatus, RunReport } from '../../contract/events';
import { hostOf, type GpuSample, type MemoryRange } from '../../contract/sample';
import type { HostLoad, JobReading, Platform, SourceForecast } from '../../contract/source';
import type { ProbeReport } from '../../formats/probe';
import type { TrainerMemory } from '../../trainers/shared/progress-line';
import type { Emit } from '../warnings/alarm';
import { Ownership } from './attribution';
import { BottleneckMonitor } from '../bottleneck/bottleneck-monitor';
import { DeviceMonitor } from './device-monitor';
import { HostMonitor } from './host-monitor';
import { JobMonitor, type WatchedJob } from './job-monitor';
import { SEVERITY } from '../trend/outlook';
import type { NamedLeaks } from '../probe/named-leaks';
import { ProbedJob } from '../probe/probed-job';
import type { Schedule } from '../progress/schedule';

const MOST_EARLY_EPOCHS = 1000;

/** The watcher's judgement, with no timer, stream or driver in it: readings and epochs in, events out. */
export class RunMonitor {
  readonly #schedule: Schedule;
  readonly #emit: Emit;
  readonly #ownership = new Ownership();
  readonly #probed = new ProbedJob();
  readonly #leaks: NamedLeaks;
  readonly #host: HostMonitor;
  readonly #job: JobMonitor | null;
  readonly #batchSize: number | undefined;
  readonly #platform: Platform | null;
  readonly #bottlenecks = new Map<DeviceMonitor, BottleneckMonitor>();
  /** Every device ever seen, for the report. */
  readonly #devices = new Map<string, DeviceMonitor>();
  #present: DeviceMonitor[] = [];
  /** Epochs that ended before the first sample, and so before there was a device to report them for. */
  #earlyEpochs: number[] = [];

  constructor(
    schedule: Schedule,
    emit: Emit,
    leaks: NamedLeaks,
    job: WatchedJob | undefined,
    platform: Platform | null,
  ) {
    this.#batchSize = job?.job.batchSize;
    this.#platform = platform;
    this.#schedule = schedule;
    this.#emit = emit;
    this.#leaks = leaks;
    this.#host = new HostMonitor(schedule, emit, leaks, () => this.#jobDevice()!.identity);
    this.#job = job === undefined ? null : new JobMonitor(job, schedule, this.#ownership, emit);
  }

  get hasDevices(): boolean {
    return this.#present.length > 0;
  }

  get probedPasses(): number {
    return this.#probed.passes;
  }

  observe(ranges: Map<string, MemoryRange>): void {
    for (const [id, range] of ranges) this.#devices.get(id)?.observe(range);
  }

  /** `samples` is not empty. */
  addSamples(
    samples: GpuSample[],
    ranges: Map<string, MemoryRange>,
    job: JobReading | null,
    host: HostLoad | null,
    forecasts?: ReadonlyMap<string, SourceForecast>,
  ): void {
    this.#ownership.update(job?.pids, samples);
    this.#present = samples.map((sample) => this.#monitorOf(sample));
    for (const completed of this.#earlyEpochs.splice(0))
      this.#present.forEach((device) => device.reportEpoch(completed, null, null));
    this.observe(ranges);
    if (forecasts) for (const device of this.#present) device.follow(forecasts.get(device.sample.id));
    this.#present.forEach((device, i) => device.addSample(samples[i]!));
    this.#host.addSample(job?.ram ?? null);
    this.#job?.addSamples(this.#present);
    // A fleet's scrapes are too far apart to show how utilization swings.
    if (!forecasts) for (const device of this.#present) this.#bottlenecks.get(device)!.addSample(host);
  }

  observeTrainer(memory: TrainerMemory): void {
    this.#trainerDevice(memory.bytes)?.observeTrainer(memory);
  }

  observeProbe(report: ProbeReport): void {
    this.#leaks.take(report);
    const samples = this.#present.map(({ sample }) => sample);
    for (const [id, reading] of this.#probed.take(this.#schedule.now, report, samples))
      this.#devices.get(id)!.observeAllocator(reading, Boolean(report.steps));
  }

  endEpoch(completed: number): void {
    this.#schedule.endEpoch(completed);
    if (!this.hasDevices) this.#earlyEpochs = [...this.#earlyEpochs, completed].slice(-MOST_EARLY_EPOCHS);
    for (const device of this.#present) {
      device.endEpoch();
      this.#bottlenecks.get(device)!.endEpoch();
    }
    this.#host.endEpoch();
    this.#job?.endEpoch();
  }

  restart(): void {
    for (const monitor of [...this.#devices.values(), this.#host]) monitor.restart();
  }

  status(): DeviceStatus[] {
    const { epochsCompleted, totalEpochs, stepsCompleted, totalSteps } = this.#schedule;
    const jobDevice = this.#jobDevice();
    return this.#present.map((device) => {
      const { sample, hasLowHeadroom: lowHeadroom } = device;
      const { id, index, name, source, error } = sample;
      const hostRam = device === jobDevice ? this.#host.assess() : null;
      return {
        id,
        index,
        ...hostOf(sample),
        name,
        source,
        ...this.#assess(device),
        lowHeadroom,
        bottlenecks: this.#bottlenecks.get(device)!.inForce,
        epochsCompleted,
        totalEpochs,
        stepsCompleted,
        totalSteps,
        steps: this.#probed.steps,
        allocator: device.allocator(),
        hostRam,
        estimate: device === this.#job?.device ? this.#job.estimate() : null,
        sample,
        error,
      };
    });
  }

  /** Of one device, without the cost of a whole status. */
  assess(id: string): Assessment {
    return this.#assess(this.#devices.get(id)!);
  }

  /** See `BottleneckMonitor.suspicions`. */
  suspicions(id: string): Bottleneck[] | null {
    const device = this.#devices.get(id);
    return device ? this.#bottlenecks.get(device)!.suspicions() : null;
  }

  /** See `JobMonitor.conclusion`. */
  conclusion(): Pick<RunReport, 'estimate' | 'plan'> {
    return this.#job?.conclusion() ?? { estimate: null, plan: null };
  }

  report(): Omit<RunReport, 'risks' | 'bottlenecks' | 'errors' | 'estimate' | 'plan'> {
    const { now: durationSeconds, epochsCompleted, totalEpochs, stepsCompleted, totalSteps } = this.#schedule;
    const devices = [...this.#devices.values()].map((device) => ({
      ...device.report(),
      level: this.#assess(device).level,
    }));
    return {
      durationSeconds,
      epochsCompleted,
      totalEpochs,
      stepsCompleted,
      totalSteps,
      steps: this.#probed.steps,
      devices,
      peakHostRamBytes: this.#host.peakBytes,
      leaks: this.#leaks.standing,
      holdersAtFailure: this.#leaks.holdersAtFailure,
    };
  }

  #assess(device: DeviceMonitor): Assessment {
    const assessment = device.assess();
    const risk = this.#job?.risk;
    const isGraver = risk?.id === device.sample.id && SEVERITY[risk.level] > SEVERITY[assessment.level];
    return isGraver ? { ...assessment, level: risk.level, risk } : assessment;
  }

  #monitorOf(sample: GpuSample): DeviceMonitor {
    const known = this.#devices.get(sample.id);
    if (known) return known;
    const device = new DeviceMonitor(sample, this.#schedule, this.#ownership, this.#leaks, this.#emit);
    const bottlenecks = new BottleneckMonitor(device, {
      schedule: this.#schedule,
      ownership: this.#ownership,
      emit: this.#emit,
      platform: this.#platform,
      isOnlyDevice: () => this.#present.length === 1,
      withBatchRoom: (use) => {
        if (!this.#job) return use(null);
        this.#job.planOn(device, (plan) =>
          use(plan && { batchSize: this.#batchSize!, maxBatchSize: plan.maxBatchSize }),
        );
      },
    });
    this.#devices.set(sample.id, device);
    this.#bottlenecks.set(device, bottlenecks);
    return device;
  }

  #jobDevice(): DeviceMonitor | undefined {
    return this.#present.find((device) => this.#ownership.isOn(device.sample)) ?? this.#present[0];
  }

  /** A trainer does not say which GPU its figure is for. Where that cannot be told, the figure is not used. */
  #trainerDevice(bytes: number): DeviceMonitor | undefined {
    if (this.#present.length === 1) return this.#present[0];
    const withJob = this.#present.find((device) => this.#ownership.isOn(device.sample));
    // Half, because the figure can be newer than the sample.
    const fullEnough = this.#present.filter((device) => (device.sample.peakUsedBytes ?? 0) >= bytes / 2);
    return withJob ?? (fullEnough.length === 1 ? fullEnough[0] : undefined);
  }
}
