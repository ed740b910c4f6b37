// Lays a trace's linear modules out as projections, so that LoRA and quantization reach them.
import type { Graph, Op, Parameter, RecordedBackward, Tensor } from '../../graph/graph';
import { projection } from '../../graph/projection';
import type { Pass } from '../model';
import { nextTokenPass } from '../transformers/language-head';
import type { Recording, TensorNumber, TracedCall, TracedLinear } from './format';
import type { TracedTensors } from './tensors';

export class TracedLinears {
  readonly #graph: Graph;
  readonly #tensors: TracedTensors;
  readonly #linears: readonly TracedLinear[];
  /** What each declared when it first ran. */
  readonly #declared = new Map<TracedLinear, Parameter[]>();
  /** By weight: autocast's cache, which lasts until the pass ends. */
  readonly #copies = new Map<TensorNumber, Tensor>();

  constructor(graph: Graph, tensors: TracedTensors, { linears }: Recording) {
    this.#graph = graph;
    this.#tensors = tensors;
    this.#linears = linears;
  }

  run(call: TracedCall): void {
    const linear = this.#linears[call.linear]!;
    const x = this.#enter(call.reads[0], call.gradients?.input, call);
    const weight = this.#copies.get(linear.weight) ?? this.#sharedWeightOf(linear, call);
    const { bias } = linear;
    if (bias !== undefined && !this.#tensors.isOwned(bias)) this.#tensors.at(bias);
    const project = (): Tensor => this.#project(linear, x, weight);
    const y = this.#casting(call, () => (call.gradients ? project() : this.#graph.withoutGradients(project)));
    this.#tensors.bind(call.makes[0], y);
    if (call.gradients && y.needsGradient) {
      this.#tensors.bind(call.gradients.output, y);
      this.#tensors.need([call.gradients.output]);
    }
  }

  /** A chunked or fused loss takes the place of the head and all that follows. Null for any other call. */
  runAsLoss(call: TracedCall): Pass | null {
    const linear = this.#linears[call.linear]!;
    if (linear.head !== 'next-token' || (this.#graph.settings.loss ?? 'full') === 'full') return null;
    const x = this.#enter(call.reads[0], call.gradients?.input, call);
    const weight = this.#sharedWeightOf(linear, call);
    const bias = linear.bias !== undefined && this.#tensors.isOwned(linear.bias);
    const head = { name: '', vocabulary: linear.features[1], weight, bias };
    this.#declared.set(linear, []);
    const loss = this.#casting(call, () => this.#tensors.inModule(linear.path, () => nextTokenPass(x, head).loss()));
    return { outputs: [], loss: () => loss };
  }

  /** A module that was never called, as in a tower that got no input, still has its weights and adapters. */
  finish(): void {
    const graph = this.#graph;
    graph.hold(...this.#copies.values());
    const opCount = graph.ops.length;
    for (const linear of this.#linears.filter((each) => !this.#declared.has(each))) {
      const x = graph.result([0, linear.features[0]], graph.weightType);
      this.#project(linear, x, this.#tensors.isOwned(linear.weight) ? undefined : this.#tensors.at(linear.weight));
    }
    graph.ops.length = opCount;
  }

  #project(linear: TracedLinear, x: Tensor, weight: Tensor | undefined): Tensor {
    const graph = this.#graph;
    const earlier = this.#declared.get(linear);
    const repeated = earlier && this.#link();
    const [opCount, parameterCount, bufferCount] = [graph.ops.length, graph.parameters.length, graph.buffers.length];
    const bias = linear.bias !== undefined && this.#tensors.isOwned(linear.bias);
    const options = { bias, isHead: linear.head !== undefined, ...(weight && { weight }) };
    const y = this.#tensors.inModule(linear.path, () => projection('', x, linear.features[1], options));
    if (graph.autocast) this.#cacheCopies(linear, graph.ops.slice(opCount));
    if (!repeated) {
      this.#declared.set(linear, graph.parameters.slice(parameterCount));
      return y;
    }
    // A second call has declared everything again. Those stand for the first, and pass their gradients on.
    graph.buffers.length = bufferCount;
    for (const twin of graph.parameters.splice(parameterCount)) {
      const first = earlier.findLast(({ path, shape }) => path === twin.path && String(shape) === String(twin.shape));
      if (first) repeated(twin, first, twin.needsGradient && y.needsGradient ? first : null);
    }
    return y;
  }

  #cacheCopies({ weight, path }: TracedLinear, ops: readonly Op[]): void {
    for (const { inputs, outputs } of ops) {
      const [source, copy] = [inputs[0] as Partial<Parameter>, outputs[0]!];
      if (copy.storage.role !== 'weight-copy' || !copy.needsGradient) continue;
      // Only the matrix is used again. A bias or an adapter is just held.
      const isMatrix = copy.shape.length === 2 && (source.path ?? path) === path;
      this.#copies.set(isMatrix ? weight : -1 - copy.id, copy);
    }
  }

  #sharedWeightOf({ weight, features }: TracedLinear, call: TracedCall): Tensor | undefined {
    if (this.#tensors.isOwned(weight)) return undefined;
    const table = this.#tensors.at(weight);
    const slot = call.gradients?.weight;
    const matrix = this.#graph.alias(table, features.toReversed(), this.#isNeeded(slot) ? [table] : []);
    // The gradient is a transposed view, unless autocast has converted it.
    const isView = !(call.isAutocast && table.dtype === 'float');
    this.#link()(matrix, table, matrix.needsGradient ? this.#tensors.at(slot!) : null, isView);
    return matrix;
  }

  /** A recording knows memory and gradients apart. A projection's input is both. */
  #enter(number: TensorNumber, slot: TensorNumber | undefined, call: TracedCall): Tensor {
    const { shape, dtype } = this.#tensors.layoutOf(call.input);
    const memory = this.#tensors.at(number);
    const x = this.#graph.alias({ ...memory, dtype, needsGradient: this.#isNeeded(slot) }, shape);
    if (x.needsGradient) this.#link()(x, memory, this.#tensors.at(slot!));
    return x;
  }

  #isNeeded(slot: TensorNumber | undefined): boolean {
    return slot !== undefined && this.#tensors.isNeeded(slot);
  }

  /** Adds an op that only hands gradients on. Each call of the result has it read `memory`, and hand one more. */
  #link(): (from: Tensor, memory: Tensor, to: Tensor | null, isView?: boolean) => void {
    const inputs: Tensor[] = [];
    const takes: Tensor[] = [];
    const gives: RecordedBackward['gives'][number][] = [];
    this.#graph.run({ inputs, outputs: [], saves: [], backward: { takes, kernels: [], gives } });
    return (from, memory, to, isView = false) => {
      inputs.push(memory);
      takes.push(from);
      if (to) gives.push({ from, to, isView });
    };
  }

  #casting<Result>({ isAutocast }: TracedCall, part: () => Result): Result {
    this.#graph.autocast = isAutocast;
    const result = part();
    this.#graph.autocast = false;
    return result;
  }
}
