// A job that was read from a log or a command line may be anything.
import { defined } from '../contract/defined';
import type { Job } from '../contract/job';
import { checkPartialJob } from './job-check';

/** Without the options that the estimator would refuse. The model is not looked up. */
export function withinRange(job: Partial<Job>): Partial<Job> {
  const options = Object.entries(defined(job));
  return Object.fromEntries(
    options.filter(([name, value]) => succeeds(() => checkPartialJob({ [name]: value }, 'job'))),
  );
}

export function succeeds(check: () => unknown): boolean {
  try {
    check();
    return true;
  } catch {
    return false;
  }
}
