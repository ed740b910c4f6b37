// One forward pass, as PyTorch runs it on CUDA: which tensors each op makes, and which autograd keeps.
import { WatchGpuError } from '../../contract/error';
import { PROFILES } from '../../trainers';
import type { Habits } from '../../trainers/profile';
import type { Settings } from '../settings';
import { isWithin, joinPath } from './modules';

/** fp16 and bf16 are both `half`; masks are `byte`. */
export type DType = 'float' | 'half' | 'long' | 'byte';
export type Shape = readonly number[];

/** A piece of device memory. Views and in-place results share one. */
export interface Storage {
  readonly id: number;
  readonly bytes: number;
  /** `resident` outlives the step: a parameter or buffer. `weight-copy` is a parameter in another type. */
  readonly role: 'resident' | 'input' | 'activation' | 'weight-copy';
}

export interface Tensor {
  readonly graph: Graph;
  readonly id: number;
  readonly shape: Shape;
  readonly dtype: DType;
  readonly storage: Storage;
  readonly needsGradient: boolean;
}

export interface Parameter extends Tensor {
  /** Of its module. */
  readonly path: string;
  /** Of each element as it is stored. `dtype` is what it is computed in. */
  readonly bits: number;
}

export type Layout = Pick<Tensor, 'shape' | 'dtype'>;

/** What decides the workspace that cuDNN asks for. */
export interface Convolution {
  input: Layout;
  weight: Layout;
  output: Layout;
  stride: number;
  groups: number;
  isChannelsLast: boolean;
}

/** What a kernel takes beside its tensors. */
export interface LibraryCall {
  convolution?: Convolution | undefined;
  usesBlas?: boolean | undefined;
  /** A temporary that CUDA's kernel makes inside, where a trace cannot see it. */
  unseenBytes?: number | undefined;
}

/** A backward pass that a trace recorded. Each tensor here stands for a gradient or a temporary. */
export interface RecordedBackward {
  takes: readonly Tensor[];
  kernels: readonly (LibraryCall & { makes: readonly Tensor[]; frees: readonly Tensor[] })[];
  /** `from` is one that was taken or made. Without it the gradient is new. */
  gives: readonly { to: Tensor; from: Tensor | undefined; isView: boolean }[];
}

export interface Op extends LibraryCall {
  /** Each that needs a gradient gets one from this op's backward pass. */
  inputs: readonly Tensor[];
  outputs: readonly Tensor[];
  /** Held until this op's backward pass has run. One that is neither input nor output is made by the op. */
  saves?: readonly Tensor[] | undefined;
  /** An input's gradient is the output's, or a slice of it, unless it has to be cast or summed. */
  passesGradient?: boolean | undefined;
  /** What it saves are its inputs' gradients, worked out beforehand. */
  savesGradients?: boolean | undefined;
  /** Temporaries that live only while the op runs. */
  scratchBytes?: number | undefined;
  backwardScratchBytes?: number | undefined;
  /** Replaces the backward pass that follows from the inputs and outputs. */
  backward?: RecordedBackward | undefined;
}

/** Ops `start` to `end`, the last not included. */
export interface Span {
  start: number;
  end: number;
}

const ELEMENT_BYTES: Readonly<Record<DType, number>> = { float: 4, half: 2, long: 8, byte: 1 };
export const MOST_OPS = 100_000;
const LARGEST_TENSOR_BYTES = 2 ** 46;

export function elementsOf(shape: Shape): number {
  let count = 1;
  for (let i = 0; i < shape.length; i++) count *= shape[i]!;
  return count;
}

export function bytesOf({ shape, dtype }: Layout): number {
  return elementsOf(shape) * ELEMENT_BYTES[dtype];
}

/** Negative dimensions count from the end. */
export function sizeOf(tensor: Layout, dimension: number): number {
  return tensor.shape.at(dimension)!;
}

