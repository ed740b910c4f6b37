// Which of the formats in one file tells most about the job, and what is then left out.
import type { Recording } from '../contract/recording';
import { formatBytes } from '../contract/units';
import { count } from '../formats/recordings/reader';

export interface Evidence {
  recording: Recording;
  /** Samples, and the moments at which any told the memory in use. */
  all: number;
  momentsOfMemory: number;
}

/** As many as a script prints before its job and after it. */
const MOST_SNAPSHOTS = 2;
/** A spike between readings can pass the card's peak, but readings that never reach this share of it missed the job. */
const LEAST_SHARE_SEEN = 0.5;

/** `found` is not empty. */
export function bestEvidence<Found extends Evidence>(found: readonly Found[]): { best: Found; notes: string[] } {
  const longest = found.toSorted((a, b) => b.momentsOfMemory - a.momentsOfMemory || b.all - a.all)[0]!;
  // A card holds at least what PyTorch does, so a trainer's higher figure shows that the card was read at other times.
  const trainers = found.find(({ recording }) => recording.format === 'trainer-log');
  const share = longest.momentsOfMemory <= MOST_SNAPSHOTS ? 1 : LEAST_SHARE_SEEN;
  const best = trainers && peakOf(longest) < share * peakOf(trainers) ? trainers : longest;

  const notes = found.filter((other) => other !== best).map(leftOut);
  if (
    best !== trainers &&
    !trainers?.momentsOfMemory &&
    best.momentsOfMemory > 0 &&
    best.momentsOfMemory <= MOST_SNAPSHOTS
  ) {
    const moments = count(best.momentsOfMemory, 'moment');
    notes.push(
      `The GPUs were read at only ${moments}, and no other size in the file was understood. A job that ran before or after may have had any peak and load.`,
    );
  }
  return { best, notes };
}

function leftOut(other: Evidence): string {
  const peak = other.momentsOfMemory > 0 ? `, with a peak of ${formatBytes(peakOf(other))}` : '';
  return `Left out ${count(other.all, 'reading')} in another format, ${other.recording.format}${peak}.`;
}

function peakOf({ recording }: Evidence): number {
  return Math.max(0, ...recording.devices.map(({ peakUsedBytes }) => peakUsedBytes ?? 0));
}
