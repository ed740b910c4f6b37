import { MiB } from '../../contract/units';
import type { Profile } from '../../trainers/profile';
import type { Allocation, Tape } from '../allocator/tape';
import { bytesOf, elementsOf, type Graph, type Tensor } from '../graph/graph';
import { hasTorch } from '../settings';
import { Autograd } from './autograd';
import type { Libraries } from './libraries';
import type { Network } from './network';
import { createOptimizerState, updateParameters } from './optimizer';

const DDP_BUCKET_BYTES = 25 * MiB;

/** A trainer's loop, written on a tape. */
export class TrainingLoop {
  readonly #tape: Tape;
  readonly #graph: Graph;
  readonly #profile: Profile;
  readonly #libraries: Libraries;
  readonly #autograd: Autograd;
  #batch: Allocation[] = [];
  #outputs: Allocation[] = [];
  #hasState = false;

  constructor(tape: Tape, { graph, results }: Network, profile: Profile, libraries: Libraries) {
    this.#tape = tape;
    this.#graph = graph;
    this.#profile = profile;
    this.#libraries = libraries;
    this.#autograd = new Autograd(graph, results, tape, libraries);
  }

  /** Three passes reach the steady state: the first has no optimizer state yet, and the second settles around it. */
  train(): void {
    this.load();
    for (const pass of [1, 2, 3]) {
      this.forward();
      this.backward();
      if (pass !== 2 || this.#graph.settings.gradientAccumulation === 1) this.#update();
    }
  }

  load(): void {
    const { parameters, buffers, settings } = this.#graph;
    const weights = [...parameters, ...buffers];
    const { ema } = this.#profile;
    const hasEma = ema === 'always' || (ema === 'for-detectors' && settings.labelsPerImage !== null);
    for (const tensor of hasEma ? [...weights, ...weights] : weights) this.#tape.allocate(bytesOf(tensor), 'weights');
    if (settings.gpus > 1) for (const bytes of bucketsOf(parameters)) this.#tape.allocate(bytes, 'gradients');
  }

  forward(): void {
    this.#tape.begin('forward');
    this.#loadBatch(this.#graph);
    const previous = this.#outputs;
    this.#outputs = this.#autograd.forward();
    this.#tape.releaseAll(previous);
    if (!this.#profile.keepsOutputs) this.#tape.releaseAll(this.#outputs.splice(0));
  }

  backward(): void {
    this.#tape.begin('backward');
    this.#autograd.backward();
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
    const { parameters, settings } = this.#graph;
    const { gradients } = this.#autograd;
    const trained = parameters.filter((parameter) => gradients.has(parameter));
    const isTorch2 = hasTorch(settings, 2, 0);
    const { update } = this.#profile;
    const usual = isTorch2 ? 'foreach' : 'loop';
    const implementation = update && hasTorch(settings, ...update.fromTorch) ? update.way : usual;
    this.#tape.begin('optimizer');
    if (!this.#hasState) createOptimizerState(this.#tape, settings.optimizer, trained);
    this.#hasState = true;
    updateParameters(this.#tape, settings.optimizer, implementation, trained);
    if (isTorch2 && !this.#profile.keepsGradients) gradients.drop(trained);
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

/** DDP reduces the gradients in flat copies, filled from the last layer. */
function bucketsOf(parameters: readonly Tensor[]): number[] {
  const buckets = [0];
  for (const parameter of parameters.filter(({ needsGradient }) => needsGradient).reverse()) {
    if (buckets.at(-1)! >= DDP_BUCKET_BYTES) buckets.push(0);
    buckets[buckets.length - 1]! += bytesOf(parameter);
  }
  return buckets;
}
