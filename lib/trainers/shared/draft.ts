// What a trainer makes of its settings, before any other file or the model is looked at.
import type { Job } from '../../contract/job';
import type { Keys, Values } from './keys';

export type Half = 'fp16' | 'bf16';

export interface Draft {
  /** Its `model` is a name or a path. Its precision is usually left to the three fields below. */
  job: Partial<Job>;
  /** What the weights are loaded in: `stored` is the checkpoint's type. Default: as transformers' version has it. */
  weights?: Half | 'fp32' | 'stored' | undefined;
  mixed?: Half | undefined;
  /** The weights that are trained become fp32. */
  widensTrained?: boolean | undefined;
  /** On several GPUs it runs FSDP, never DDP. */
  alwaysShards?: boolean;
  /** Where neither these settings nor a linked file says. */
  defaults?: Partial<Job>;
  /** Where the model has been downloaded to, which counts if it is there. */
  modelFolder?: string | undefined;
  /** Its model is not from the Hugging Face Hub. */
  isModelLocal?: boolean;
  revision?: string | undefined;
  links?: (Link | undefined)[];
  byModel?: (ByModel | undefined)[];
  unmodelled?: (string | false | undefined)[];
  /** Options that are decided elsewhere, with the words for `unmodelled` should nothing else give them. */
  open?: Partial<Record<keyof Job, string>>;
}

/** Settings in another file, or written in its place. */
export interface Link {
  key: string;
  target: string | Values;
  read(keys: Keys): Draft;
  /** Its settings override those of the file that names it. */
  prevails?: boolean;
  isOptional?: boolean;
}

/** A key whose meaning depends on the model. It is unmodelled where `job` gives null. */
export interface ByModel {
  key: string;
  job(outline: Outline, job: Partial<Job>): Partial<Job> | null;
}

/** The lists are empty for a model that has yet to be traced. */
export interface Outline {
  hiddenSize: number | null;
  /** Paths of the modules that have parameters. */
  modules: readonly string[];
  /** Paths of those that LoRA can adapt. */
  projections: readonly string[];
}

/** What a command line gives its trainer. */
export interface Invocation {
  file?: string | undefined;
  overrides: Values;
  /** What goes without saying for this program. */
  implied?: Values;
}

/** How a trainer is told its job. */
export interface Launch {
  /** Whether these are its settings. `isYaml` is false for JSON and for flags alone. */
  claims(keys: Keys, isYaml: boolean): boolean;
  /** Null unless the words run its own program. */
  invocation?: (words: readonly string[]) => Invocation | null;
  /** What only a file's comments say, as keys that any other overrides. */
  inComments?: (text: string) => Values;
  read(keys: Keys): Draft;
}

/** Those of the keys that are on, for `unmodelled`. */
export function keysOn(keys: Keys, ...names: string[]): string[] {
  return names.filter((name) => keys.isOn(name));
}

/** Keys in these words change memory under any trainer, so that one that is new to us is still named. */
const WEIGHTY =
  /(?:^|_)(?:offload(?:ing)?|quant(?:ize|izer|ization)?|[48]_?bit|int[48]|fp8|qat|gptq|awq|q?lora|dora|unsloth|freeze|frozen|teacher|vllm|compile|checkpointing)(?:_|$)/;
const HARMLESS =
  /alpha|_lr|kwargs|_dir$|_path$|^export_|^merge_|^save_|^vllm_|_mode$|backend|fan_in|storage|compute_dtype/;
const PARALLEL = /parallel_(?:size|degree|dim)$|^dp_replicate_size$|^data_parallel_replicate_dim$/;

/** Call it last: it names what the trainer's reader has not asked for. */
export function unreadWeightyKeys(keys: Keys): string[] {
  return [
    ...keys.unread(PARALLEL).filter((name) => Number(keys.raw(name)) > 1),
    ...keys.unread(WEIGHTY).filter((name) => !HARMLESS.test(name)),
  ];
}
