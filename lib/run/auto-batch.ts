// `batchSize: 'auto'`: the first attempt gets all the room on a GPU, and the largest batch that fits it.
import { JobSizer } from '../background/job-sizer';
import { WatchGpuError } from '../contract/error';
import type { Job } from '../contract/job';
import type { GpuSample } from '../contract/sample';
import { formatBytes } from '../contract/units';
import { largestBatch } from '../dry-run/dry-run';
import { LARGEST_BATCH } from '../estimate/job-check';
import { TIGHT_MARGIN } from '../estimate/prediction';
import { admitWidely, usableGpus, type Place, type Request } from './admit';
import { recall } from './past-runs';
import { estimable, type Settings } from './recipe';
import { atBatch } from './remedy';

type Basis = Omit<Request, 'job' | 'observed'>;

/** Two passes hold all that more would: the gradients of the first beside the activations of the second. */
const DRY_ACCUMULATION = 2;

export async function admitAtLargestBatch(basis: Basis): Promise<{ place: Place; settings: Settings }> {
  const { recipe, settings: given, announcer, calculator } = basis;
  const largest = (await usableGpus(basis)).map(emptied).sort((a, b) => b.freeBytes! - a.freeBytes!)[0]!;
  const effective = recipe.keptBatch;
  const at = (most: number): Settings =>
    effective === null ? { ...given, batch: most * recipe.spread } : atBatch(recipe, given, most);
  const most = effective === null ? LARGEST_BATCH : Math.max(1, Math.floor(effective / recipe.spread));

  const by = (await isKnown(basis, at(1), largest)) ? 'estimate' : 'dry-run';
  if (by === 'dry-run') recipe.sizeBy(await traceOf(basis, largest, Math.min(most * recipe.spread, LARGEST_BATCH)));
  const jobAt = (batch: number): Job => recipe.job(at(batch)) as Job;
  const smallest = { ...basis, settings: at(1), job: jobAt(1) };
  const observed = await recall(smallest);
  const sizerAt = (batch: number): JobSizer => new JobSizer(jobAt(batch), observed, calculator);

  // A job that is held to its effective batch leaves the rest of the card to others.
  const neededBytes = async (): Promise<number> =>
    (await sizerAt(Math.min(most, LARGEST_BATCH)).unconstrained(largest)).range.highBytes / (1 - TIGHT_MARGIN);
  const mostBytes = Math.min(largest.freeBytes!, effective === null ? Infinity : await neededBytes());
  const { place, room } = await admitWidely({ ...smallest, observed }, Math.ceil(mostBytes));
  try {
    const perBatch = by === 'dry-run' ? recipe.spread : 1;
    const fitting = async (batch: number): Promise<number> =>
      Math.max(1, Math.min(most, Math.floor((await sizerAt(batch).plan(room)).maxBatchSize / perBatch)));
    // With no accumulation left, the whole effective batch takes less than its parts would lead one to think.
    const isWhole =
      effective !== null && most <= LARGEST_BATCH && (await sizerAt(most).estimate(room)).verdict === 'fits';
    const settings = at(isWhole ? most : await fitting(1));
    const { batch, accumulation } = settings;
    const kept =
      effective === null
        ? ''
        : ` Accumulation over ${accumulation} keeps the effective batch at ${batch! * accumulation}.`;
    const source = by === 'estimate' ? 'the estimate' : 'a dry run';
    const message = `The batch is ${batch}, by ${source}, for ${formatBytes(room.freeBytes!)} on GPU ${room.index}.${kept}`;
    announcer.emit({ type: 'batch', batchSize: batch!, accumulation, roomBytes: room.freeBytes!, by, message });
    return { place, settings };
  } catch (error) {
    await place.lease?.release();
    throw error;
  }
}

/** A script's flags may not tell all, as of LoRA in its code. So by them alone no job is too large. */
async function isKnown({ recipe, calculator }: Basis, settings: Settings, gpu: GpuSample): Promise<boolean> {
  if (estimable(recipe.jobToAdmit(settings))) return true;
  const guessed = estimable(recipe.job(settings));
  return guessed !== null && (await new JobSizer(guessed, [], calculator).estimate(gpu)).verdict !== 'oom';
}

/** No lease is held meanwhile: the trace answers for whichever GPU the job then gets. */
async function traceOf(
  { options, recipe, settings, announcer, signal }: Basis,
  gpu: GpuSample,
  most: number,
): Promise<object> {
  const accumulation = recipe.keptBatch === null ? settings.accumulation : Math.min(most, DRY_ACCUMULATION);
  try {
    const { trace } = await largestBatch({
      ...recipe.withOpenBatch({ ...settings, accumulation }),
      ...{ cwd: options.cwd, gpu, gpus: recipe.gpus ?? undefined, most, signal },
      onProgress: (progress) => announcer.emit({ type: 'dry-run', ...progress }),
      onWarning: (message) => announcer.warn('unconfined', message),
    });
    return trace;
  } catch (cause) {
    if (!(cause instanceof WatchGpuError) || cause.code !== 'trace-failed') throw cause;
    const advice = 'Give the batch size as a number, or describe the job (--model).';
    throw new WatchGpuError(cause.code, `No batch size could be chosen by a dry run. ${advice}\n${cause.message}`, {
      cause,
    });
  }
}

function emptied(gpu: GpuSample): GpuSample {
  const freeBytes = Math.min(gpu.totalBytes ?? Infinity, gpu.usedBytes! + gpu.freeBytes!);
  return { ...gpu, usedBytes: 0, freeBytes, processes: [] };
}
