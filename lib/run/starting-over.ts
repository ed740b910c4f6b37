// What is said of a retry that does not continue from a checkpoint.
import type { Attempt } from '../contract/run';
import { PROFILES } from '../trainers';
import { describeWork, type Work } from './headway';

export function startsOver(work: Work | null): string {
  return `The job starts over${work ? ` after ${describeWork(work)}` : ''}, and may overwrite its checkpoints.`;
}

/** `change` is what the retry would have changed, in words. */
export function howToResume(work: Work, { job, diagnosis }: Attempt, change: string): string {
  const trainer = job?.trainer ?? diagnosis?.job?.trainer;
  const example = (trainer && PROFILES[trainer].resuming?.args) ?? '--resume last.pt';
  return [
    `The job had done ${describeWork(work)}, and a retry would start over and may overwrite its checkpoints.`,
    `Run it again from its checkpoint, with arguments such as "${example}", and with this change: ${change}`,
    'Give those arguments as resume (--resume-arg) to have that done for you, or allow startOver (--start-over).',
  ].join(' ');
}
