import type { Breakdown, Estimate, Verdict } from '../contract/estimate';
import type { Peaks } from './allocator/replay';
import type { Calibration } from './calibration/calibration';
import { readingOf } from './calibration/correction';
import { hostMemory, pinnedMemoryWarning } from './host';
import type { Simulation } from './simulation';
import type { Target } from './target';

export const TIGHT_MARGIN = 0.05;

/** A simulation, corrected by what was observed and held against a GPU. */
export class Prediction {
  readonly simulation: Simulation;
  readonly target: Target;
  readonly #calibration: Calibration;

  constructor(simulation: Simulation, target: Target, calibration: Calibration) {
    this.simulation = simulation;
    this.target = target;
    this.#calibration = calibration;
  }

  /** The same as a verdict of `fits`, for one replay at most. */
  fits(): boolean {
    const observed = this.#observedVerdict();
    return observed === null ? this.simulation.fitsIn(this.#limitBytes(TIGHT_MARGIN)) : observed === 'fits';
  }

  verdict(): Verdict | null {
    if (this.target.availableBytes === null) return null;
    if (this.fits()) return 'fits';
    return this.#observedVerdict() ?? (this.simulation.fitsIn(this.#limitBytes()) ? 'tight' : 'oom');
  }

  /** The share of the allowed memory that the tensors alone need. It guides searches. */
  load(): number {
    return this.simulation.tape.peakNeededBytes / Math.max(1, this.#limitBytes(TIGHT_MARGIN));
  }

  /** The least device memory that the job runs in. */
  needBytes(): number {
    const { correction } = this.#calibration;
    return (
      this.simulation.needBytes() * correction.peakOf(this.simulation).scale + correction.contextOf(this.simulation)
    );
  }

  estimate(): Estimate {
    const { simulation, target } = this;
    const capped = simulation.tape.peakNeededBytes <= this.#limitBytes() ? simulation.within(this.#limitBytes()) : null;
    // A job that does not fit is shown as it would run on a card with room for it.
    const { whole, trainStep } = capped?.failure === null ? capped : simulation.within(Infinity);
    const verdict = this.verdict();
    const ceilingBytes = verdict === 'fits' || verdict === 'tight' ? target.availableBytes! : Infinity;
    const contextBytes = Math.round(this.#calibration.correction.contextOf(simulation));
    const peaks = this.#corrected(whole, ceilingBytes - contextBytes);
    const deviceBytes = peaks.reservedBytes + contextBytes;
    const reach = Math.exp(this.#calibration.spreadOf(readingOf(simulation, whole, 'deviceBytes')));
    const peakLines = simulation.setup.model.recorded?.at(simulation.setup.settings.batchSize).peakLines();
    const host = hostMemory(simulation);
    return {
      ...simulation.counts,
      trainStep: this.#corrected(trainStep, peaks.reservedBytes),
      ...peaks,
      deviceBytes,
      range: { lowBytes: Math.round(deviceBytes / reach), highBytes: Math.round(deviceBytes * reach) },
      breakdown: this.#breakdown(peaks, contextBytes),
      ...(peakLines && { peakLines }),
      host,
      gpu:
        target.name === null && verdict === null ? null : { name: target.name, availableBytes: target.availableBytes },
      verdict,
      caveats: [...simulation.setup.caveats, ...simulation.caveats],
      assumptions: [
        ...simulation.setup.assumptions,
        ...target.assumptions,
        ...this.#calibration.assumptions,
        ...pinnedMemoryWarning(host.pinnedBytes),
      ],
      job: simulation.setup.job,
    };
  }

  #observedVerdict(): 'fits' | 'oom' | null {
    return this.#calibration.observedVerdict(this.simulation.setup, this.target.availableBytes!);
  }

  /** The cap for the replay. Shrinking the cap stands for growing the tensors. */
  #limitBytes(margin = 0): number {
    const { correction } = this.#calibration;
    const sharedBytes = this.target.isUnified ? hostMemory(this.simulation).ramBytes : 0;
    const deviceBytes = (1 - margin) * (this.target.availableBytes ?? Infinity) - sharedBytes;
    return (deviceBytes - correction.contextOf(this.simulation)) / correction.peakOf(this.simulation).scale;
  }

  #corrected(peaks: Peaks, ceilingBytes: number): Peaks {
    const [allocatedBytes, reservedBytes] = (['allocatedBytes', 'reservedBytes'] as const).map((figure) => {
      const bytes = this.#calibration.correction.predict(readingOf(this.simulation, peaks, figure));
      return Math.round(Math.max(0, Math.min(bytes, ceilingBytes)));
    }) as [number, number];
    // A low device reading bounds both figures.
    return { allocatedBytes: Math.min(allocatedBytes, reservedBytes), reservedBytes };
  }

  #breakdown({ allocatedBytes, reservedBytes }: Peaks, contextBytes: number): Breakdown {
    const { activationScale, stateScale } = this.#calibration.correction;
    const { mix, scale: peakScale } = this.#calibration.correction.peakOf(this.simulation);
    // Under pressure the job goes without cuDNN's workspace, so the parts can add up to more than it allocates.
    const shrink = Math.min(1, allocatedBytes / (this.simulation.tape.peakBytes * peakScale));
    const part = (bytes: number, scale: number): number => Math.floor(bytes * scale * shrink);
    const parts = {
      weightsBytes: part(mix.live.weights, stateScale),
      gradientsBytes: part(mix.live.gradients, stateScale),
      optimizerBytes: part(mix.live.optimizer, stateScale),
      activationsBytes: part(mix.live.activations, activationScale),
      workspaceBytes: part(mix.live.workspace, activationScale),
    };
    const cacheBytes = Object.values(parts).reduce((left, bytes) => left - bytes, reservedBytes);
    return { ...parts, cacheBytes, contextBytes };
  }
}
