// eslint-disable-next-line no-restricted-imports -- Only a type, so that the list of trainers is the one place that names them.
import type { Trainer } from '../trainers';

export const HEADS = ['causal-lm', 'masked-lm', 'seq2seq', 'sequence-classification'] as const;
export const PRECISIONS = ['fp32', 'amp-fp16', 'amp-bf16', 'fp16', 'bf16'] as const;
export const OPTIMIZERS = ['sgd', 'sgd-momentum', 'adam', 'adamw', 'adamw-8bit', 'adafactor', 'rmsprop'] as const;
export const ATTENTIONS = ['eager', 'sdpa', 'flash'] as const;

// Each may gain members.
export type { Trainer };
export type Head = (typeof HEADS)[number];
export type Precision = (typeof PRECISIONS)[number];
export type Optimizer = (typeof OPTIMIZERS)[number];
export type Attention = (typeof ATTENTIONS)[number];

export interface Lora {
  rank: number;
  /** Names of linear layers, as PEFT's `target_modules`. Default: PEFT's for the model. */
  targets?: readonly string[] | undefined;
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
  precision?: Precision | undefined;
  optimizer?: Optimizer | undefined;
  attention?: Attention | undefined;
  checkpointing?: boolean | undefined;
  gradientAccumulation?: number | undefined;
  lora?: Lora | undefined;
  /** More than one means DistributedDataParallel. */
  gpus?: number | undefined;
  workers?: number | undefined;
  pinMemory?: boolean | undefined;
  cudnnBenchmark?: boolean | undefined;
  /** The allocator's `expandable_segments`. */
  expandableSegments?: boolean | undefined;
  /** The allocator's `max_split_size_mb`. */
  maxSplitSizeMb?: number | undefined;
  torchVersion?: string | undefined;
}