export class Graph {
  readonly settings: Settings;
  readonly habits: Habits;
  /** False for a validation pass: no gradients, dropout or batch statistics. */
  readonly isTraining: boolean;
  readonly weightType: DType;
  /** The passes run on half-precision weights, of which sharding keeps the fp32 originals. */
  readonly hasMasterWeights: boolean;
  readonly ops: Op[] = [];
  readonly storages: Storage[] = [];
  readonly parameters: Parameter[] = [];
  readonly buffers: Tensor[] = [];
  readonly inputs: Tensor[] = [];
  /** The model's repeated layers, in order. */
  readonly blocks: Span[] = [];
  /** Of every block, since one with no weights can be named as frozen too. */
  readonly blockPaths: string[] = [];
  /** The paths of the modules that LoRA could adapt. */
  readonly projections: string[] = [];
  /** For each tensor that `hold` was called on, the number of ops that had run. */
  readonly holds = new Map<Storage, number>();
  autocast: boolean;
  /** Of the module that is running. */
  path = '';
  #isAlwaysTrained = false;
  /** It counts on FlashAttention inside sdpa, where no other fused kernel would do. */
  needsFlashKernel = false;
  tensorCount = 0;
  #tracksGradients: boolean;

  constructor(settings: Settings, isTraining: boolean) {
    this.settings = settings;
    this.habits = PROFILES[settings.trainer];
    this.isTraining = isTraining;
    const [isMixed, isDeepSpeed] = [settings.precision.startsWith('amp'), settings.zero !== null];
    this.hasMasterWeights = isDeepSpeed ? settings.precision !== 'fp32' : isMixed && settings.sharding !== null;
    this.weightType = settings.precision === 'fp32' || (isMixed && !this.hasMasterWeights) ? 'float' : 'half';
    this.autocast = !isDeepSpeed && (isMixed || settings.autocast === true);
    this.#tracksGradients = isTraining;
  }

  get checkpoints(): readonly Span[] {
    return this.settings.checkpointing ? this.blocks : [];
  }

