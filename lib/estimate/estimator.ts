import { defined } from '../contract/defined';
import type { EstimateOptions, Observation } from '../contract/estimate';
import type { Job } from '../contract/job';
import { checkOptionNames, wrongType } from '../contract/misuse';
import { Calibration, type ObservedRun } from './calibration/calibration';
import { checkObservations } from './calibration/observations';
import type { Chip } from './gpus';
import { checkJob } from './job-check';
import { findModel } from './models';
import type { Model } from './models/model';
import { Prediction } from './prediction';
import { setUp, type Setup } from './setup';
import { Simulation } from './simulation';
import { SimulationCache } from './simulation-cache';
import { buildNetwork } from './step/network';
import { targetOf, type Target } from './target';

/** Predicts one job and variations of it. The model is read, and the observations are weighed, only once. */
export class Estimator {
  readonly job: Job;
  readonly setup: Setup;
  readonly target: Target;
  readonly #calibration: Calibration;
  #modelKey: string | undefined;

  constructor(job: Job, options: EstimateOptions, owner: string) {
    checkJob(job);
    checkOptionNames(owner, options, ['gpu', 'observed']);
    const { gpu, observed = [] } = options;
    checkObservations(observed);
    this.job = job;
    this.setup = setUp(job, findModel(job.model));
    this.target = targetOf(gpu);

    const runs = observed.flatMap((observation, i) => this.#runOf(observation, `observed[${i}]`));
    this.#calibration = new Calibration(this.setup, runs);
    if (runs.length < observed.length) this.#calibration.assumptions.push('Observations of other models are ignored.');
  }

  predict(change: Partial<Job> = {}, target = this.target): Prediction {
    const isOwn = Object.keys(change).length === 0 && target === this.target;
    return this.holdAgainst(this.#simulate(this.#setUp(change), target.chip, isOwn), target);
  }

  /** For another amount of memory on the same kind of GPU. */
  holdAgainst(simulation: Simulation, target: Target): Prediction {
    return new Prediction(simulation, target, this.#calibration);
  }

  #simulate(setup: Setup, chip: Chip, isKept: boolean): Simulation {
    const simulate = (): Simulation => new Simulation(setup, chip);
    if (setup.model !== this.setup.model) return simulate();
    const keyOf = (): string =>
      (this.#modelKey ??= JSON.stringify(this.job.model)) + JSON.stringify([setup.settings, setup.assumptions, chip]);
    return SimulationCache.reuse(keyOf, simulate, isKept);
  }

  #setUp(change: Partial<Job>): Setup {
    return setUp({ ...this.job, ...defined(change) }, this.#modelOf(change));
  }

  #modelOf({ model = this.job.model }: Partial<Job>): Model {
    if (model === this.job.model) return this.setup.model;
    const other = findModel(model);
    const isSame =
      typeof model === 'string'
        ? other.name === this.setup.model.name
        : JSON.stringify(model) === JSON.stringify(this.job.model);
    return isSame ? this.setup.model : other;
  }

  #runOf({ job = {}, gpu, ...findings }: Observation, name: string): ObservedRun[] {
    const { chip, availableBytes } = gpu === undefined ? this.target : targetOf(gpu, `${name}.gpu`);
    if (findings.outcome && availableBytes === null) {
      throw wrongType(`${name}.gpu`, 'the GPU of that run, since an outcome means nothing without one', gpu);
    }
    const setup = this.#setUp(job);
    return setup.model === this.setup.model
      ? [{ ...findings, simulation: this.#simulate(setup, chip, true), availableBytes }]
      : [];
  }
}

/** Throws what `estimate` would, for a small part of its time. */
export function checkBuildable(job: Job): void {
  const { model, settings } = new Estimator(job, {}, 'estimate').setup;
  buildNetwork(model, settings);
}
