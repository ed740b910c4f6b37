import type { Profile } from '../../trainers/profile';
import type { Allocation, Tape } from '../allocator/tape';
import { bytesOf, elementsOf, type Graph, type Tensor } from '../graph/graph';
import { placementOf } from '../placement';
import type { Placement } from '../placement/placement';
import { Autograd } from './autograd';
import type { Libraries } from './libraries';
import type { Network } from './network';

/** A trainer's loop, written on a tape. */
export class TrainingLoop {
  readonly #tape: Tape;
  readonly #graph: Graph;
  readonly #profile: Profile;
  readonly #libraries: Libraries;
  readonly #autograd: Autograd;
  readonly #placement: Placement;
  #batch: Allocation[] = [];
  #outputs: Allocation[] = [];

  constructor(tape: Tape, { graph, results }: Network, profile: Profile, libraries: Libraries) {
    this.#tape = tape;
    this.#graph = graph;
    this.#profile = profile;
    this.#libraries = libraries;
    this.#autograd = new Autograd(graph, results, tape, libraries);
    this.#placement = placementOf({ tape, graph, profile, gradients: this.#autograd.gradients });
  }

  /** Three passes reach the steady state: the first has no optimizer state yet, and the second settles around it. */
  train(): void {
    this.load();
    for (const pass of [1, 2, 3]) {
      const isLast = pass !== 2 || this.#graph.settings.gradientAccumulation === 1;
      this.forward();
      this.backward(isLast);
      if (isLast) this.#update();
    }
  }

  load(): void {
    this.#placement.load();
  }

  forward(): void {
    this.#tape.begin('forward');
    this.#loadBatch(this.#graph);
    const previous = this.#outputs;
    this.#outputs = this.#autograd.forward(this.#placement);
    this.#placement.endPass?.('forward');
    this.#tape.releaseAll(previous);
    if (!this.#profile.keepsOutputs) this.#tape.releaseAll(this.#outputs.splice(0));
  }

  backward(isLast = true): void {
    this.#tape.begin('backward');
    this.#placement.beginBackward?.(isLast);
    this.#autograd.backward(this.#placement);
    this.#placement.endPass?.('backward');
  }

  /** Twice, since the second batch meets the first one's outputs. */
  validate({ graph, results }: Network): void {
    this.#tape.begin('validation');
    const autograd = new Autograd(graph, results, this.#tape, this.#libraries);
    this.#loadBatch(graph);
    const first = autograd.forward();
    this.#loadBatch(graph);
    this.#tape.releaseAll([...first, ...autograd.forward()]);
  }

  #update(): void {
    this.#tape.begin('optimizer');
    this.#placement.update();
  }

  #loadBatch({ inputs }: Graph): void {
    const tape = this.#tape;
    tape.releaseAll(this.#batch);
    this.#batch = inputs.map((input) => {
      if (!this.#profile.loadsBytes || !isImages(input)) return tape.allocate(bytesOf(input), 'activations');
      const pixels = tape.allocate(elementsOf(input.shape), 'activations');
      const unscaled = tape.allocate(bytesOf(input), 'activations');
      tape.release(pixels);
      const images = tape.allocate(bytesOf(input), 'activations');
      tape.release(unscaled);
      return images;
    });
  }
}

export function isImages({ shape, dtype }: Tensor): boolean {
  return shape.length === 4 && (dtype === 'float' || dtype === 'half');
}
