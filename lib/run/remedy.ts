// What to change after a failure. Each rule gives a change that reaches the job, or the reason why there is none.
import type { Cause, Diagnosis } from '../contract/diagnosis';
import type { Remedy } from '../contract/remedy';
import type { JobChange } from '../contract/run';
import { formatBytes, LARGEST_CONTEXT_BYTES } from '../contract/units';
import { isBatchIrrelevant } from '../diagnose/remedies';
import type { Clues } from './clues';
import type { Footprint } from './footprint';
import type { Recipe, Settings } from './recipe';

export interface Step {
  settings: Settings;
  change: JobChange;
}

export interface Failure {
  diagnosis: Diagnosis;
  recipe: Recipe;
  settings: Settings;
  footprint: Footprint;
  clues: Clues;
  /** What the attempt's lease set aside. */
  leasedBytes: number;
  /** How often the batch has been lowered. */
  lowerings: number;
}

/** An estimate that has missed this often does not describe the job. */
const MOST_ESTIMATES = 2;
/** Less than this share of the card is the driver's or a display's, which will not leave. */
const LEAST_NEIGHBOUR_SHARE = 0.05;

const RULES: Partial<Record<Cause, (failure: Failure) => Step | string>> = {
  capacity: lowerBatch,
  'device-oom-unspecified': lowerBatch,
  fragmentation: (failure) =>
    setVariable(failure) ?? "The allocator's setting against fragmentation is on already, or does not apply here.",
  'pinned-host-memory': (failure) => setVariable(failure) ?? fewerWorkers(failure),
  'other-process': waitForRoom,
  'host-ram': fewerWorkers,
  'shared-memory': fewerWorkers,
};

export function remedyFor(failure: Failure): Step | string {
  const { cause } = failure.diagnosis;
  return RULES[cause]?.(failure) ?? `No change that watchgpu can make is a remedy for ${cause}.`;
}

/** The batch of at most `most` on each GPU. With accumulation, the largest that divides the effective batch. */
export function atBatch(recipe: Recipe, settings: Settings, most: number): Settings & { batch: number } {
  let [batch, { accumulation }] = [most * recipe.spread, settings];
  if (recipe.keepsEffectiveBatch) {
    const effective = settings.batch! * accumulation;
    while (effective % batch !== 0 && batch > recipe.spread) batch -= recipe.spread;
    accumulation = Math.round(effective / batch);
  }
  return { ...settings, batch, accumulation };
}

export function withBatch(recipe: Recipe, settings: Settings, most: number, cause: Cause, why: string): Step {
  const { batch, accumulation } = atBatch(recipe, settings, most);
  const kept = recipe.keepsEffectiveBatch
    ? ` Accumulation over ${accumulation} steps makes an effective batch of ${batch * accumulation}.`
    : '';
  const reason = `The batch goes from ${settings.batch} to ${batch}: ${why}.${kept}`;
  return { settings: { ...settings, batch, accumulation }, change: { cause, remedy: 'smaller-batch', reason } };
}

function lowerBatch({ diagnosis, recipe, settings: given, clues, lowerings }: Failure): Step | string {
  const { cause, phase, remedies } = diagnosis;
  // The batch that failed may be one that the trainer chose.
  const settings = { ...given, batch: clues.batch ?? given.batch };
  if (!recipe.canSet('batch', settings)) return cannotSet('batch', settings);
  const current = Math.floor(settings.batch! / recipe.spread);
  if (current <= 1) return 'The batch is as small as it can be.';
  if (isBatchIrrelevant(phase)) return 'The weights and their state do not fit, so a smaller batch would not help.';
  if (remedies[0]?.id === 'eval-accumulation') return `A smaller batch would not help. ${remedies[0].text}`;
  const obstacle = clues.whyBatchStays(settings.epoch !== null);
  if (obstacle) return `A smaller batch would be ignored: ${obstacle}`;
  const estimated = estimatedBatch(remedies);
  const why = `the GPU ran out of memory${settings.batch === given.batch ? '' : " at the trainer's own choice"}`;
  return estimated !== undefined && estimated < current && lowerings < MOST_ESTIMATES
    ? withBatch(recipe, settings, estimated, cause, `${why}, and by the estimate this fits`)
    : withBatch(recipe, settings, Math.floor(current / 2), cause, `${why}, so it is halved`);
}

