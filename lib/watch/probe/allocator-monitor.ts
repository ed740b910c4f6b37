import type { AllocatorStatus } from '../../contract/events';
import { rangeOf } from '../../contract/sample';
import { MemoryTrack } from '../trend/memory-track';
import { graver, type Outlook } from '../trend/outlook';
import type { Schedule } from '../progress/schedule';
import { SILENCE_SECONDS, type AllocatorReading } from './probed-job';

/** How long a step's working memory is remembered. */
const WORKING_SECONDS = 60;
/** cuDNN's search for algorithms causes retries in a step or two, and harms nothing. */
const LEAST_RETRY_REPORTS = 3;
const RETRY_SECONDS = 600;
/** A full card nearly always has some slack. */
const LEAST_SPLIT_SHARE = 0.1;

/** What PyTorch's allocator holds on one device, and whether that is a leak, a cache or fragments. */
export class AllocatorMonitor {
  readonly #schedule: Schedule;
  /** Allocated memory between steps. Only a leak lifts it. */
  readonly #floor: MemoryTrack;
  /** The device's memory, less the cache that PyTorch would give back. */
  readonly #need: MemoryTrack;
  /** What a step adds to the floor: in this minute, the last, and this epoch. */
  #working = { since: 0, recentBytes: 0, earlierBytes: 0, epochBytes: 0 };
  #retriedAt: number[] = [];
  #reading: AllocatorReading;
  #readAt = 0;
  /** The context, other libraries and neighbours. */
  #outsideBytes = 0;

  constructor(schedule: Schedule, first: AllocatorReading) {
    this.#schedule = schedule;
    this.#floor = new MemoryTrack(schedule);
    this.#need = new MemoryTrack(schedule);
    this.#reading = first;
  }

  observe(reading: AllocatorReading): void {
    const [{ now }, working] = [this.#schedule, this.#working];
    if (reading.retries > this.#reading.retries)
      this.#retriedAt = [...this.#retriedAt, now].slice(-LEAST_RETRY_REPORTS);
    [this.#reading, this.#readAt] = [reading, now];
    this.#floor.observe(rangeOf(reading.floorBytes));

    if (now - working.since >= WORKING_SECONDS)
      Object.assign(working, { since: now, earlierBytes: working.recentBytes, recentBytes: 0 });
    working.recentBytes = Math.max(working.recentBytes, reading.highBytes - reading.floorBytes);
    working.epochBytes = Math.max(working.epochBytes, reading.highBytes - reading.floorBytes);
  }

  markTraining(): void {
    for (const track of [this.#floor, this.#need]) track.markTraining();
  }

  endSample(usedBytes: number | null, capacityBytes: number): void {
    if (usedBytes === null || !this.#isLive) return;
    const { reservedBytes, peakAllocatedBytes } = this.#reading;
    this.#outsideBytes = Math.max(0, usedBytes - reservedBytes);
    this.#need.observe(rangeOf(Math.min(usedBytes, this.#outsideBytes + peakAllocatedBytes)));
    this.#need.endSample(capacityBytes);
    const { recentBytes, earlierBytes } = this.#working;
    this.#floor.endSample(this.#ceiling(capacityBytes, Math.max(recentBytes, earlierBytes)));
  }

  endEpoch(capacityBytes: number): void {
    this.#need.endEpoch(capacityBytes);
    this.#floor.endEpoch(this.#ceiling(capacityBytes, this.#working.epochBytes));
    this.#working.epochBytes = 0;
  }

  restart(): void {
    for (const track of [this.#floor, this.#need]) track.restart();
    this.#retriedAt = [];
  }

  /** `outside` is what the driver and the trainer's figure suggest. Growth of the cache alone is no risk. */
  outlook(outside: Outlook): Outlook {
    if (!this.#isLive) return outside;
    const inside = graver(this.#floor.outlook(), this.#need.outlook());
    if (inside.trend === 'creep') return inside;
    return { ...outside, level: 'ok', epochsLeft: null, secondsLeft: null };
  }

  status(outside: Outlook): AllocatorStatus {
    const { allocatedBytes, reservedBytes, peakAllocatedBytes, floorBytes, splitBytes, retries } = this.#reading;
    const state = this.#isLive ? this.#state(outside) : 'unknown';
    return { state, allocatedBytes, reservedBytes, peakAllocatedBytes, floorBytes, splitBytes, retries };
  }

  get #isLive(): boolean {
    return this.#schedule.now - this.#readAt <= SILENCE_SECONDS;
  }

  #state(outside: Outlook): AllocatorStatus['state'] {
    const { trend } = this.#floor.outlook();
    if (trend === 'creep') return 'leak';
    const { splitBytes, reservedBytes } = this.#reading;
    const retriedSince = this.#retriedAt.at(-LEAST_RETRY_REPORTS) ?? -Infinity;
    const keepsRetrying = this.#schedule.now - retriedSince <= RETRY_SECONDS;
    if (keepsRetrying && splitBytes >= LEAST_SPLIT_SHARE * reservedBytes) return 'fragmentation';
    return outside.trend === 'creep' && this.#need.outlook().trend !== 'creep' ? 'cache' : trend;
  }

  /** The floor at which a step no longer fits. */
  #ceiling(capacityBytes: number, workingBytes: number): number {
    return Math.max(1, capacityBytes - this.#outsideBytes - workingBytes);
  }
}
