// Fills in what a job leaves out, and says so.
import type { Job } from '../contract/job';
import { outOfRange } from '../contract/misuse';
import { PROFILES } from '../trainers';
import type { Profile } from '../trainers/profile';
import { roundUp } from './allocator/pool';
import type { Model } from './models/model';
import { hasTorch, type Settings } from './settings';

export interface Setup {
  model: Model;
  profile: Profile;
  settings: Settings;
  assumptions: string[];
}

const MODEL_OPTIONS = ['imageSize', 'sequenceLength', 'classes', 'labelsPerImage', 'head', 'attention'] as const;
const UNREMARKABLE = ['lora', 'maxSplitSizeMb', 'expandableSegments'];

export function setUp(job: Job, model: Model): Setup {
  const trainer = job.trainer ?? model.usualTrainer;
  const profile = PROFILES[trainer];
  const ignored = ignoredOptions(job, model);
  const given = Object.entries(job).filter(([name, value]) => value !== undefined && !ignored.includes(name));
  const filled = {
    trainer,
    ...defaultsOf(job, model, profile),
    ...(Object.fromEntries(given.filter(([name]) => name !== 'model')) as Pick<Job, 'batchSize'>),
  };
  const settings: Settings = { ...filled, imageSize: sidesOf(filled.imageSize, model.imageStride) };
  if (settings.head !== null && !model.heads?.includes(settings.head)) {
    throw outOfRange('head', `one of ${model.heads?.join(', ')} for ${model.name}`, settings.head);
  }

  const defaulted = Object.entries(filled).filter(
    ([name, value]) => value !== null && job[name as keyof Job] === undefined && !UNREMARKABLE.includes(name),
  );
  const assumptions = [
    ...defaulted.map(([name, value]) => `${name}: ${JSON.stringify(value).replaceAll('"', '')}`),
    ...ignored.map((name) => `${name} is ignored: it does not apply to ${model.name}.`),
    ...(model.notes ?? []),
  ];
  if (String(settings.imageSize) !== String(sidesOf(filled.imageSize))) {
    assumptions.push(
      `imageSize is rounded up to ${settings.imageSize!.join(' x ')}, a multiple of the model's stride.`,
    );
  }
  return { model, profile, settings, assumptions };
}

type Defaults = Omit<Settings, 'trainer' | 'batchSize' | 'imageSize'> & { imageSize: Job['imageSize'] | null };

function defaultsOf(job: Job, { defaults, traced }: Model, profile: Profile): Defaults {
  const torchVersion = job.torchVersion ?? profile.defaults.torchVersion;
  const attention = defaults.attention && (hasTorch({ torchVersion }, 2, 0) ? defaults.attention : 'eager');
  const accumulation = Math.round((profile.nominalBatchSize ?? 0) / (job.batchSize * (job.gpus ?? 1)));
  return {
    imageSize: defaults.imageSize ?? null,
    sequenceLength: defaults.sequenceLength ?? null,
    classes: defaults.classes ?? null,
    labelsPerImage: defaults.labelsPerImage ?? null,
    head: defaults.head ?? null,
    attention: attention ?? null,
    ...profile.defaults,
    checkpointing: false,
    gradientAccumulation: Math.max(1, accumulation),
    gpus: 1,
    lora: null,
    expandableSegments: false,
    maxSplitSizeMb: null,
    ...traced?.settings,
  };
}

function ignoredOptions(job: Job, model: Model): string[] {
  const ignored: string[] = MODEL_OPTIONS.filter((name) => job[name] !== undefined && !(name in model.defaults));
  if (job.checkpointing && !model.hasCheckpoints) ignored.push('checkpointing');
  if (job.lora && !model.hasLora) ignored.push('lora');
  return ignored;
}

function sidesOf(size: Defaults['imageSize'], stride = 1): Settings['imageSize'] {
  if (size === null || size === undefined) return null;
  const [height, width] = typeof size === 'number' ? [size, size] : size;
  return [roundUp(height, stride), roundUp(width, stride)];
}
