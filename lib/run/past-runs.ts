// What a run takes from the history file, and leaves in it.
import { awaitedCalculator } from '../background/calculator';
import { messageOf } from '../contract/error';
import type { Observation } from '../contract/estimate';
import type { Job } from '../contract/job';
import { MOST_OBSERVATIONS } from '../estimate/calibration/observations';
import { appendRun, recallRuns } from '../admission/history/history-file';
import { withoutWild } from '../admission/history/plausibility';
import type { Findings } from '../admission/history/run-line';
import type { Request } from './admit';
import type { Ending } from './attempt';
import { estimable } from './recipe';

/** A run that took less of its estimate never got to train, as with `--help`, or trained on the CPU. */
const LEAST_TRAINING_SHARE = 0.25;

const WILD_RUN = 'The history holds a run that took several times what this job is estimated at. It is left out.';
const NO_MODEL =
  'Nothing was added to the history, which is kept by model: neither the command line nor the log names a known model and its batch. Give job.model (--model) and batchSize (--batch-size).';
const NO_GPU = 'Nothing was added to the history, since no GPU was watched.';

export async function recall({
  options,
  job,
  announcer,
  calculator,
}: Omit<Request, 'observed'>): Promise<Observation[]> {
  const { observed = [], history } = options;
  const past = job && history !== undefined ? await recallRuns(history, job, calculator) : null;
  if (past?.hasWildFailure) announcer.warn('wild-history', WILD_RUN);
  return [...observed, ...(past?.observed ?? [])].slice(0, MOST_OBSERVATIONS);
}

/** For a job that was refused: `observed` without the history's wild runs, or null if it has none. */
export async function reconsider({
  options,
  job,
  observed,
  announcer,
  calculator,
}: Request): Promise<Observation[] | null> {
  const given = options.observed ?? [];
  const plausible = await withoutWild(job!, observed.slice(given.length), calculator);
  if (plausible) announcer.warn('wild-history', WILD_RUN);
  return plausible && [...given, ...plausible];
}

/** Never rejects: the job has run, and its result matters more. */
export async function remember({ options, job: declared, announcer }: Request, ending: Ending): Promise<void> {
  const gpu = ending.footprint.device;
  if (options.history === undefined) return;
  if (!gpu) return announcer.warn('no-history', NO_GPU);
  try {
    const logged = (await ending.readLog())?.job;
    const job = declared ?? estimable(logged);
    if (!job) return announcer.warn('no-history', NO_MODEL);
    // Ultralytics may lower its batch by itself.
    if ((logged?.batchSize ?? job.batchSize) !== job.batchSize) return;
    await appendRun(options.history, { job, gpu, ...(await findingsOf(job, ending)) });
  } catch (error) {
    announcer.warn('bad-history', messageOf(error));
  }
}

async function findingsOf(job: Job, { attempt }: Ending): Promise<Findings> {
  const { outcome, diagnosis, peakBytes } = attempt;
  if (diagnosis?.cause === 'capacity') return { outcome: 'oom' };
  if (outcome !== 'succeeded' || peakBytes === null) return {};
  const { range } = attempt.estimate ?? (await awaitedCalculator().run('estimate', job, {}));
  const hasTrained = peakBytes >= LEAST_TRAINING_SHARE * range.lowBytes;
  return hasTrained ? { outcome: 'fit', deviceBytes: peakBytes } : {};
}
