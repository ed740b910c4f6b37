import type { Estimate, EstimateOptions, Observation, Plan } from '../contract/estimate';
import type { Job } from '../contract/job';
import type { GpuSample } from '../contract/sample';
import type { Calculator } from './calculator';
import type { Later } from './later';

/** The estimator's answers about one job. A `room` is a device as it would be without the job. */
export class JobSizer {
  readonly #job: Job;
  readonly #observed: readonly Observation[];
  readonly #calculator: Calculator;

  constructor(job: Job, observed: readonly Observation[], calculator: Calculator) {
    this.#job = job;
    this.#observed = observed;
    this.#calculator = calculator;
  }

  /** On that kind of GPU, with no limit. */
  unconstrained(room: GpuSample): Later<Estimate> {
    return this.#calculator.run('estimate', this.#job, this.#withoutLimit(room));
  }

  /** The least that it runs in. */
  needBytes(room: GpuSample): Later<number> {
    return this.#calculator.run('need', this.#job, this.#withoutLimit(room));
  }

  estimate(room: GpuSample | undefined): Later<Estimate> {
    // An outcome means nothing without a GPU.
    const observed = this.#observed.filter((run) => !run.outcome || (run.gpu ?? room?.freeBytes ?? null) !== null);
    return this.#calculator.run('estimate', this.#job, { gpu: room, observed });
  }

  plan(room: GpuSample): Later<Plan> {
    return this.#calculator.run('plan', this.#job, { gpu: room, observed: this.#observed });
  }

  #withoutLimit(room: GpuSample): EstimateOptions {
    return {
      gpu: { ...room, totalBytes: null, usedBytes: null, freeBytes: null },
      observed: seenOn(room, this.#observed),
    };
  }
}

/** Observations that name no GPU are of this one, whatever they are held against later. */
export function seenOn(gpu: GpuSample, observed: readonly Observation[]): Observation[] {
  return observed.map((run) => ({ ...run, gpu: run.gpu ?? gpu }));
}
