import type {
  Attention,
  Head,
  Lora,
  Loss,
  Offload,
  Optimizer,
  Precision,
  Quantization,
  Sharding,
  Trainer,
  ZeroOptions,
} from '../contract/job';

type Filled<Options> = { [Name in keyof Options]-?: NonNullable<Options[Name]> };

/** A job with every default filled in. Null where the model has no use for the option. */
export interface Settings {
  trainer: Trainer;
  batchSize: number;
  imageSize: readonly [height: number, width: number] | null;
  sequenceLength: number | null;
  classes: number | null;
  labelsPerImage: number | null;
  head: Head | null;
  attention: Attention | null;
  loss: Loss | null;
  precision: Precision;
  autocast: boolean | null;
  quantization: Quantization | null;
  optimizer: Optimizer;
  checkpointing: boolean;
  gradientAccumulation: number;
  lora: Filled<Lora> | null;
  frozen: readonly string[];
  gpus: number;
  sharding: Sharding | null;
  zero: Filled<ZeroOptions> | null;
  fsdpVersion: 1 | 2 | null;
  offload: readonly Offload[];
  workers: number;
  pinMemory: boolean;
  cudnnBenchmark: boolean;
  expandableSegments: boolean;
  maxSplitSizeMb: number | null;
  torchVersion: string;
  transformersVersion: string | null;
}

export function hasTorch({ torchVersion }: Pick<Settings, 'torchVersion'>, major: number, minor: number): boolean {
  return isAtLeast(torchVersion, major, minor);
}

/** True for a model that has no use for the library. */
export function hasTransformers(
  { transformersVersion }: Pick<Settings, 'transformersVersion'>,
  major: number,
  minor: number,
): boolean {
  return transformersVersion === null || isAtLeast(transformersVersion, major, minor);
}

function isAtLeast(version: string, major: number, minor: number): boolean {
  const [hasMajor = 0, hasMinor = 0] = version.split('.').map((part) => parseInt(part, 10));
  return hasMajor > major || (hasMajor === major && hasMinor >= minor);
}
