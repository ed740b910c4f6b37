import { median } from 'simple-statistics';
import type { StepCount } from '../../trainers/shared/progress-line';
import { StepPace } from './step-pace';

const TIMED_EPOCHS = 9;
/** A trend by epoch takes eight of them, and would come too late for a run that has hardly more. */
const FEW_EPOCHS = 10;
/** Epochs that end closer together than this came from a buffered log, and say nothing of the pace. */
const SHORTEST_EPOCH_SECONDS = 0.005;

/** Where the job is, how fast it goes and when it will end. Times are seconds since the watcher started. */
export class Schedule {
  readonly #clock: () => number;
  readonly #givenTotal: number | undefined;
  #printedTotal: number | null = null;
  #printedEnd: number | null = null;
  #epochBeganAt = 0;
  /** The watcher came in the middle of this epoch, so its length says nothing of the pace. */
  #isPartEpoch = false;
  #durations: number[] = [];
  #steps = new StepPace();

  epochsCompleted = 0;
  /** The caller has said, in some way, that this job has epochs. */
  expectsEpochs: boolean;
  secondsPerEpoch: number | null = null;

  constructor(clock: () => number, totalEpochs: number | undefined, hasProgress: boolean) {
    this.#clock = clock;
    this.#givenTotal = totalEpochs;
    this.expectsEpochs = hasProgress || totalEpochs !== undefined;
  }

  get now(): number {
    return this.#clock();
  }

  get totalEpochs(): number | null {
    return this.#givenTotal ?? this.#printedTotal;
  }

  get stepsCompleted(): number | null {
    return this.#steps.completed;
  }

  get totalSteps(): number | null {
    return this.#steps.total(this.totalEpochs);
  }

  get secondsPerStep(): number | null {
    return this.#steps.secondsPerStep;
  }

  /** When the last step will be taken. Epochs that the caller gave come first, once they have been timed. */
  get lastStepAt(): number | undefined {
    if (this.#givenTotal !== undefined && this.secondsPerEpoch !== null) return undefined;
    return this.#steps.endsAt(this.totalSteps, this.now);
  }

  /** As in a fine-tune. Without a total, it goes by the share of the steps that the epochs so far have taken. */
  get hasFewEpochs(): boolean {
    const { totalSteps, stepsCompleted, epochsCompleted } = this;
    if (totalSteps === null || !stepsCompleted) return false;
    return (this.totalEpochs ?? (epochsCompleted * totalSteps) / stepsCompleted) < FEW_EPOCHS;
  }

  get isFinished(): boolean {
    const { totalSteps } = this;
    if (totalSteps === null || this.#givenTotal !== undefined) return this.epochsCompleted === this.totalEpochs;
    return this.stepsCompleted === totalSteps;
  }

  /** The epoch at which the job ends; unknown again once it has run past its total. */
  get lastEpoch(): number | undefined {
    const total = this.totalEpochs;
    if (total !== null) return total >= this.epochsCompleted ? total : undefined;
    const end = this.lastStepAt ?? this.#printedEnd;
    if (end === null || this.secondsPerEpoch === null) return undefined;
    return this.position + (end - this.now) / this.secondsPerEpoch;
  }

  get endsAt(): number | undefined {
    const { lastStepAt, lastEpoch, secondsPerEpoch } = this;
    if (lastStepAt !== undefined) return lastStepAt;
    if (lastEpoch === undefined || secondsPerEpoch === null) return this.#printedEnd ?? undefined;
    return this.now + (lastEpoch - this.position) * secondsPerEpoch;
  }

  /** Epochs completed, with the share of the current one that its usual length suggests. */
  get position(): number {
    const share = this.secondsPerEpoch === null ? 0 : (this.now - this.#epochBeganAt) / this.secondsPerEpoch;
    return this.epochsCompleted + Math.min(0.99, share);
  }

  setTotal(totalEpochs: number): void {
    this.#printedTotal = totalEpochs;
  }

  setSecondsLeft(secondsLeft: number): void {
    this.#printedEnd = this.now + secondsLeft;
  }

  reachStep(count: StepCount, isBacklog: boolean): void {
    this.#steps.reach(count, this.now, isBacklog);
  }

  forgetSteps(): void {
    this.#steps = new StepPace();
  }

  startAt(completed: number, isBacklog = false): void {
    this.#isPartEpoch ||= isBacklog;
    this.epochsCompleted = completed;
    this.#printedEnd = null;
  }

  endEpoch(completed: number): void {
    const duration = (this.now - this.#epochBeganAt) / (completed - this.epochsCompleted);
    if (!this.#isPartEpoch && duration >= SHORTEST_EPOCH_SECONDS) {
      this.#durations = [...this.#durations, duration].slice(-TIMED_EPOCHS);
      this.secondsPerEpoch = median(this.#durations);
    }
    this.epochsCompleted = completed;
    this.expectsEpochs = true;
    this.#epochBeganAt = this.now;
    this.#isPartEpoch = false;
  }
}
