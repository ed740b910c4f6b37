import type { Bottleneck } from '../../contract/events';
import type { HostLoad, Platform } from '../../contract/source';
import type { Emit } from '../warnings/alarm';
import type { Ownership } from '../monitors/attribution';
import type { DeviceMonitor } from '../monitors/device-monitor';
import type { Schedule } from '../progress/schedule';
import { Episode, WINDOW_STRETCHES } from './episode';
import { explain, type BatchRoom } from './explain';
import { CONTEXT_BYTES, hostsJob, isBusy, SIGNS, type Scene, type Sign } from './signs';
import { Stretch, STRETCH_SAMPLES, STRETCH_SECONDS } from './stretch';

export interface Surroundings {
  schedule: Schedule;
  ownership: Ownership;
  emit: Emit;
  platform: Platform | null;
  isOnlyDevice(): boolean;
  /** Slow, so it is asked for only to word an event. A live watcher may call `use` after it has returned. */
  withBatchRoom(use: (room: BatchRoom | null) => void): void;
}

const ALL_SIGNS = Object.keys(SIGNS) as Sign[];
/** A new high of memory by this factor is start-up, or a first validation. */
const CLIMB_FACTOR = 1.1;
/** Half an hour: a lull longer than this, and than an epoch, is no validation pass. */
const LONGEST_PAUSE_STRETCHES = 60;
/** Samples further apart may be of different jobs, and miss all that happened between them. */
export const LONGEST_GAP_SECONDS = 600;
/** The first epoch may have been seen only in part. */
const EPOCHS_TO_TIME = 3;

/** What has been seen of one job, from when it first worked. */
class JobRecord {
  readonly window: Stretch[] = [];
  readonly episodes = new Map(ALL_SIGNS.map((sign) => [sign, new Episode()]));
  /** Null while it is being worded. */
  readonly inForce = new Map<Sign, Bottleneck | null>();
  peakBytes = 0;
  bestPowerWatts = 0;
  bestClockMHz = 0;
  epochsSeen = 0;
  fastestEpochSeconds = Infinity;
}

/** Says when one device is underused or held back, once an episode. */
export class BottleneckMonitor {
  readonly #device: DeviceMonitor;
  readonly #around: Surroundings;
  #stretch: Stretch | null = null;
  #job = new JobRecord();
  #jobNumber = 0;
  #sampledAt = 0;
  #wasEmpty = false;

  constructor(device: DeviceMonitor, around: Surroundings) {
    this.#device = device;
    this.#around = around;
  }

