import type { Claim } from './entry';
import type { Room } from './room';

/** Longer than a job gives memory back for between epochs. */
const LASTING_MS = 10 * 60_000;

/**
 * Lowers a claim's baseline when unlisted neighbours leave. Otherwise a job that the driver does not show would be
 * taken for those neighbours, and be counted a second time for its lease.
 */
export class BaselineKeeper {
  readonly #claim: Claim;
  #company: string | null = null;
  #startBytes = 0;
  #highestBytes = 0;
  /** The readings of the last `LASTING_MS` that no later one has reached, so the first is the highest. */
  #peaks: { at: number; bytes: number }[] = [];

  constructor(claim: Claim) {
    this.#claim = claim;
  }

  see({ unseen: { ids, bytes } }: Room, now: number): void {
    // A fall says nothing about the neighbours when a lease has ended with it.
    if (ids !== this.#company) {
      this.#company = ids;
      this.#startBytes = this.#claim.unlistedBytes;
      this.#highestBytes = 0;
      this.#peaks = [];
    }
    this.#highestBytes = Math.max(this.#highestBytes, bytes);
    this.#peaks = [
      ...this.#peaks.filter((peak) => peak.bytes > bytes && now - peak.at < LASTING_MS),
      { at: now, bytes },
    ];
    const fallenBytes = this.#highestBytes - this.#peaks[0]!.bytes;
    this.#claim.unlistedBytes = Math.max(0, Math.min(this.#startBytes - fallenBytes, this.#peaks[0]!.bytes));
  }
}