/** Only a remedy with a predicted size comes from the estimator. */
export function estimatedBatch(remedies: readonly Remedy[]): number | undefined {
  return remedies.find(({ id, deviceBytes }) => id === 'smaller-batch' && deviceBytes)?.change?.batchSize;
}

function fewerWorkers({ diagnosis: { cause, leaks, remedies }, recipe, settings }: Failure): Step | string {
  if (leaks.length > 0 && !remedies.some(({ id }) => id === 'fewer-workers')) return 'Only an edit cures the leak.';
  if (!recipe.canSet('workers', settings)) return cannotSet('workers', settings);
  if (settings.workers === 0) return 'The data loader has no workers left to give up.';
  const workers = Math.floor(settings.workers! / 2);
  const reason = `The data loader's workers go from ${settings.workers} to ${workers}: each holds batches in host memory.`;
  return { settings: { ...settings, workers }, change: { cause, remedy: 'fewer-workers', reason } };
}

function cannotSet(name: 'batch' | 'workers', { epoch }: Settings): string {
  const resumed = epoch === null ? '' : ', and a resumed YOLOv5 ignores its arguments';
  return `The ${name} cannot be changed: that takes {${name}} on the command line${resumed}.`;
}

/** Null where the diagnosis names no variable, or it is set already. */
function setVariable({ diagnosis: { cause, remedies }, recipe, settings }: Failure): Step | null {
  const remedy = remedies.find(({ env }) => env);
  const [name, wanted] = Object.entries(remedy?.env ?? {})[0] ?? [];
  if (name === undefined || wanted === undefined) return null;
  const env = recipe.env(settings);
  const isList = name === 'PYTORCH_CUDA_ALLOC_CONF';
  const before = env[name] ?? (isList ? env.PYTORCH_ALLOC_CONF : undefined) ?? '';
  const value = isList ? withAllocatorOption(before, wanted) : wanted;
  if (value.toLowerCase() === before.toLowerCase()) return null;
  // Versions of PyTorch differ on which of its two names comes first.
  const twin = isList && env.PYTORCH_ALLOC_CONF !== undefined && { PYTORCH_ALLOC_CONF: value };
  const why = cause === 'fragmentation' ? 'GPU memory was free, but in pieces' : 'the host could pin no more memory';
  return {
    settings: { ...settings, env: { ...settings.env, [name]: value, ...twin } },
    change: { cause, remedy: remedy!.id, reason: `${name}=${value} is set: ${why}.` },
  };
}

/** The caller's other options stay. */
function withAllocatorOption(options: string, option: string): string {
  const earlier = new RegExp(`\\b${option.split(':')[0]} *: *\\w+`);
  return earlier.test(options) ? options.replace(earlier, option) : [options.trim() || [], option].flat().join(',');
}

function waitForRoom({ diagnosis, recipe, settings, footprint, leasedBytes }: Failure): Step | string {
  const { device, neighboursBytes } = footprint;
  if (!device || device.usedBytes === null || device.freeBytes === null) {
    return 'The GPUs cannot be read, so there is no telling when one has room.';
  }
  const capacityBytes = device.usedBytes + device.freeBytes;
  if (!diagnosis.isCertain && neighboursBytes < LEAST_NEIGHBOUR_SHARE * capacityBytes) {
    return 'No other process was seen on the GPU, so waiting would change nothing.';
  }
  // More than it had, or the next attempt would be the same; and less than the whole card, which is never free.
  // A message leaves the CUDA context out of what the job held.
  const { reservedBytes, freeBytes, requestedBytes } = diagnosis.figures;
  const hadBytes = reservedBytes === null || freeBytes === null ? device.freeBytes : reservedBytes + freeBytes;
  const moreBytes = Math.min((requestedBytes ?? 0) + LARGEST_CONTEXT_BYTES, (capacityBytes - hadBytes) / 2);
  const room = {
    freeBytes: Math.floor(Math.min(capacityBytes, Math.max(hadBytes + moreBytes, leasedBytes))),
    gpus: Math.max(recipe.gpus ?? 1, footprint.gpus),
  };
  const reason = `The job goes to the first GPU with ${formatBytes(room.freeBytes)} free: another process held its memory.`;
  return { settings: { ...settings, room }, change: { cause: 'other-process', remedy: 'free-gpu', reason } };
}
