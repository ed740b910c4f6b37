// A failure that no format knows as a shortage of memory.
import type { Message } from '../formats/failures/messages';
import { certain, COLLECT, likely, type Finding } from './finding';
import type { Run } from './run';

/** Mistakes in the program, which no amount of memory changes. */
const PLAIN_MISTAKE =
  /\b(?:ModuleNotFound|Syntax|Indentation|Name)Error: |size mismatch for |shapes cannot be multiplied|must match the size of tensor|Expected all tensors to be on the same device/;
const SPEAKS_OF_ALLOCATION = /alloc|not enough space/i;

/** `exit` describes how the job ended, if that is all that there is. */
export function otherFailure({ id, kind, first }: Message, exit: string | null, { lines }: Run): Finding {
  const text = lines[first]?.text ?? '';
  if (kind === 'stopped')
    return certain('not-memory', 'The job was stopped from outside, by its scheduler or its user.');
  if (kind === 'unclear') {
    return likely(
      'unknown',
      `The job failed with an error that speaks of memory, in words that are not known to mean a shortage. ${COLLECT}`,
    );
  }
  if (kind === 'ambiguous') {
    return likely(
      'not-memory',
      `A GPU library failed without saying why. Mismatched versions and bad indices do that, but so does a full card. ${COLLECT}`,
    );
  }
  if (kind !== 'error') {
    const what = exit ?? 'The job failed, and this error may only follow from another.';
    return likely('not-memory', `${what} Nothing here points to memory. Collect stderr too, and from every rank.`);
  }
  if (id === 'diverged') return likely('not-memory', 'The loss stopped being a number, which is not about memory.');
  if (PLAIN_MISTAKE.test(text)) return certain('not-memory', 'The job failed with an error that is not about memory.');
  return likely(
    'not-memory',
    SPEAKS_OF_ALLOCATION.test(text)
      ? 'The error speaks of an allocation, but in no wording that is known to mean a shortage.'
      : 'The job failed with an error that does not speak of memory. If it may follow from another, collect the whole log, from every rank.',
  );
}
