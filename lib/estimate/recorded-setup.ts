// The setup of a job that a dry run recorded. Its script has settled all but a few options.
import { defined } from '../contract/defined';
import type { Job } from '../contract/job';
import { outOfRange } from '../contract/misuse';
import { inCode, pytorch } from '../trainers/pytorch';
import { defaultsOf } from './defaults';
import type { Model, Recorded } from './models/model';
import type { Setup } from './setup';

/** These act outside the script's allocations, so the simulation can still follow them. */
const OPEN: readonly string[] = [
  'batchSize',
  'trainer',
  'expandableSegments',
  'maxSplitSizeMb',
  'cudnnBenchmark',
  'workers',
  'pinMemory',
  'unmodelled',
] satisfies (keyof Job)[];

/** `settled` are the options that it may repeat. */
export function checkOpenOptions(job: Partial<Job>, settled: Partial<Job>): void {
  for (const [name, value] of Object.entries(defined(job))) {
    const own = settled[name as keyof Job];
    if (name === 'model' || OPEN.includes(name) || value === own) continue;
    const accepted = `${own === undefined ? '' : `${JSON.stringify(own)} or `}left out, as the script decides it in a dry run; change the command instead`;
    throw outOfRange(name, accepted, value);
  }
}

export function setUpRecorded(job: Job, model: Model, { settings: own, holdsForAnyBatch }: Recorded): Setup {
  checkOpenOptions(job, own);
  const whole = { ...own, ...(defined(job) as Job), model: model.source! };
  const { batchSize, trainer = 'pytorch', expandableSegments = false, maxSplitSizeMb = null } = whole;
  const { workers, pinMemory, cudnnBenchmark } = whole as typeof own;
  const profile = { defaults: pytorch.defaults, flags: holdsForAnyBatch ? { batchSize: inCode } : {} };
  const settings = {
    ...defaultsOf(whole, model, profile),
    ...{ ...own, batchSize, trainer, expandableSegments, maxSplitSizeMb, workers, pinMemory, cudnnBenchmark },
    ...{ imageSize: null, lora: null, zero: null },
  };
  const caveats = [...(job.unmodelled ?? []), ...(model.caveats ?? [])];
  return { model, profile, settings, job: whole, assumptions: [...(model.notes ?? [])], caveats };
}