  get inForce(): Bottleneck[] {
    return [...this.#job.inForce.values()].filter((bottleneck) => bottleneck !== null);
  }

  addSample(host: HostLoad | null): void {
    const { sample, restarts } = this.#device;
    const { now } = this.#around.schedule;
    if (restarts !== this.#jobNumber || now - this.#sampledAt > LONGEST_GAP_SECONDS) {
      [this.#jobNumber, this.#job, this.#stretch] = [restarts, new JobRecord(), null];
    }
    this.#sampledAt = now;
    if (sample.utilizationPercent === null) return;
    this.#wasEmpty ||= (sample.usedBytes ?? Infinity) < CONTEXT_BYTES / 4;

    const stretch = (this.#stretch ??= new Stretch(now));
    stretch.add(now, sample, sample.utilizationPercent, host);
    if (stretch.samples < STRETCH_SAMPLES || now - stretch.beganAt < STRETCH_SECONDS) return;
    this.#stretch = new Stretch(now, stretch);
    this.#judge(stretch);
  }

  endEpoch(): void {
    const job = this.#job;
    if (++job.epochsSeen < EPOCHS_TO_TIME) return;
    job.fastestEpochSeconds = Math.min(job.fastestEpochSeconds, this.#around.schedule.secondsPerEpoch ?? Infinity);
  }

  /** For a job that was seen too briefly to judge: what it would be if it went on so. Null for any other. */
  suspicions(): Bottleneck[] | null {
    if (this.#job.window.length >= WINDOW_STRETCHES) return null;
    const latest = this.#stretch && this.#stretch.samples >= STRETCH_SAMPLES ? [this.#stretch] : [];
    const seen = [...this.#job.window, ...latest];
    if (seen.length === 0) return null;
    const scene = { ...this.#scene(seen.at(-1)!), isStarting: false };
    const worked = seen.filter((stretch) => stretch.hasWorked && hostsJob(stretch, scene));
    if (worked.length === 0) return null;
    const suspicions: Bottleneck[] = [];
    for (const sign of ALL_SIGNS) {
      const isUsual = 2 * worked.filter((stretch) => SIGNS[sign](stretch, scene) === 'yes').length > worked.length;
      if (isUsual) this.#explain(sign, worked, scene, (bottleneck) => suspicions.push(bottleneck));
    }
    return suspicions;
  }

  #judge(stretch: Stretch): void {
    const job = this.#job;
    const scene = this.#scene(stretch);
    const isWorking = stretch.hasWorked && hostsJob(stretch, scene);
    if (!isWorking && job.window.length === 0) return;
    if (job.window.push(stretch) > WINDOW_STRETCHES) job.window.shift();
    job.peakBytes = Math.max(job.peakBytes, stretch.peakUsedBytes ?? 0);
    if (isWorking && isBusy(stretch)) {
      job.bestPowerWatts = Math.max(job.bestPowerWatts, stretch.power.value ?? 0);
      job.bestClockMHz = Math.max(job.bestClockMHz, stretch.clock.value ?? 0);
    }

    for (const [sign, episode] of job.episodes) {
      episode.add(isWorking ? SIGNS[sign](stretch, scene) : 'idle');
      if (episode.isOver) job.inForce.delete(sign);
      if (job.inForce.has(sign) || !episode.isSustained || (sign === 'underuse' && this.#mayBePause(episode))) continue;
      job.inForce.set(sign, null);
      this.#explain(sign, [...job.window], scene, (bottleneck) => {
        if (job.inForce.has(sign)) job.inForce.set(sign, bottleneck);
        this.#around.emit('bottleneck', structuredClone(bottleneck));
      });
    }
  }

  /** Validation and checkpoints take less of a run than training does. */
  #mayBePause({ counts }: Episode): boolean {
    const { isFinished, secondsPerEpoch } = this.#around.schedule;
    const longestPause = Math.max(LONGEST_PAUSE_STRETCHES, (secondsPerEpoch ?? 0) / STRETCH_SECONDS);
    return isFinished || (2 * counts.yes <= counts.worked && counts.inARow <= longestPause);
  }

  #scene(stretch: Stretch): Scene {
    const { sample, capacityBytes } = this.#device;
    const { schedule, ownership, platform } = this.#around;
    const { peakBytes, bestPowerWatts, bestClockMHz, fastestEpochSeconds } = this.#job;
    return {
      sample,
      capacityBytes,
      holders: ownership.holders(sample.processes),
      platform,
      isKnownToTrain: schedule.epochsCompleted > 0 && !schedule.isFinished && this.#around.isOnlyDevice(),
      wasEmpty: this.#wasEmpty,
      isStarting: (stretch.peakUsedBytes ?? 0) > CLIMB_FACTOR * peakBytes,
      bestPowerWatts,
      bestClockMHz,
      slowdown: (schedule.secondsPerEpoch ?? 0) / fastestEpochSeconds,
    };
  }

  #explain(sign: Sign, stretches: readonly Stretch[], scene: Scene, use: (bottleneck: Bottleneck) => void): void {
    const seconds = this.#around.schedule.now - stretches[0]!.beganAt;
    const jobPeakBytes = Math.max(this.#job.peakBytes, stretches.at(-1)!.peakUsedBytes ?? 0);
    const { identity } = this.#device;
    const word = (batchRoom: BatchRoom | null): void =>
      use({ ...identity, ...explain(sign, { stretches, seconds, scene, jobPeakBytes, batchRoom }) });
    if (sign === 'underuse' || sign === 'spill') this.#around.withBatchRoom(word);
    else word(null);
  }
}
