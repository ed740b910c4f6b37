// eslint-disable-next-line no-restricted-imports -- Only a type, so that the list of trainers is the one place that names them.
import type { Trainer } from '../trainers';

export const HEADS = ['causal-lm', 'masked-lm', 'seq2seq', 'sequence-classification'] as const;
export const PRECISIONS = ['fp32', 'amp-fp16', 'amp-bf16', 'fp16', 'bf16'] as const;
export const OPTIMIZERS = [
  'sgd',
  'sgd-momentum',
  'adam',
  'adamw',
  'adamw-8bit',
  'paged-adamw',
  'paged-adamw-8bit',
  'adafactor',
  'rmsprop',
] as const;
export const ATTENTIONS = ['eager', 'sdpa', 'flash'] as const;
export const QUANTIZATIONS = ['nf4', 'nf4-double', 'fp4', 'int8'] as const;
export const SHARDINGS = ['zero1', 'zero2', 'zero3', 'fsdp'] as const;
export const OFFLOADS = ['optimizer', 'parameters', 'activations'] as const;
export const LOSSES = ['full', 'chunked', 'fused'] as const;

// Each may gain members.
export type { Trainer };
export type Head = (typeof HEADS)[number];
export type Precision = (typeof PRECISIONS)[number];
export type Optimizer = (typeof OPTIMIZERS)[number];
export type Attention = (typeof ATTENTIONS)[number];
export type Quantization = (typeof QUANTIZATIONS)[number];
export type Sharding = (typeof SHARDINGS)[number];
export type Offload = (typeof OFFLOADS)[number];
export type Loss = (typeof LOSSES)[number];

export interface Lora {
  rank: number;
  /** Names of linear layers, as PEFT's `target_modules`. Default: PEFT's for the model. */
  targets?: readonly string[] | undefined;
  dropout?: number | undefined;
  /** Modules that are trained whole, as PEFT's `modules_to_save`. */
  alsoTrain?: readonly string[] | undefined;
}

/** DeepSpeed's settings of the same names. Sizes count elements. */
export interface ZeroOptions {
  reduceBucketSize?: number | undefined;
  prefetchBucketSize?: number | undefined;
  overlapComm?: boolean | undefined;
}

/** A training job. What is left out takes the default of the model's usual trainer, and is listed in `assumptions`. */
export interface Job {
  /**
   * A name; a Hugging Face config, or the text of a config.json, a YOLO .yaml or a darknet .cfg;
   * a transformer known only by its size; or a trace from `traceModel`, or the text of its file.
   */
  model: string | { config: object | string } | { parameters: number } | { trace: object | string };
  /** Per GPU. */
  batchSize: number;
  trainer?: Trainer | undefined;
  imageSize?: number | readonly [height: number, width: number] | undefined;
  sequenceLength?: number | undefined;
  classes?: number | undefined;
  /** Detectors: the mean number of labelled objects in an image of the data set. Their losses grow with it. */
  labelsPerImage?: number | undefined;
  head?: Head | undefined;
  /** With `quantization`, that of the other weights and the activations. */
  precision?: Precision | undefined;
  /** Autocast is on although the weights are in half precision, as with `bf16=True` on a bf16 checkpoint. */
  autocast?: boolean | undefined;
  /** bitsandbytes', for the linear layers. */
  quantization?: Quantization | undefined;
  /** Of a causal language model. `fused` is Liger's. */
  loss?: Loss | undefined;
  optimizer?: Optimizer | undefined;
  attention?: Attention | undefined;
  checkpointing?: boolean | undefined;
  gradientAccumulation?: number | undefined;
  lora?: Lora | undefined;
  /** Modules that are not trained, each by its path or a part of it. */
  frozen?: readonly string[] | undefined;
  /** More than one with no `sharding` means DistributedDataParallel. Figures are always of one GPU. */
  gpus?: number | undefined;
  sharding?: Sharding | undefined;
  zero?: ZeroOptions | undefined;
  fsdpVersion?: 1 | 2 | undefined;
  /** What is kept in host RAM. */
  offload?: readonly Offload[] | undefined;
  workers?: number | undefined;
  pinMemory?: boolean | undefined;
  cudnnBenchmark?: boolean | undefined;
  /** The allocator's `expandable_segments`. */
  expandableSegments?: boolean | undefined;
  /** The allocator's `max_split_size_mb`. */
  maxSplitSizeMb?: number | undefined;
  torchVersion?: string | undefined;
  transformersVersion?: string | undefined;
  /** What the job also does that changes its memory, in a few words each. It becomes the estimate's `caveats`. */
  unmodelled?: readonly string[] | undefined;
}