  /** Whether PEFT trains a copy of the running module, beside its frozen original. */
  get isCopiedForTraining(): boolean {
    const { lora } = this.settings;
    return lora !== null && (this.#isAlwaysTrained || lora.alsoTrain.some((name) => isWithin(this.path, name)));
  }

  /** It belongs to the running module. Unless `isFrozen` says, the job decides whether it is trained. */
  parameter(shape: Shape, options: { dtype?: DType; bits?: number; isFrozen?: boolean } = {}): Parameter {
    const { dtype = this.weightType, bits = 8 * ELEMENT_BYTES[dtype] } = options;
    const { path, settings } = this;
    const isCopy = options.isFrozen === undefined && this.isCopiedForTraining;
    if (isCopy) this.parameter(shape, { dtype, isFrozen: true });
    const isFrozen = options.isFrozen ?? (settings.lora !== null && !isCopy);
    const needsGradient = !isFrozen && !settings.frozen.some((name) => isWithin(path, name));
    const storage = this.#storage(shape, bits / 8, 'resident');
    const parameter = { graph: this, id: this.tensorCount++, shape, dtype, storage, needsGradient, path, bits };
    this.parameters.push(parameter);
    return parameter;
  }

  buffer(shape: Shape, dtype = this.weightType): Tensor {
    return this.#declare(this.buffers, this.#tensor(shape, dtype, 'resident', false));
  }

  /** Part of the batch that the data loader delivers. It lives for the whole step. */
  input(shape: Shape, dtype: DType): Tensor {
    return this.#declare(this.inputs, this.#tensor(shape, dtype, 'input', false));
  }

  /** A new tensor for an op to output or save. It needs a gradient if one of `sources` does. */
  result(shape: Shape, dtype: DType, sources: readonly Tensor[] = [], role: Storage['role'] = 'activation'): Tensor {
    return this.#tensor(shape, dtype, role, this.#inherits(dtype, sources));
  }

  /** The same, in the memory of `base`. */
  alias(base: Tensor, shape: Shape, sources: readonly Tensor[] = [base]): Tensor {
    return this.#tensor(shape, base.dtype, base.storage, this.#inherits(base.dtype, sources));
  }

  /** Returns the op's first output. */
  run(op: Op): Tensor {
    if (this.ops.length >= MOST_OPS) {
      throw new WatchGpuError('bad-config', `The model has more than ${MOST_OPS} operations. Check its layer counts.`);
    }
    // With the same fields in the same order, V8 reads every op by one fast path.
    this.ops.push({
      inputs: op.inputs,
      outputs: op.outputs,
      saves: op.saves,
      passesGradient: op.passesGradient,
      savesGradients: op.savesGradients,
      scratchBytes: op.scratchBytes,
      backwardScratchBytes: op.backwardScratchBytes,
      backward: op.backward,
      convolution: op.convolution,
      usesBlas: op.usesBlas,
      unseenBytes: op.unseenBytes,
    } satisfies Record<keyof Op, unknown>);
    return op.outputs[0]!;
  }

  /** A tensor is freed after the last op that reads it. This keeps some until here, as a Python variable would. */
  hold(...tensors: readonly Tensor[]): void {
    for (const { storage } of tensors) this.holds.set(storage, this.ops.length);
  }

  /** Runs a part as the child of this name. `isAlwaysTrained` is for a head that is new, and so trained under LoRA too. */
  module<Result>(name: string, part: () => Result, { isAlwaysTrained = false } = {}): Result {
    const [path, wasAlwaysTrained] = [this.path, this.#isAlwaysTrained];
    [this.path, this.#isAlwaysTrained] = [joinPath(path, name), wasAlwaysTrained || isAlwaysTrained];
    const result = part();
    [this.path, this.#isAlwaysTrained] = [path, wasAlwaysTrained];
    return result;
  }

  /** A module that checkpointing recomputes, and sharding gathers, as a whole. Blocks do not nest. */
  block<Result>(name: string, part: () => Result): Result {
    const start = this.ops.length;
    this.blockPaths.push(joinPath(this.path, name));
    const result = this.module(name, part);
    // A checkpoint around ops that save nothing does not keep its inputs either.
    if (this.ops.slice(start).some(({ saves }) => saves)) this.blocks.push({ start, end: this.ops.length });
    return result;
  }

  /** As `torch.no_grad()`. */
  withoutGradients<Result>(part: () => Result): Result {
    const before = this.#tracksGradients;
    this.#tracksGradients = false;
    const result = part();
    this.#tracksGradients = before;
    return result;
  }

  #inherits(dtype: DType, sources: readonly Tensor[]): boolean {
    const isReal = dtype === 'float' || dtype === 'half';
    return isReal && this.#tracksGradients && sources.some((source) => source.needsGradient);
  }

  #declare(list: Tensor[], tensor: Tensor): Tensor {
    list.push(tensor);
    return tensor;
  }

  #tensor(shape: Shape, dtype: DType, memory: Storage | Storage['role'], needsGradient: boolean): Tensor {
    const storage = typeof memory === 'string' ? this.#storage(shape, ELEMENT_BYTES[dtype], memory) : memory;
    return { graph: this, id: this.tensorCount++, shape, dtype, storage, needsGradient };
  }

  #storage(shape: Shape, elementBytes: number, role: Storage['role']): Storage {
    const bytes = Math.ceil(elementsOf(shape) * elementBytes);
    if (!(bytes <= LARGEST_TENSOR_BYTES)) {
      throw new RangeError(
        `The job needs a tensor of ${shape.join(' x ')} elements, over the limit of 64 TiB; check batchSize, imageSize, sequenceLength and the model's sizes`,
      );
    }
    const storage = { id: this.storages.length, bytes, role };
    this.storages.push(storage);
    return storage;
  }
}
