import type { Allocation, Tape } from '../allocator/tape';
import type { Graph, Op, RecordedBackward, Span, Storage, Tensor } from '../graph/graph';
import type { Placement } from '../placement/placement';
import { Gradients } from './gradients';
import type { Libraries } from './libraries';
import { lifetimesOf, type Lifetimes } from './lifetimes';

const NONE: readonly never[] = [];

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
  /** The same for what blocks have saved in host RAM. */
  readonly #offloaded = new Map<number, Storage[]>();
  #placement: Placement | undefined;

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
  forward(placement?: Placement): Allocation[] {
    const { ops, blocks, settings } = this.#graph;
    const offloads = settings.offload.includes('activations');
    this.#placement = placement;
    let start = 0;
    for (const span of blocks) {
      this.#run({ start, end: span.start }, 'keep');
      if (settings.checkpointing) this.#save(span.start, this.#inputsOf(span), offloads);
      this.#run(span, settings.checkpointing ? 'drop' : offloads ? 'offload' : 'keep');
      start = span.end;
    }
    this.#run({ start, end: ops.length }, 'keep');
    const { storages, starts } = this.#lifetimes.dying;
    return storages.slice(starts[ops.length]).map(({ id }) => this.#live[id]!);
  }

  backward(placement?: Placement): void {
    this.#placement = placement;
    this.gradients.create(this.#results.at(-1)!);
    let end = this.#graph.ops.length;
    for (const span of this.#graph.checkpoints.toReversed()) {
      this.#unwind({ start: span.end, end });
      placement?.reach?.(span.end - 1, 'backward');
      const inputs = this.#savedAt(span.start);
      this.#recompute(span);
      this.#unwind(span);
      this.#tape.releaseAll(inputs);
      end = span.start;
    }
    this.#unwind({ start: 0, end });
  }

  /** `oldestOwned` is given for a recomputation, which frees nothing from before it. */
  #run({ start, end }: Span, saves: 'keep' | 'offload' | 'drop', oldestOwned?: number): void {
    const { born, dying, birth } = this.#lifetimes;
    const placement = oldestOwned === undefined ? this.#placement : undefined;
    for (let index = start; index < end; index++) {
      const op = this.#graph.ops[index]!;
      placement?.reach?.(index, 'forward');
      for (let i = born.starts[index]!; i < born.starts[index + 1]!; i++) {
        const { id, bytes, role } = born.storages[i]!;
        this.#live[id] = this.#tape.allocate(bytes, role === 'weight-copy' ? 'weights' : 'activations');
      }
      this.#libraries.call(op, 'forward');
      this.#tape.scratch(op.scratchBytes ?? 0);
      if (saves !== 'drop') this.#save(index, isTracked(op) ? op.saves : undefined, saves === 'offload');
      for (let i = dying.starts[index]!; i < dying.starts[index + 1]!; i++) {
        const { id } = dying.storages[i]!;
        if (birth[id]! >= (oldestOwned ?? 0)) this.#tape.release(this.#live[id]!);
      }
    }
  }

  #save(index: number, tensors: readonly Tensor[] | undefined, offloads: boolean): void {
    this.#saved[index] = tensors && !offloads ? this.#retain(tensors) : undefined;
    if (!tensors || !offloads) return;
    const storages = [...new Set(tensors.map(({ storage }) => storage))].filter(({ id }) => this.#live[id]);
    this.#offloaded.set(index, storages);
    for (const { bytes } of storages) this.#tape.keepOnHost(bytes);
  }

  /** Brings back what was offloaded. */
  #savedAt(index: number): readonly Allocation[] {
    const storages = this.#offloaded.get(index);
    if (!storages) return this.#saved[index] ?? NONE;
    this.#offloaded.delete(index);
    return storages.map(({ id, bytes }) => {
      this.#tape.keepOnHost(-bytes);
      const live = this.#live[id]!;
      return live.references > 0 ? this.#tape.retain(live) : (this.#live[id] = this.#tape.allocate(bytes, live.use));
    });
  }

  #recompute(span: Span): void {
    const { born, death } = this.#lifetimes;
    this.#run(span, 'keep', span.start);
    for (const { id } of born.storages.slice(born.starts[span.start], born.starts[span.end])) {
      if (death[id]! >= span.end) this.#tape.release(this.#live[id]!);
    }
  }

  #unwind({ start, end }: Span): void {
    for (let index = end - 1; index >= start; index--) {
      const op = this.#graph.ops[index]!;
      this.#placement?.reach?.(index, 'backward');
      const saved = this.#savedAt(index);
      if (op.backward) {
        this.#unwindRecorded(op.backward, saved);
        continue;
      }
      const isReached = this.gradients.hasAny(op.outputs);
      if (op.savesGradients) this.#tape.releaseAll(saved);
      const computed = isReached ? this.gradients.compute(op) : NONE;
      if (isReached) {
        this.#libraries.call(op, 'backward');
        this.#tape.scratch(op.backwardScratchBytes ?? 0);
      }
      this.gradients.drop(op.outputs);
      if (!op.savesGradients) this.#tape.releaseAll(saved);
      for (let i = 0; i < computed.length; i++) if (computed[i]) this.gradients.accumulate(op.inputs[i]!, computed[i]!);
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
    // A list that is pushed to gets room for 17, and these last until the backward pass.
    const retained = new Array<Allocation>(tensors.length);
    let count = 0;
    for (const { storage } of tensors) {
      const allocation = this.#live[storage.id];
      if (allocation) retained[count++] = this.#tape.retain(allocation);
    }
    return count < tensors.length ? retained.slice(0, count) : retained;
  }
}

function isTracked({ outputs, backward }: Op): boolean {
  return backward !== undefined || outputs[0]!.needsGradient;
}
