import type { Allocation, Tape } from '../allocator/tape';
import { bytesOf, elementsOf, type Graph, type Op, type Tensor } from '../graph/graph';
import { hasTorch } from '../settings';

/** The gradients that autograd is passing along, and those that parameters have gathered. */
export class Gradients {
  readonly #tape: Tape;
  /** By tensor. */
  readonly #held: (Allocation | undefined)[];
  /** By tensor: its gradient is a view, which autograd never adds to. */
  readonly #isView: Uint8Array;
  readonly #sumsInPlace: boolean;

  constructor(tape: Tape, { tensorCount, settings }: Graph) {
    this.#sumsInPlace = hasTorch(settings, 2, 0);
    this.#tape = tape;
    this.#held = new Array<Allocation | undefined>(tensorCount).fill(undefined);
    this.#isView = new Uint8Array(tensorCount);
  }

  has(tensor: Tensor): boolean {
    return this.#held[tensor.id] !== undefined;
  }

  hasAny(tensors: readonly Tensor[]): boolean {
    for (const tensor of tensors) if (this.has(tensor)) return true;
    return false;
  }

  create(tensor: Tensor): void {
    this.#held[tensor.id] = this.#allocate(tensor);
  }

  /** A reference to the gradient of `from`, or if it has none a new gradient for `to`. */
  share(from: Tensor | undefined, to: Tensor): Allocation {
    const gradient = from && this.#held[from.id];
    return gradient ? this.#tape.retain(gradient) : this.#allocate(to);
  }

  /** One for each input of the op that needs one. */
  compute(op: Op): (Allocation | null)[] {
    return op.inputs.map((input) => {
      if (!input.needsGradient) return null;
      return isPassedOn(op, input) ? this.#tape.retain(this.#held[op.outputs[0]!.id]!) : this.#allocate(input);
    });
  }

  /** Takes over the reference. */
  accumulate(tensor: Tensor, gradient: Allocation, isView = false): void {
    const earlier = this.#held[tensor.id];
    if (earlier === undefined) {
      this.#held[tensor.id] = gradient;
      this.#isView[tensor.id] = Number(isView);
      return;
    }
    // A parameter's gradient is always added to in place; others since 2.0, where nothing else can see the sum.
    const isOwn = earlier.references === 1 && earlier.bytes === bytesOf(tensor) && !this.#isView[tensor.id];
    if (tensor.storage.role !== 'resident' && !(isOwn && this.#sumsInPlace)) {
      this.create(tensor);
      this.#isView[tensor.id] = 0;
      this.#tape.release(earlier);
    }
    this.#tape.release(gradient);
  }

  drop(tensors: readonly Tensor[]): void {
    for (const { id } of tensors) {
      const gradient = this.#held[id];
      if (gradient) this.#tape.release(gradient);
      this.#held[id] = undefined;
    }
  }

  #allocate(tensor: Tensor): Allocation {
    const { role } = tensor.storage;
    return this.#tape.allocate(bytesOf(tensor), role === 'activation' ? 'activations' : 'gradients');
  }
}

function isPassedOn({ inputs, outputs, passesGradient }: Op, input: Tensor): boolean {
  const output = outputs[0]!;
  if (!passesGradient || input.dtype !== output.dtype || input.storage.role === 'resident') return false;
  const elements = elementsOf(output.shape);
  if (elementsOf(input.shape) === elements) return true;
  // The parts of a concatenation get slices. Anything else that is smaller was broadcast.
  return inputs.reduce((sum, part) => sum + elementsOf(part.shape), 0) === elements;
}
