import type { JobSizer } from '../../background/job-sizer';
import { whenKnown, type Later } from '../../background/later';
import type { Estimate, Plan } from '../../contract/estimate';
import type { GpuSample } from '../../contract/sample';

/** The estimator's view of a job on one kind of device. It keeps its answers, since a sample seldom changes them. */
export class JobOutlook {
  readonly #sizer: JobSizer;
  #needBytes: number | null = null;
  #plan: { room: GpuSample; plan: Later<Plan> } | null = null;

  /** With the device to itself and no limit. */
  readonly unconstrained: Estimate;
  /** For the room that was last asked about. */
  latest: Estimate;

  private constructor(sizer: JobSizer, unconstrained: Estimate, latest: Estimate) {
    this.#sizer = sizer;
    this.unconstrained = unconstrained;
    this.latest = latest;
  }

  /** `room` is the device as it would be without the job. */
  static of(sizer: JobSizer, room: GpuSample): Later<JobOutlook> {
    return whenKnown(sizer.unconstrained(room), (unconstrained) =>
      whenKnown(sizer.estimate(room), (latest) => new JobOutlook(sizer, unconstrained, latest)),
    );
  }

  fitsIn(room: GpuSample, margin: number): Later<boolean> {
    const roomBytes = room.freeBytes! / (1 + margin);
    if (roomBytes >= this.unconstrained.deviceBytes) return true;
    return whenKnown(this.#needBytes ?? this.#sizer.needBytes(room), (bytes) => roomBytes >= (this.#needBytes = bytes));
  }

  estimate(room: GpuSample): Later<Estimate> {
    if (this.latest.gpu?.availableBytes === room.freeBytes) return this.latest;
    return whenKnown(this.#sizer.estimate(room), (estimate) => (this.latest = estimate));
  }

  plan(room: GpuSample): Later<Plan> {
    const known = this.#plan;
    if (known?.room.freeBytes === room.freeBytes && known.room.usedBytes === room.usedBytes) return known.plan;
    return (this.#plan = { room, plan: this.#sizer.plan(room) }).plan;
  }
}
