// A recording's tensors, at the batch size and sequence length of a job.
import type { DType, Graph, Layout, Tensor } from '../../graph/graph';
import type { Settings } from '../../settings';
import type { Recording, Size, TensorNumber, TracedTensor } from './format';

/** Only the size of an element matters to a trace, since the casts are in it already. */
const DTYPES_BY_BYTES: Readonly<Record<number, DType>> = { 1: 'byte', 2: 'half', 4: 'float', 8: 'long', 16: 'long' };

/** PyTorch names each type but `bool` by its bits. */
export function elementBytesOf(dtype: string): number | null {
  const bits = dtype === 'bool' ? 8 : Number(/^[a-z]+(\d+)/.exec(dtype)?.[1]);
  const bytes = Math.ceil(bits / 8);
  return bytes in DTYPES_BY_BYTES ? bytes : null;
}

export function layoutFrom(dtype: string, shape: number[]): Layout {
  const bytes = elementBytesOf(dtype)!;
  return { shape: bytes === 16 ? [...shape, 2] : shape, dtype: DTYPES_BY_BYTES[bytes]! };
}

/** PEFT trains these whole, as the head of a classifier is new. */
const CLASSIFIER = /^(classifier|score)(\.|$)/;

export class TracedTensors {
  readonly #graph: Graph;
  readonly #table: readonly TracedTensor[];
  readonly #tensors: (Tensor | undefined)[];
  /** Of the parameters. Each is declared where it is first used. */
  readonly #paths: Map<TensorNumber, string>;
  readonly #frozen: Set<TensorNumber>;
  readonly #owned: Set<TensorNumber>;
  /** The gradients that some trained parameter's depends on. */
  readonly #needed = new Set<TensorNumber>();

  /** Declares the buffers and the batch. */
  constructor(graph: Graph, recording: Recording) {
    const { tensors, parameters, paths, frozen, buffers, inputs } = recording;
    this.#graph = graph;
    this.#table = tensors;
    this.#tensors = new Array<Tensor | undefined>(tensors.length);
    this.#paths = new Map(parameters.map((number, i) => [number, paths[i] ?? '']));
    this.#frozen = new Set(frozen);
    this.#owned = new Set(soleWeightsOf(recording).filter((n) => this.layoutOf(n).dtype === graph.weightType));
    for (const number of buffers) this.#declare(number, ({ shape, dtype }) => graph.buffer(shape, dtype));
    for (const number of inputs) this.#declare(number, ({ shape, dtype }) => graph.input(shape, dtype));
  }

  /** A gradient that does not grow with the batch is taken to be a weight's. */
  at(number: TensorNumber): Tensor {
    const tensor = this.#tensors[number];
    if (tensor) return tensor;
    const path = this.#paths.get(number);
    if (path !== undefined) {
      const frozen = this.#frozen.has(number) && { isFrozen: true };
      return this.#declare(number, ({ shape, dtype }) =>
        this.inModule(path, () => this.#graph.parameter(shape, { dtype, ...frozen })),
      );
    }
    const role = this.#table[number]!.some(Array.isArray) ? 'activation' : 'weight-copy';
    return this.#declare(number, ({ shape, dtype }) => this.#graph.result(shape, dtype, [], role));
  }

  has(number: TensorNumber): boolean {
    return this.#tensors[number] !== undefined;
  }

  bind(number: TensorNumber, tensor: Tensor): void {
    this.#tensors[number] = tensor;
  }

  /** Whether it is a parameter that its linear module declares, in whatever form the job stores it. */
  isOwned(number: TensorNumber): boolean {
    return this.#owned.has(number);
  }

  need(gradients: readonly TensorNumber[]): void {
    for (const number of gradients) this.#needed.add(number);
  }

  /** Of a gradient or a parameter. */
  isNeeded(number: TensorNumber): boolean {
    if (!this.#paths.has(number)) return this.#needed.has(number);
    return !this.isOwned(number) && this.at(number).needsGradient;
  }

  declareUnused(): void {
    for (const number of this.#paths.keys()) if (!this.isOwned(number)) this.at(number);
  }

  inModule<Result>(path: string, part: () => Result): Result {
    const isAlwaysTrained = this.#graph.settings.classes !== null && CLASSIFIER.test(path);
    return this.#graph.module(path, part, { isAlwaysTrained });
  }

  /** The results of a forward op. What is made of weights alone, such as a cast, counts with them. */
  made(numbers: readonly TensorNumber[], sources: readonly Tensor[]): Tensor[] {
    const isWeight = ({ storage }: Tensor): boolean => storage.role === 'resident' || storage.role === 'weight-copy';
    const role = sources.length > 0 && sources.every(isWeight) ? 'weight-copy' : 'activation';
    return numbers.map((number) =>
      this.#declare(number, ({ shape, dtype }) => this.#graph.result(shape, dtype, [], role)),
    );
  }

  all(numbers: readonly TensorNumber[]): Tensor[] {
    return numbers.map((number) => this.at(number));
  }

  layoutOf(number: TensorNumber): Layout {
    const [dtype, ...sizes] = this.#table[number]!;
    return layoutFrom(
      dtype,
      sizes.map((size) => sizeAt(size, this.#graph.settings)),
    );
  }

  #declare(number: TensorNumber, create: (layout: Layout) => Tensor): Tensor {
    return (this.#tensors[number] = create(this.layoutOf(number)));
  }
}

/** The parameters that one linear module uses, and nothing else. */
function soleWeightsOf({ linears, steps }: Recording): TensorNumber[] {
  const uses = new Map<TensorNumber, number>();
  for (const { weight, bias } of linears) {
    for (const number of bias === undefined ? [weight] : [weight, bias]) uses.set(number, (uses.get(number) ?? 0) + 1);
  }
  for (const step of steps) {
    for (const { reads } of 'node' in step ? step.ops : 'reads' in step ? [step] : []) {
      for (const number of reads) uses.delete(number);
    }
  }
  return [...uses.keys()].filter((number) => uses.get(number) === 1);
}

/** A factor such as a third is not exact. */
const ROUNDING = 1e-6;

function sizeAt(size: Size, { batchSize, sequenceLength }: Settings): number {
  if (typeof size === 'number') return size;
  const length = sequenceLength ?? 0;
  const value = size.reduce((sum, factor, i) => sum + factor * batchSize ** (i % 2) * length ** (i >> 1), 0);
  return Math.max(0, Math.ceil(value - ROUNDING));
}
