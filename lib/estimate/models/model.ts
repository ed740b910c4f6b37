import type { PeakLine } from '../../contract/estimate';
import type { Head, Job, Precision, Quantization, Trainer } from '../../contract/job';
import type { Habits } from '../../trainers/profile';
import type { Tape } from '../allocator/tape';
import type { Graph, Tensor } from '../graph/graph';
import type { Settings } from '../settings';
import type { Libraries } from '../step/libraries';

export interface Pass {
  /** What the model returns: logits or feature maps. */
  outputs: Tensor[];
  /** Adds the ops of the loss to the graph. */
  loss(): Tensor;
}

/** What a dry run saw a script allocate. It stands in for the graph and the training loop. */
export interface Recorded {
  settings: Pick<Settings, 'torchVersion' | 'gpus' | 'workers' | 'pinMemory' | 'cudnnBenchmark'> & {
    expandableSegments?: boolean;
    maxSplitSizeMb?: number;
  };
  /** Of its first run. */
  batchSize: number;
  holdsForAnyBatch: boolean;
  parameters: number;
  trainableParameters: number;
  /** In host RAM, as the loader makes it. */
  sampleBytes: number;
  at(batchSize: number): { write(tape: Tape, libraries: Libraries): void; peakLines(): PeakLine[] };
}

export interface Model {
  name: string;
  usualTrainer: Trainer;
  /** The job's `model` in one spelling, however it was typed or saved. */
  source?: Job['model'];
  /** An option that is missing here has no meaning for the model. */
  defaults: Pick<
    Job,
    'imageSize' | 'sequenceLength' | 'classes' | 'labelsPerImage' | 'head' | 'attention' | 'loss' | 'checkpointing'
  >;
  heads?: readonly Head[];
  /** Image sides are rounded up to a multiple of this, as the trainer does. */
  imageStride?: number;
  /** Whether `forward` marks blocks, which checkpointing and sharding go by. */
  hasCheckpoints?: boolean;
  /** Only where its linear layers are projections. `synonyms` are other versions' names for them. */
  lora?: { targets: readonly string[]; synonyms?: ReadonlyMap<string, string> };
  /** Of a model of transformers: how its published weights are stored. */
  checkpoint?: {
    precision?: 'fp16' | 'bf16' | undefined;
    quantization?: Quantization | undefined;
    foreignQuantization?: string | undefined;
  };
  /** What about the model changes its memory and is not modelled, for the estimate's `caveats`. */
  caveats?: readonly string[];
  /** What a trainer does otherwise with this model. */
  habits?: Partial<Record<Trainer, Pick<Habits, 'validation' | 'loadsBytes'>>>;
  /** Only the size is known, so the architecture is a guess. */
  isGuess?: boolean;
  /** Of a trace: the precisions that it holds, and how the model was set up, which outranks the trainer's defaults. */
  traced?: {
    precisions: readonly Precision[];
    settings: Partial<Pick<Settings, 'precision' | 'checkpointing' | 'torchVersion' | 'transformersVersion'>>;
    /** Whether its inputs have these sizes. */
    isMadeAt(sizes: Pick<Job, 'imageSize' | 'sequenceLength'>): boolean;
    /** What the job does that none of its recordings did, for `caveats`. */
    shortfalls(settings: Settings): string[];
  };
  recorded?: Recorded;
  /** Names of the family's smaller members, largest first. */
  smaller?: readonly string[];
  /** What was assumed about the model, for `assumptions`. */
  notes?: readonly string[];
  /** The same, where it depends on the job. */
  notesOn?(settings: Settings): string[];
  /** Declares the batch and the parameters, and runs the network. Sizes come from `graph.settings`. */
  forward(graph: Graph): Pass;
}

/** Models by name. A name is looked up without regard to case or punctuation. */
export type Catalog = Readonly<Record<string, () => Model>>;

export function imageBatch(graph: Graph, channels = 3): Tensor {
  const { batchSize, imageSize } = graph.settings;
  return graph.input([batchSize, channels, ...imageSize!], graph.weightType);
}
