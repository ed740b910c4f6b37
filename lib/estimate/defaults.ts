// What a job does where it does not say: its trainer's choice, else its model's, else the libraries'.
import { defined } from '../contract/defined';
import type { Job, Lora, Quantization } from '../contract/job';
import type { Profile } from '../trainers/profile';
import type { Model } from './models/model';
import { hasTorch, hasTransformers, type Settings } from './settings';

type Defaults = Omit<Settings, 'trainer' | 'batchSize' | 'imageSize' | 'lora' | 'zero'> & {
  imageSize: Job['imageSize'] | null;
};

export const USUAL_LORA_RANK = 16;
const CURRENT_TRANSFORMERS = '5.17';
/** By the minor version of PyTorch 2: a release of the same months. An older PyTorch takes the first. */
const CONTEMPORARY_TRANSFORMERS = ['4.30', '4.36', '4.39', '4.42', '4.45', '4.47', '4.51', '4.53'];

export function defaultsOf(job: Job, { defaults, traced, checkpoint }: Model, profile: Profile): Defaults {
  const torchVersion = job.torchVersion ?? traced?.settings.torchVersion ?? profile.defaults.torchVersion;
  const transformersVersion = checkpoint
    ? (job.transformersVersion ?? traced?.settings.transformersVersion ?? transformersBeside(torchVersion))
    : null;
  const own = (defaults.loss && profile.textDefaults) || {};
  // transformers 4 loaded every checkpoint in fp32, unless it was quantized.
  const quantization = job.quantization ?? checkpoint?.quantization ?? null;
  const keepsType =
    profile.defaults.precision === 'fp32' && (hasTransformers({ transformersVersion }, 5, 0) || quantization);
  const precision = own.precision ?? ((keepsType && checkpoint?.precision) || profile.defaults.precision);
  const attention =
    defaults.attention && (hasTorch({ torchVersion }, 2, 0) ? (own.attention ?? defaults.attention) : 'eager');
  const accumulation = Math.round((profile.nominalBatchSize ?? 0) / (job.batchSize * (job.gpus ?? 1)));
  return {
    imageSize: defaults.imageSize ?? null,
    sequenceLength: own.sequenceLength ?? defaults.sequenceLength ?? null,
    classes: defaults.classes ?? null,
    labelsPerImage: defaults.labelsPerImage ?? null,
    head: defaults.head ?? null,
    attention: attention ?? null,
    loss: (job.head ?? defaults.head) === 'causal-lm' ? (own.loss ?? defaults.loss ?? null) : null,
    ...profile.defaults,
    precision,
    autocast: ['fp16', 'bf16'].includes(job.precision ?? precision) ? (own.autocast ?? false) : null,
    quantization,
    checkpointing: defaults.checkpointing ?? own.checkpointing ?? false,
    gradientAccumulation: Math.max(1, accumulation),
    frozen: [],
    gpus: 1,
    sharding: null,
    fsdpVersion: job.sharding === 'fsdp' ? (own.fsdpVersion ?? (hasTorch({ torchVersion }, 2, 8) ? 2 : 1)) : null,
    offload: [],
    expandableSegments: false,
    maxSplitSizeMb: null,
    transformersVersion,
    ...traced?.settings,
  };
}

function transformersBeside(torchVersion: string): string {
  if (hasTorch({ torchVersion }, 2, CONTEMPORARY_TRANSFORMERS.length)) return CURRENT_TRANSFORMERS;
  return CONTEMPORARY_TRANSFORMERS.findLast((_, minor) => minor === 0 || hasTorch({ torchVersion }, 2, minor))!;
}

export function loraOf(given: Lora | undefined, quantization: Quantization | null, { lora }: Model): Settings['lora'] {
  if (!lora || !(given || quantization)) return null;
  const { rank = USUAL_LORA_RANK, targets = lora.targets, dropout = 0, alsoTrain = [] }: Partial<Lora> = given ?? {};
  return { rank, targets: targets.map((target) => lora.synonyms?.get(target) ?? target), dropout, alsoTrain };
}

/** DeepSpeed's own. */
export function zeroOf({ sharding, zero = {} }: Job): Settings['zero'] {
  if (!sharding?.startsWith('zero')) return null;
  return {
    reduceBucketSize: 5e8,
    prefetchBucketSize: 5e7,
    overlapComm: sharding === 'zero3',
    ...(defined(zero) as object),
  };
}
