import type { Estimate, EstimateOptions, Plan } from '../../contract/estimate';
import type { Job } from '../../contract/job';
import type { GpuSample } from '../../contract/sample';
import { Estimator } from '../../estimate/estimator';
import { plan } from '../../estimate/plan/plan';
import type { Prediction } from '../../estimate/prediction';
import { targetOf } from '../../estimate/target';

/** The estimator's view of a job on one device. It simulates once, since the room changes with every sample. */
export class JobOutlook {
  readonly #job: Job;
  readonly #observed: EstimateOptions['observed'];
  readonly #estimator: Estimator;
  readonly #prediction: Prediction;
  #needBytes: number | null = null;
  #latest: Estimate | null = null;

  /** With the device to itself and no limit. */
  readonly unconstrained: Estimate;

  constructor(job: Job, device: GpuSample, observedBytes: number | null) {
    const unlimited = { ...device, totalBytes: null, usedBytes: null, freeBytes: null };
    this.#job = job;
    this.#observed = observedBytes === null ? [] : [{ deviceBytes: observedBytes, gpu: device }];
    this.#estimator = new Estimator(job, { gpu: unlimited, observed: this.#observed }, 'watchGpu');
    this.#prediction = this.#estimator.predict();
    this.unconstrained = this.#prediction.estimate();
  }

  fitsIn(roomBytes: number): boolean {
    return (
      roomBytes >= this.unconstrained.deviceBytes || roomBytes >= (this.#needBytes ??= this.#prediction.needBytes())
    );
  }

  /** `room` is the device as it would be without the job. */
  estimate(room: GpuSample): Estimate {
    if (this.#latest?.gpu?.availableBytes === room.freeBytes) return this.#latest;
    return (this.#latest = this.#estimator.holdAgainst(this.#prediction.simulation, targetOf(room)).estimate());
  }

  plan(room: GpuSample): Plan {
    return plan(this.#job, { gpu: room, observed: this.#observed });
  }
}
