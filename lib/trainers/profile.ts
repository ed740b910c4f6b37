// All that can be known of a trainer.
import type { Job } from '../contract/job';
import type { Pair, Read, Reading } from './shared/arguments';
import type { Launch } from './shared/draft';
import type { Format } from './shared/progress-line';

type Stated<Option extends keyof Job> = { [Name in Option]-?: NonNullable<Job[Name]> };
type Settable = { model: string } & Stated<
  | 'batchSize'
  | 'gradientAccumulation'
  | 'precision'
  | 'checkpointing'
  | 'imageSize'
  | 'sequenceLength'
  | 'optimizer'
  | 'attention'
  | 'workers'
  | 'pinMemory'
  | 'lora'
  | 'quantization'
  | 'loss'
  | 'sharding'
  | 'offload'
>;

/**
 * For each option that the trainer lets a user set: its command-line arguments, or none where it is set in code.
 * `job` is the whole job after the change, for options that share an argument.
 */
export type Flags = { [Option in keyof Settable]?: (value: Settable[Option], job?: Partial<Job>) => string[] };

/** What it prints. */
export interface Output {
  /** Called for each log, so that the formats can remember what earlier lines have told. */
  progress?: () => Format[];
  banner?: Banner;
  /** The file, without `.py`, that a traceback passes through while it validates. */
  validatesIn?: string;
  /** Completes a line that a failure report has cut short. */
  mendCutLine?: (line: string) => string;
  /** For replay only: lines of its kin in its own words, the line that begins another run, and validation's figure. */
  replay?: { reword(line: string): string; restart?: RegExp; validationBytes?(line: string): number | undefined };
}

/** What it says as it starts. */
export interface Banner {
  /** Plain alternatives, by which its lines are kept from a long log. */
  words: RegExp;
  /** Where its list of arguments begins, as a `squeezedPattern`. */
  list: string;
  /** The same for a later line that begins training. With one, the remarks may stand anywhere before it. */
  start?: string;
  /** Lines apart from the list that say what it really chose, by the argument's name. */
  remarks: Record<string, RegExp>;
  parameters: RegExp;
  /** The groups are the GPU's name and size. These and the version are read even from a log with no list. */
  cards?: RegExp[];
  torchVersion?: RegExp;
}

/** What it does around the model. The estimator gives each habit its effect. */
export interface Habits {
  defaults: Stated<'precision' | 'optimizer' | 'workers' | 'pinMemory' | 'cudnnBenchmark' | 'torchVersion'>;
  /** For a language model, in place of the model's and the above. A `precision` here overrides the checkpoint's. */
  textDefaults?: Partial<
    Stated<'precision' | 'sequenceLength' | 'checkpointing' | 'loss' | 'attention' | 'autocast' | 'fsdpVersion'>
  >;
  /** Its LoRA adapters have the type of the other weights, where PEFT would make them fp32. */
  narrowsAdapters?: 'always' | 'if-quantized';
  /** While it accumulates, it leaves the gradients unreduced, so under FSDP each GPU holds them whole. */
  defersSync?: boolean;
  /** Its chunked loss cuts a batch into this many parts. */
  lossChunks?: number;
  /** It accumulates gradients by itself, up to this many samples. */
  nominalBatchSize?: number;
  /** It keeps a moving average of the weights on the GPU. */
  ema?: 'always' | 'for-detectors';
  /** It fills the gradients with zeros instead of dropping them, as PyTorch did before 2.0. */
  keepsGradients?: boolean;
  /** The model's outputs stay in a variable of the loop until the next forward pass replaces them. */
  keepsOutputs?: boolean;
  /** From transformers 5 on, it turns a decoder's key-value cache off. */
  turnsCacheOff?: boolean;
  /** Images come from the loader as bytes, and are converted on the GPU. */
  loadsBytes?: boolean;
  /** How its optimizer updates from a version of PyTorch on, in place of PyTorch's own choice. */
  update?: { way: 'loop' | 'fused'; fromTorch: [major: number, minor: number] };
  /** Left out where it cannot need more memory than a training step. `half` converts the weights, with no autocast. */
  validation?: { batchFactor: number; padsByStride: boolean; half: 'always' | 'if-mixed'; hasFloatLoss?: boolean };
  /** Its YOLO heads and losses are mmyolo's, whose temporaries differ. */
  usesMmyolo?: boolean;
  /** It is not PyTorch, so the simulation is only a rough guide. */
  isForeign?: boolean;
}

/** A habit that shows in its command line or its log. The patterns take no flags. */
export interface Sign {
  seen: RegExp;
  unless: RegExp;
}

/** How it continues from a checkpoint. */
export interface Resuming {
  /** An example for the user. */
  args: string;
  /** A job that is known to be its own needs no `seen`. */
  savesEachEpoch?: Sign;
  /** It goes back to the checkpoint's batch. `resumed` shows that a run has continued from one. */
  keepsBatch?: Sign & { resumed: RegExp; advice: string };
}

export interface Profile extends Output, Habits {
  flags: Flags;
  /** Its batch flag is the total over all GPUs. */
  countsBatchOverGpus?: boolean;
  /** The line in which it picks a batch by itself. The group is the batch. */
  choosesBatch?: RegExp;
  resuming?: Resuming;
  /** Its users edit neither the loop nor the model, so advice to do that is of no use. */
  isTurnkey?: boolean;
  /** `words` are the program and its arguments. Null unless they train with it. */
  readCommand?: (words: readonly string[]) => Reading | null;
  launch?: Launch;
  /** For a trainer that is driven by a file: the lines there that make a change, whose `flags` gave `args`. */
  configLines?: (args: readonly string[], change: Partial<Job>) => string[];
  /** The job in its arguments, from its banner or its command line. `aliases` give other spellings' usual name. */
  arguments?: { aliases?: Record<string, string>; job(read: Read): Partial<Job> };
  /** For a fork that prints another trainer's banner: whether the listed arguments are the fork's. */
  claimsBanner?: (listed: readonly Pair[]) => boolean;
  /** Matches the `path:function` of a frame in its tracebacks. */
  frame?: RegExp;
  /** A variable that turns pinning off. `isRead` judges the version by a traceback, which may be a fork's. */
  pinMemoryVariable?: {
    name: string;
    reader: string;
    isRead(has: (frame: RegExp) => boolean, isOwn: boolean): boolean;
  };
}
