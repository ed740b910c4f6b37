// What a run takes from the history file, and leaves in it.
import { messageOf } from '../contract/error';
import type { Observation } from '../contract/estimate';
import type { Job } from '../contract/job';
import { MOST_OBSERVATIONS } from '../estimate/calibration/observations';
import { estimate } from '../estimate/estimate';
import { appendRun, readHistory } from '../admission/history/history-file';
import type { Findings } from '../admission/history/run-line';
import type { Request } from './admit';
import type { Ending } from './attempt';
import type { RunOptions } from './options';
import { estimable } from './recipe';

/** A run that took less of its estimate never got to train, as with `--help`, or trained on the CPU. */
const LEAST_TRAINING_SHARE = 0.25;

export async function recall({ observed = [], history }: RunOptions, job: Job | null): Promise<Observation[]> {
  const remembered = job && history !== undefined ? await readHistory(history, job) : [];
  return [...observed, ...remembered].slice(0, MOST_OBSERVATIONS);
}

/** Never rejects: the job has run, and its result matters more. */
export async function remember({ options, job: declared, announcer }: Request, ending: Ending): Promise<void> {
  const gpu = ending.footprint.device;
  if (options.history === undefined || !gpu) return;
  try {
    const logged = ending.readLog()?.job;
    const job = declared ?? estimable(logged);
    // Ultralytics may lower its batch by itself.
    if (!job || (logged?.batchSize ?? job.batchSize) !== job.batchSize) return;
    await appendRun(options.history, { job, gpu, ...findingsOf(job, ending) });
  } catch (error) {
    announcer.warn('bad-history', messageOf(error));
  }
}

function findingsOf(job: Job, { attempt }: Ending): Findings {
  const { outcome, diagnosis, peakBytes } = attempt;
  if (diagnosis?.cause === 'capacity') return { outcome: 'oom' };
  if (outcome !== 'succeeded' || peakBytes === null) return {};
  const hasTrained = peakBytes >= LEAST_TRAINING_SHARE * (attempt.estimate ?? estimate(job)).range.lowBytes;
  return hasTrained ? { outcome: 'fit', deviceBytes: peakBytes } : {};
}
