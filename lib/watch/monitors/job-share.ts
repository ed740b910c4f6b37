import type { Estimate } from '../../contract/estimate';
import type { Holder } from '../../contract/events';
import type { GpuSample } from '../../contract/sample';

type Range = Estimate['range'];

/** How one device's memory divides between the job and everything else. */
export class JobShare {
  /** The least that the device has held, which is what was there before the job. */
  #baselineBytes = Infinity;
  /** The part of the first reading that may have been the job itself, already running. */
  #lookAlikeBytes: number | null = null;
  #unlistedBytes = Infinity;

  othersBytes = 0;
  /** Null while the job's memory cannot be told from the rest. */
  peakBytes: number | null = null;

  /** The sample has a reading. `expected` is the range of the job's estimate. */
  update(sample: GpuSample, holders: readonly Holder[], expected: Range): void {
    const usedBytes = sample.usedBytes!;
    const own = holders.filter(({ owner }) => owner === 'job');
    this.#baselineBytes = Math.min(this.#baselineBytes, usedBytes);
    this.#lookAlikeBytes ??= lookAlikeBytes(usedBytes, holders, expected);

    if (own.length > 0 && own.every((holder) => holder.usedBytes !== null)) {
      // The list is older than the total, so growth that it does not show yet is not put down to others.
      this.#unlistedBytes = Math.min(this.#unlistedBytes, Math.max(0, usedBytes - sumOf(holders)));
      this.othersBytes = Math.min(usedBytes, sumOf(holders) - sumOf(own) + this.#unlistedBytes);
      this.peakBytes = Math.max(this.peakBytes ?? 0, sumOf(own));
    } else {
      this.othersBytes = Math.max(0, this.#baselineBytes - this.#lookAlikeBytes);
      const grownBytes = sample.peakUsedBytes! - this.#baselineBytes;
      if (this.#lookAlikeBytes === 0) this.peakBytes = Math.max(this.peakBytes ?? 0, grownBytes);
    }
  }
}

function sumOf(holders: readonly Holder[]): number {
  return holders.reduce((bytes, holder) => bytes + (holder.usedBytes ?? 0), 0);
}

function lookAlikeBytes(usedBytes: number, holders: readonly Holder[], { lowBytes, highBytes }: Range): number {
  const sized = holders.filter((holder) => holder.usedBytes !== null);
  const candidates =
    sized.length === 0
      ? [usedBytes]
      : sized.filter(({ owner }) => owner !== 'neighbour').map((holder) => holder.usedBytes!);
  return candidates.find((bytes) => bytes >= lowBytes && bytes <= highBytes) ?? 0;
}
