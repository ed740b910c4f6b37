import { driverError } from '../../contract/driver-errors';
import { WatchGpuError } from '../../contract/error';
import type { ErrorRecord } from '../../contract/events';
import type { GpuSample } from '../../contract/sample';
import type { FaultSubject } from '../../formats/recordings/run-input';
import { deviceName } from '../warnings/advice';

/** Reports a fault when it begins, and again only after it has gone away or changed. */
export class FaultLog {
  readonly #report: (error: WatchGpuError) => void;
  readonly #current = new Map<string, ErrorRecord>();
  #lastSamples: GpuSample[] = [];

  constructor(report: (error: WatchGpuError) => void) {
    this.#report = report;
  }

  /** The fault that keeps any sample from coming. */
  get ofSource(): ErrorRecord | null {
    return this.#current.get('source') ?? null;
  }

  note(subject: FaultSubject | `device ${string}`, error: WatchGpuError | null): void {
    if (error?.code === this.#current.get(subject)?.code) return;
    if (error === null) return void this.#current.delete(subject);
    this.#current.set(subject, error.toJSON());
    this.#report(error);
  }

  noteDevices(samples: GpuSample[], mayBePartial = false): void {
    for (const sample of samples) this.#noteDevice(sample, sample.error);
    if (mayBePartial) return;
    // nvidia-smi leaves a lost GPU out.
    for (const earlier of this.#lastSamples) {
      if (!samples.some(({ index }) => index === earlier.index)) this.#noteDevice(earlier, driverError('gpu-lost'));
    }
    this.#lastSamples = samples;
  }

  #noteDevice(sample: GpuSample, error: ErrorRecord | null): void {
    this.note(`device ${sample.id}`, error && new WatchGpuError(error.code, `${deviceName(sample)}: ${error.message}`));
  }
}
