// DeepSpeed's ZeRO. Stage 1 shares out the optimizer, stage 2 the gradients too, and stage 3 the weights too.
import type { Allocation, Use } from '../allocator/tape';
import { bytesOf, elementsOf, type Layout, type Parameter } from '../graph/graph';
import type { Settings } from '../settings';
import type { Direction } from '../step/libraries';
import { countElements } from '../step/network';
import { optimizerOf } from '../step/optimizer';
import type { Placement, Training } from './placement';
import { isTrained, shardOf, storedBytes, unitsOf, UnitWalk, type Unit } from './units';

/** Stage 3 updates this many elements at a time, and keeps gathered what it needs again within as many. */
const SUB_GROUP_ELEMENTS = 1e9;
const REUSE_ELEMENTS = 1e9;

export class Zero implements Placement {
  readonly #training: Training;
  readonly #stage: number;
  readonly #options: NonNullable<Settings['zero']>;
  readonly #units: Unit[];
  readonly #walk: UnitWalk;
  readonly #trained: Parameter[];
  /** This GPU's part of what is trained, in the type of the weights. */
  readonly #shard: Layout;
  readonly #isOptimizerOnHost: boolean;
  readonly #step: ReturnType<typeof optimizerOf>;
  readonly #firstReused: number;
  readonly #gathered = new Map<Unit, Allocation>();
  /** Freed when the pass ends, and when the update has used them. */
  #forPass: Allocation[] = [];
  #forUpdate: Allocation[] = [];

  constructor(training: Training) {
    const { tape, graph, profile } = training;
    const { settings } = graph;
    this.#training = training;
    this.#stage = Number(settings.sharding!.at(-1));
    this.#options = settings.zero!;
    this.#units = unitsOf(graph);
    this.#walk = new UnitWalk(this.#units);
    this.#trained = graph.parameters.filter(isTrained);
    this.#shard = shardOf(this.#trained, settings.gpus, graph.weightType);
    this.#isOptimizerOnHost = settings.offload.includes('optimizer');
    // Unless the trainer brings its own optimizer, DeepSpeed's is fused.
    this.#step = optimizerOf(tape, settings, { update: profile.update ?? { way: 'fused', fromTorch: [0, 0] } });
    this.#firstReused = firstReusedOf(this.#units);
  }

  load(): void {
    const { tape, graph } = this.#training;
    const { gpus, offload } = graph.settings;
    const place = (bytes: number, use: Use, isOnHost: boolean): unknown =>
      isOnHost ? tape.keepOnHost(bytes) : tape.allocate(bytes, use);
    const wideBytes = bytesOf({ ...this.#shard, dtype: 'float' });
    place(
      Math.ceil(storedBytes(graph.parameters) / (this.#stage === 3 ? gpus : 1)),
      'weights',
      offload.includes('parameters'),
    );
    for (const { storage } of graph.buffers) tape.allocate(storage.bytes, 'weights');
    place(wideBytes, 'optimizer', this.#isOptimizerOnHost);
    if (this.#isOptimizerOnHost) tape.keepOnHost(wideBytes);
    if (this.#stage < 3) return;
    place(bytesOf(this.#shard), 'gradients', this.#isOptimizerOnHost);
    this.#bucket(this.#options.reduceBucketSize, 'gradients');
  }

  beginBackward(): void {
    if (this.#stage === 3) return;
    const { reduceBucketSize, overlapComm } = this.#options;
    for (let count = overlapComm ? 2 : 1; count > 0; count--)
      this.#forPass.push(this.#bucket(reduceBucketSize, 'gradients'));
    if (this.#stage === 1 || this.#isOptimizerOnHost) return;
    // Each batch gets a new shard, which is added to the first one's.
    const shard = this.#training.tape.allocate(bytesOf(this.#shard), 'gradients');
    (this.#forUpdate.length === 0 ? this.#forUpdate : this.#forPass).push(shard);
  }

  reach(index: number, direction: Direction): void {
    const place = this.#walk.placeOf(index);
    if (place === null) return;
    const { tape } = this.#training;
    const [unit, isFirst] = [this.#units[place]!, this.#walk.place === null];
    this.#leave(direction);
    this.#walk.place = place;
    if (this.#stage < 3) return;
    if (isFirst) this.#forPass.push(this.#bucket(this.#options.prefetchBucketSize, 'weights'));
    if (!this.#gathered.has(unit)) this.#gathered.set(unit, tape.allocate(storedBytes(unit.parameters), 'weights'));
  }

  endPass(direction: Direction): void {
    this.#leave(direction);
    this.#walk.place = null;
    this.#training.tape.releaseAll(this.#forPass.splice(0));
  }

  /** A part's gradients are laid end to end, and then widened for the fp32 copy of its weights. */
  update(): void {
    const { tape, gradients } = this.#training;
    const parts = partsOf(elementsOf(this.#shard.shape), this.#stage === 3 ? SUB_GROUP_ELEMENTS : Infinity);
    for (const part of parts) {
      const forPart = (layout: Layout): Allocation[] =>
        this.#isOptimizerOnHost ? [] : [tape.allocate(bytesOf(layout), 'gradients')];
      const flat = this.#shard.dtype === 'float' ? [] : forPart({ ...part, dtype: 'half' });
      const wide = forPart(part);
      tape.releaseAll([...flat, ...this.#forUpdate.splice(0)]);
      gradients.drop(this.#trained);
      this.#step([part], parts);
      tape.releaseAll(wide);
    }
  }

  #leave(direction: Direction): void {
    const { place } = this.#walk;
    if (place === null) return;
    const unit = this.#units[place]!;
    if (direction === 'backward' && this.#stage > 1) this.#training.gradients.drop(unit.parameters);
    const whole = this.#gathered.get(unit);
    if (!whole || (direction === 'forward' && place >= this.#firstReused)) return;
    this.#training.tape.release(whole);
    this.#gathered.delete(unit);
  }

  #bucket(elements: number, use: Use): Allocation {
    return this.#training.tape.allocate(bytesOf({ ...this.#shard, shape: [elements] }), use);
  }
}

/** The last units of the forward pass are the first of the backward pass, with twice what follows them in between. */
function firstReusedOf(units: readonly Unit[]): number {
  let elements = 0;
  const isFar = ({ parameters }: Unit): boolean => 2 * (elements += countElements(parameters)) > REUSE_ELEMENTS;
  return Math.min(units.length - 1, units.findLastIndex(isFar) + 1);
}

function partsOf(elements: number, most: number): Layout[] {
  const parts: Layout[] = [];
  for (let left = elements; left > 0; left -= most) parts.push({ shape: [Math.min(left, most)], dtype: 'float' });
  return parts;
}
