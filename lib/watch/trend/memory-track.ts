import type { Forecast } from '../../contract/forecast';
import { widen, type MemoryRange } from '../../contract/sample';
import { forecastOrdered } from '../../forecast/forecast';
import { forecastPacer } from './forecast-pacer';
import { History } from './history';
import { graver, outlookByEpoch, outlookByTime, UNKNOWN_OUTLOOK, type Outlook } from './outlook';
import type { Schedule } from '../progress/schedule';
import { untilLastStep } from './step-outlook';

interface TrackPoint {
  at: number;
  usedBytes: number;
  floorBytes: number;
  seconds: number;
}

const TIER_SIZE = 64;
/** Until an epoch has ended, a climb shorter than this is taken for warm-up. */
const WARM_UP_SECONDS = 60;
/** Before the epochs can tell, memory counts as stable when it has reached no new high for this long. */
const LEVEL_SECONDS = 120;
/** Enough that a steady leak within an epoch is reported with half its time left. */
const REACH_WITHIN_EPOCH = 1.5;
/** Memory that is given back at each epoch's end does not climb for this long. */
const OUTLASTED_EPOCHS = 1.5;

function mergePoints(older: TrackPoint, newer: TrackPoint): TrackPoint {
  const higher = older.usedBytes > newer.usedBytes ? older : newer;
  return { ...higher, floorBytes: Math.min(older.floorBytes, newer.floorBytes) };
}

/** One memory figure through a run, by epoch and by time, with the forecast of each. */
export class MemoryTrack {
  readonly #schedule: Schedule;
  readonly #epochs = new History(TIER_SIZE, mergePoints);
  readonly #times = new History(TIER_SIZE, mergePoints);
  #sampleRange: MemoryRange | null = null;
  #epochRange: MemoryRange | null = null;
  #byEpoch: { forecast: Forecast; growingSince: number | null } | null = null;
  #byTime: Forecast | null = null;
  #isForecastDue = forecastPacer();
  #highestBytes = -Infinity;
  #lastRiseAt = 0;
  #trainingSince: number | undefined;
  #stepsOfEarlierJob: number | null = null;

  constructor(schedule: Schedule) {
    this.#schedule = schedule;
  }

  /** Of the readings since the last sample ended. */
  get sampleRange(): MemoryRange | null {
    return this.#sampleRange;
  }

  /** Of the readings since the last epoch ended. */
  get epochRange(): MemoryRange | null {
    return this.#epochRange;
  }

  observe(range: MemoryRange): void {
    this.#sampleRange = widen(this.#sampleRange, range);
    this.#epochRange = widen(this.#epochRange, range);
    if (range.peakBytes > this.#highestBytes)
      [this.#highestBytes, this.#lastRiseAt] = [range.peakBytes, this.#schedule.now];
  }

  /** The job has loaded its model, so what climbs from now on may be a leak. */
  markTraining(): void {
    this.#trainingSince ??= this.#schedule.now;
  }

  endSample(capacityBytes: number | null): void {
    const [range, now] = [this.#sampleRange, this.#schedule.now];
    this.#sampleRange = null;
    if (range === null || capacityBytes === null || !this.#add(this.#times, now, range)) return;
    const { stepsCompleted } = this.#schedule;
    if (stepsCompleted && stepsCompleted !== this.#stepsOfEarlierJob) this.markTraining();
    if (!this.#isForecastDue(now, range.peakBytes, capacityBytes, this.#byTime?.growingSince ?? null)) return;
    const options = { capacityBytes, axis: 'seconds', endsAt: this.#schedule.endsAt } as const;
    this.#byTime = forecastOrdered(this.#times.entries(), options, this.#trainingSince);
  }

  endEpoch(capacityBytes: number | null): void {
    const range = this.#epochRange;
    this.#epochRange = null;
    if (range === null || capacityBytes === null || !this.#add(this.#epochs, this.#schedule.epochsCompleted, range))
      return;
    this.markTraining();
    const points = this.#epochs.entries();
    const forecast = forecastOrdered(points, { capacityBytes, axis: 'epoch', endsAt: this.#schedule.lastEpoch });
    this.#byEpoch = {
      forecast,
      growingSince: points.find((point) => point.at >= (forecast.growingSince ?? Infinity))?.seconds ?? null,
    };
  }

  /** Forgets the trend, because another job has the memory now. */
  restart(): void {
    this.#epochs.clear();
    this.#times.clear();
    this.#byEpoch = this.#byTime = null;
    this.#highestBytes = -Infinity;
    [this.#trainingSince, this.#stepsOfEarlierJob] = [undefined, this.#schedule.stepsCompleted];
    this.#isForecastDue = forecastPacer();
  }

  outlook(): Outlook {
    const byEpoch = this.#byEpoch
      ? outlookByEpoch(this.#byEpoch.forecast, this.#byEpoch.growingSince, this.#schedule)
      : UNKNOWN_OUTLOOK;
    const byTime = this.#byTime
      ? untilLastStep(outlookByTime(this.#byTime, this.#schedule), this.#schedule)
      : UNKNOWN_OUTLOOK;
    if (!this.#schedule.expectsEpochs) return byTime;
    const timeCounts = this.#timeAddsToEpochs(byTime) || this.#timeStandsForEpochs(byTime, byEpoch);
    const outlook = timeCounts ? graver(byEpoch, byTime) : byEpoch;
    return this.#schedule.isFinished ? { ...outlook, level: 'ok' } : outlook;
  }

  /**
   * Memory often climbs through an epoch and is given back at its end, so epochs decide. Time speaks only of what they
   * cannot: a run whose epochs are long, and a leak that will not wait for them.
   */
  #timeAddsToEpochs({ trend, growingSince, secondsLeft }: Outlook): boolean {
    const { now, secondsPerEpoch } = this.#schedule;
    const previousEpoch = this.#epochs.latest;
    if (trend !== 'creep') return now - this.#lastRiseAt >= LEVEL_SECONDS;

    const grownFor = now - growingSince!;
    const isSoon = secondsLeft!.high <= Math.max(REACH_WITHIN_EPOCH * grownFor, 2 * (secondsPerEpoch ?? 0));
    if (previousEpoch === undefined) return isSoon && grownFor >= WARM_UP_SECONDS;
    return isSoon && (this.#epochRange?.peakBytes ?? 0) > previousEpoch.usedBytes;
  }

  /** Where steps say when the job ends, growth need not wait for epochs that are few, or that it has outlasted. */
  #timeStandsForEpochs({ trend, growingSince }: Outlook, byEpoch: Outlook): boolean {
    if (trend !== 'creep' || byEpoch.trend !== 'unknown') return false;
    const { now, secondsPerEpoch, totalSteps, secondsPerStep, hasFewEpochs } = this.#schedule;
    const grownFor = now - growingSince!;
    if (totalSteps === null || secondsPerStep === null || grownFor < WARM_UP_SECONDS) return false;
    if (!hasFewEpochs) return grownFor >= OUTLASTED_EPOCHS * (secondsPerEpoch ?? Infinity);
    const previousEpoch = this.#epochs.latest;
    if (previousEpoch === undefined || growingSince! < previousEpoch.seconds) return true;
    return (this.#epochRange?.peakBytes ?? 0) > previousEpoch.usedBytes;
  }

  #add(history: History<TrackPoint>, at: number, range: MemoryRange): boolean {
    if (at <= (history.latest?.at ?? -Infinity)) return false;
    history.add({ at, usedBytes: range.peakBytes, floorBytes: range.floorBytes, seconds: this.#schedule.now });
    return true;
  }
}
