import type { Claim } from './entry';
import type { Room } from './room';

export type BaselineKeeper = (room: Room, now: number) => void;

/** Longer than a job gives memory back for between epochs. */
const LASTING_MS = 10 * 60_000;

/**
 * Lowers a claim's baseline when unlisted neighbours leave. Otherwise a job that the driver does not show would be
 * taken for those neighbours, and be counted a second time for its lease.
 */
export function baselineKeeper(claim: Claim): BaselineKeeper {
  let company: string | null = null;
  let [startBytes, highestBytes] = [0, 0];
  /** The readings of the last `LASTING_MS` that no later one has reached, so the first is the highest. */
  let peaks: { at: number; bytes: number }[] = [];

  return ({ unseen: { ids, bytes } }, now) => {
    // A fall says nothing about the neighbours when a lease has ended with it.
    if (ids !== company) [company, startBytes, highestBytes, peaks] = [ids, claim.unlistedBytes, 0, []];
    highestBytes = Math.max(highestBytes, bytes);
    peaks = [...peaks.filter((peak) => peak.bytes > bytes && now - peak.at < LASTING_MS), { at: now, bytes }];
    const fallenBytes = highestBytes - peaks[0]!.bytes;
    claim.unlistedBytes = Math.max(0, Math.min(startBytes - fallenBytes, peaks[0]!.bytes));
  };
}
