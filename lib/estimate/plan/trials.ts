// Simulates changes to a job, and words those that make it fit.
import type { Job } from '../../contract/job';
import type { Remedy } from '../../contract/remedy';
import type { Estimator } from '../estimator';
import type { Prediction } from '../prediction';
import { combine, smallerBatch, type Change } from './changes';
import { largestFitting } from './search';
import { remedyOf } from './wording';

/** Each failed try takes this much off the batch. */
const BATCH_RETREAT = 0.05;

export class Trials {
  readonly #estimator: Estimator;
  /** What the job takes as it is, given room. No remedy may take more. */
  readonly #mostBytes: number;

  constructor(estimator: Estimator, current: Prediction) {
    this.#estimator = estimator;
    this.#mostBytes = estimator
      .holdAgainst(current.simulation, { ...current.target, availableBytes: null })
      .estimate().deviceBytes;
  }

  alone(change: Change | null): Remedy | null {
    return change && this.offer(change, this.#estimator.predict(change.job));
  }

  offer(change: Change, prediction: Prediction): Remedy | null {
    const remedy = prediction.fits() ? remedyOf(change, prediction) : null;
    return remedy && remedy.deviceBytes! <= this.#mostBytes ? remedy : null;
  }

  /** Accumulation keeps the gradients through the forward pass, so the largest batch may not fit with it. */
  withBatchUpTo(others: readonly Change[], most: number, id?: string): Remedy | null {
    const { job, setup } = this.#estimator;
    for (let size = Math.min(most, job.batchSize - 1); size >= 1;) {
      const batch = smallerBatch(setup, size, others.length === 0);
      const remedy = this.alone(combine(id ?? batch.id, [...others, batch]));
      if (remedy) return remedy;
      size = Math.floor((1 - BATCH_RETREAT) * batch.job.batchSize!);
    }
    return null;
  }

  /** A change that is not enough by itself is still worth having if it allows a larger batch than `maxBatchSize`. */
  aloneOrWithBatch(change: Change | null, maxBatchSize: number): Remedy | null {
    if (change === null) return null;
    return (
      this.alone(change) ??
      this.withBatchUpTo([change], this.#largestBatchWith(change.job, maxBatchSize + 1), change.id)
    );
  }

  /**
   * The `needed` changes, with those of the others that it takes. The `mild` come before a smaller batch, and the
   * `drastic` after it, in their order.
   */
  together(id: string, needed: readonly Change[], mild: readonly Change[], drastic: readonly Change[]): Remedy | null {
    const { job, setup } = this.#estimator;
    const least = job.batchSize > 1 ? [smallerBatch(setup, 1, false)] : [];
    const tried = new Map<string, Prediction>();
    const predict = (stack: readonly Change[]): Prediction => {
      const change = combine(id, stack);
      return tried.get(change.text) ?? tried.set(change.text, this.#estimator.predict(change.job)).get(change.text)!;
    };
    const stacks = [...drastic.keys(), drastic.length].map((count) => [...needed, ...mild, ...drastic.slice(0, count)]);
    if (!predict([...stacks.at(-1)!, ...least]).fits()) return null;
    let stack = stacks.find((each) => predict([...each, ...least]).fits())!;

    const batchSize = predict(stack).fits() ? job.batchSize : this.#largestBatchWith(combine(id, stack).job, 1);
    const batch = batchSize < job.batchSize ? [smallerBatch(setup, Math.max(1, batchSize), false)] : [];
    for (const change of stack.slice(needed.length).reverse()) {
      const rest = stack.filter((other) => other !== change);
      if (predict([...rest, ...batch]).fits()) stack = rest;
    }
    if (stack.length === 0) return null;
    return batch.length > 0 ? this.withBatchUpTo(stack, batchSize, id) : this.offer(combine(id, stack), predict(stack));
  }

  #largestBatchWith(job: Partial<Job>, least: number): number {
    const most = this.#estimator.job.batchSize - 1;
    if (least > most) return 0;
    return largestFitting((batchSize) => this.#estimator.predict({ ...job, batchSize }), least, most)?.value ?? 0;
  }
}
