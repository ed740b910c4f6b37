import type { Allocation, Tape } from '../allocator/tape';
import type { Graph, Op, RecordedBackward, Span, Tensor } from '../graph/graph';
import { Gradients } from './gradients';
import type { Libraries } from './libraries';
import { lifetimesOf, type Lifetimes } from './lifetimes';

/** Runs a graph forward and backward, and writes what that allocates and frees on a tape. */
export class Autograd {
  readonly gradients: Gradients;
  readonly #graph: Graph;
  readonly #results: readonly Tensor[];
  readonly #tape: Tape;
  readonly #libraries: Libraries;
  readonly #lifetimes: Lifetimes;
  /** By storage. Weights and the batch have no entry: their lives are the training loop's business. */
  readonly #live: (Allocation | undefined)[];
  /** By op. A checkpoint's inputs are under its first. */
  readonly #saved: (Allocation[] | undefined)[];

  /** `results` are what the forward pass returns, the loss last. */
  constructor(graph: Graph, results: readonly Tensor[], tape: Tape, libraries: Libraries) {
    this.gradients = new Gradients(tape, graph);
    this.#graph = graph;
    this.#results = results;
    this.#tape = tape;
    this.#libraries = libraries;
    this.#lifetimes = lifetimesOf(graph, results);
    this.#live = new Array<Allocation | undefined>(graph.storages.length).fill(undefined);
    this.#saved = new Array<Allocation[] | undefined>(graph.ops.length).fill(undefined);
  }

  /** Returns the results, the loss last, for the caller to release. */
  forward(): Allocation[] {
    const { ops, checkpoints } = this.#graph;
    let start = 0;
    for (const span of checkpoints) {
      this.#run({ start, end: span.start }, true);
      this.#saved[span.start] = this.#retain(this.#inputsOf(span));
      this.#run(span, false);
      start = span.end;
    }
    this.#run({ start, end: ops.length }, true);
    return (this.#lifetimes.dying[ops.length] ?? []).map(({ id }) => this.#live[id]!);
  }

  backward(): void {
    this.gradients.create(this.#results.at(-1)!);
    let end = this.#graph.ops.length;
    for (const span of this.#graph.checkpoints.toReversed()) {
      this.#unwind({ start: span.end, end });
      const inputs = this.#saved[span.start]!;
      this.#recompute(span);
      this.#unwind(span);
      this.#tape.releaseAll(inputs);
      end = span.start;
    }
    this.#unwind({ start: 0, end });
  }

  #run({ start, end }: Span, saves: boolean, oldestOwned = 0): void {
    const { born, dying, birth } = this.#lifetimes;
    for (let index = start; index < end; index++) {
      const op = this.#graph.ops[index]!;
      for (const { id, bytes, role } of born[index]!) {
        this.#live[id] = this.#tape.allocate(bytes, role === 'weight-copy' ? 'weights' : 'activations');
      }
      this.#libraries.call(op, 'forward');
      this.#tape.scratch(op.scratchBytes ?? 0);
      if (saves) this.#saved[index] = op.saves && isTracked(op) ? this.#retain(op.saves) : undefined;
      for (const { id } of dying[index] ?? []) if (birth[id]! >= oldestOwned) this.#tape.release(this.#live[id]!);
    }
  }

  #recompute(span: Span): void {
    const { born, death } = this.#lifetimes;
    this.#run(span, true, span.start);
    for (const storages of born.slice(span.start, span.end)) {
      for (const { id } of storages) if (death[id]! >= span.end) this.#tape.release(this.#live[id]!);
    }
  }

  #unwind({ start, end }: Span): void {
    for (let index = end - 1; index >= start; index--) {
      const op = this.#graph.ops[index]!;
      if (op.backward) {
        this.#unwindRecorded(op.backward, this.#saved[index]!);
        continue;
      }
      const isReached = op.outputs.some((output) => this.gradients.has(output));
      if (op.savesGradients) this.#tape.releaseAll(this.#saved[index]?.splice(0) ?? []);
      const computed = isReached ? this.gradients.compute(op) : [];
      if (isReached) {
        this.#libraries.call(op, 'backward');
        this.#tape.scratch(op.backwardScratchBytes ?? 0);
      }
      this.gradients.drop(op.outputs);
      this.#tape.releaseAll(this.#saved[index] ?? []);
      computed.forEach((gradient, i) => gradient && this.gradients.accumulate(op.inputs[i]!, gradient));
    }
  }

  #unwindRecorded({ takes, kernels, gives }: RecordedBackward, saved: readonly Allocation[]): void {
    for (const kernel of kernels) {
      for (const tensor of kernel.makes) this.gradients.create(tensor);
      this.#libraries.call(kernel, 'backward');
      this.gradients.drop(kernel.frees);
    }
    const given = gives.map(({ to, from }) => this.gradients.share(from, to));
    for (const { makes } of kernels) this.gradients.drop(makes);
    this.gradients.drop(takes);
    this.#tape.releaseAll(saved);
    gives.forEach(({ to, isView }, i) => this.gradients.accumulate(to, given[i]!, isView));
  }

  #inputsOf({ start, end }: Span): Tensor[] {
    const read = this.#graph.ops.slice(start, end).flatMap((op) => (op.backward ? op.saves! : op.inputs));
    return read.filter(({ storage }) => this.#lifetimes.birth[storage.id]! < start);
  }

  #retain(tensors: readonly Tensor[]): Allocation[] {
    const retained: Allocation[] = [];
    for (const { storage } of tensors) {
      const allocation = this.#live[storage.id];
      if (allocation) retained.push(this.#tape.retain(allocation));
    }
    return retained;
  }
}

function isTracked({ outputs, backward }: Op): boolean {
  return backward !== undefined || outputs[0]!.needsGradient;
}
