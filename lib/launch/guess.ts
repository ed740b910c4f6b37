// The job that a script's flags describe, for `run`, which waits for neither a file nor the Hub.
import type { Job } from '../contract/job';
import { Estimator } from '../estimate/estimator';
import { succeeds, withinRange } from '../estimate/usable';
import { Keys } from '../trainers/shared/keys';
import { COMMAND, readByTrainer, splitCommand } from './command';
import { settle } from './settle';

/** Only its trainer, unless the flags say all that matters: a retry then halves the batch, and trusts no estimate. */
export function guessJob(words: readonly string[], given: Partial<Job>): Partial<Job> {
  try {
    const { trainer, file, overrides, implied = {}, accelerateFlags, launcher } = splitCommand(words);
    const draft = readByTrainer(new Keys(COMMAND, overrides, implied), false, trainer);
    if (!draft) return {};
    const job = withinRange(settle([draft, launcher], given));
    const isWhole = !file && !accelerateFlags && !draft.links?.some(Boolean) && !job.unmodelled;
    return isWhole && succeeds(() => new Estimator(job as Job, {}, 'runJob')) ? job : { trainer: draft.job.trainer };
  } catch {
    // The script is the judge of its own arguments.
    return {};
  }
}
