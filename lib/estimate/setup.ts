// Fills in what a job leaves out, and says so.
import { defined } from '../contract/defined';
import type { Job } from '../contract/job';
import { PROFILES } from '../trainers';
import type { Profile } from '../trainers/profile';
import { roundUp } from './allocator/pool';
import { defaultsOf, loraOf, zeroOf } from './defaults';
import { caveatsOf, checkFits, ignoredOptions } from './job-fit';
import type { Model } from './models/model';
import { setUpRecorded } from './recorded-setup';
import type { Settings } from './settings';

export interface Setup {
  model: Model;
  profile: Profile;
  settings: Settings;
  /** The same as a job, which gives the same settings again. */
  job: Job;
  assumptions: string[];
  caveats: string[];
}

const UNREMARKABLE = ['maxSplitSizeMb', 'expandableSegments', 'frozen', 'offload', 'lora', 'zero', 'autocast'];

export function setUp(job: Job, model: Model): Setup {
  if (model.recorded) return setUpRecorded(job, model, model.recorded);
  const trainer = job.trainer ?? model.usualTrainer;
  const profile = { ...PROFILES[trainer], ...model.habits?.[trainer] };
  const ignored = ignoredOptions(job, model);
  const given = defined({
    ...job,
    ...Object.fromEntries([...ignored, 'model', 'unmodelled'].map((name) => [name, undefined])),
  }) as Job;
  const chosen = { trainer, ...defaultsOf(given, model, profile), ...(given as Pick<Job, 'batchSize'>) };
  const filled = { ...chosen, lora: loraOf(given.lora, chosen.quantization, model), zero: zeroOf(given) };
  const settings: Settings = { ...filled, imageSize: sidesOf(filled.imageSize, model.imageStride) };
  checkFits(job, settings, model);

  const stated = Object.entries(filled).filter(([, value]) => value !== null);
  const defaulted = stated.filter(([name]) => job[name as keyof Job] === undefined && !UNREMARKABLE.includes(name));
  const isRounded = String(settings.imageSize) !== String(sidesOf(filled.imageSize));
  const assumptions = [
    ...defaulted.map(([name, value]) => `${name}: ${JSON.stringify(value).replaceAll('"', '')}`),
    ...ignored.map((name) => `${name} is ignored: it does not apply to ${model.name}.`),
    ...remarksOn(job, settings),
    ...(model.notes ?? []),
    ...(model.notesOn?.(settings) ?? []),
    ...(isRounded
      ? [`imageSize is rounded up to ${settings.imageSize!.join(' x ')}, a multiple of the model's stride.`]
      : []),
  ];
  const whole = {
    model: model.source ?? job.model,
    ...Object.fromEntries(stated),
    ...defined({ unmodelled: job.unmodelled }),
  } as Job;
  const caveats = [...caveatsOf(job, model, ignored), ...(model.traced?.shortfalls(settings) ?? [])];
  return { model, profile, settings, job: whole, assumptions, caveats };
}

function remarksOn(job: Job, { gpus, sharding, lora, quantization, zero, optimizer }: Settings): string[] {
  return [
    gpus > 1 &&
      !sharding &&
      `The ${gpus} GPUs run DistributedDataParallel (DDP), so each holds the whole model. Give sharding if they share it.`,
    lora && !job.lora && `Quantized weights cannot be trained, so LoRA adapters of rank ${lora.rank} are.`,
    quantization && 'Quantized layers compute in half precision.',
    zero &&
      job.zero?.reduceBucketSize === undefined &&
      `DeepSpeed's reduce bucket has its default of ${zero.reduceBucketSize} elements.`,
    optimizer.startsWith('paged') &&
      "The optimizer's paged state is counted as host RAM. It takes the GPU's spare memory, which nvidia-smi shows, until the job needs that.",
  ].filter((remark) => typeof remark === 'string');
}

function sidesOf(size: Job['imageSize'] | null, stride = 1): Settings['imageSize'] {
  if (size === null || size === undefined) return null;
  const [height, width] = typeof size === 'number' ? [size, size] : size;
  return [roundUp(height, stride), roundUp(width, stride)];
}
