// PyTorch's fully sharded data parallel. Each block is a unit, and the rest is the root, which stays gathered.
import type { Allocation } from '../allocator/tape';
import { bytesOf, type Layout, type Parameter } from '../graph/graph';
import type { Direction } from '../step/libraries';
import { optimizerOf } from '../step/optimizer';
import type { Placement, Training } from './placement';
import { isTrained, shardOf, storedBytes, unitsOf, UnitWalk } from './units';

interface Group {
  parameters: readonly Parameter[];
  trained: readonly Parameter[];
  /** Of the weights as the passes use them. */
  bytes: number;
  whole: Allocation | null;
  unreduced: Allocation | null;
  gradientShard: Allocation | null;
}

/** FSDP prepares, gathers and reduces beside the passes, each on a CUDA stream of its own. */
const [STAGING, GATHERING, REDUCING] = [1, 2, 3];

export class Fsdp implements Placement {
  readonly #training: Training;
  readonly #walk: UnitWalk;
  /** By unit; null between the blocks. */
  readonly #blocks: (Group | null)[];
  readonly #root: Group;
  readonly #groups: Group[];
  readonly #step: ReturnType<typeof optimizerOf>;
  readonly #gpus: number;
  readonly #isOnHost: boolean;
  readonly #isSecondVersion: boolean;
  #reduces = true;
  /** The second version frees its buffer for one reduction only as the next begins. */
  #reducing: Allocation | null = null;

  constructor(training: Training) {
    const { tape, graph, profile } = training;
    const { settings } = graph;
    const units = unitsOf(graph);
    const loose = new Set(graph.parameters);
    this.#training = training;
    this.#walk = new UnitWalk(units);
    this.#blocks = units.map(({ isBlock, parameters }) =>
      isBlock ? groupOf(parameters.filter((each) => loose.delete(each))) : null,
    );
    this.#root = groupOf([...loose]);
    this.#groups = [...this.#blocks.filter((group) => group !== null), this.#root];
    this.#gpus = settings.gpus;
    this.#isOnHost = settings.offload.includes('parameters');
    this.#isSecondVersion = settings.fsdpVersion === 2;
    // The optimizer runs where the shards are.
    this.#step = optimizerOf(tape, this.#isOnHost ? { ...settings, offload: ['optimizer'] } : settings, profile);
  }

  load(): void {
    const { tape, graph } = this.#training;
    for (const group of this.#groups) {
      const narrowed = graph.hasMasterWeights ? group.parameters.filter(({ bits }) => bits === 16) : [];
      const bytes = Math.ceil((group.bytes + storedBytes(narrowed)) / this.#gpus);
      if (this.#isOnHost) tape.keepOnHost(bytes + bytesOf(this.#shardOf(group)));
      else tape.allocate(bytes, 'weights');
    }
    for (const { storage } of graph.buffers) tape.allocate(storage.bytes, 'weights');
  }

  reach(index: number, direction: Direction): void {
    const place = this.#walk.placeOf(index);
    if (place === null) return;
    this.#leave(direction);
    this.#walk.place = place;
    this.#gather(this.#root);
    this.#gather(this.#blocks[place]);
    if (direction === 'backward') this.#gather(this.#blocks.findLast((group, i) => i < place && group));
  }

  beginBackward(isLast: boolean): void {
    this.#reduces = isLast || !this.#training.profile.defersSync;
  }

  endPass(direction: Direction): void {
    this.#leave(direction);
    this.#walk.place = null;
    if (direction === 'forward') return;
    this.#finish(this.#root);
    this.#reducing = this.#release(this.#reducing);
  }

  update(): void {
    const shards = this.#groups.map((group) => this.#shardOf(group));
    this.#step(shards.filter((shard) => bytesOf(shard) > 0));
    for (const group of this.#groups) group.gradientShard = this.#release(group.gradientShard);
  }

  #leave(direction: Direction): void {
    const group = this.#blocks[this.#walk.place ?? -1];
    if (group && direction === 'backward') this.#finish(group);
    else if (group) group.whole = this.#release(group.whole);
  }

  #gather(group: Group | null | undefined): void {
    const { tape, graph } = this.#training;
    const isConverted = graph.hasMasterWeights || this.#isOnHost;
    if (!group || group.whole || group.bytes === 0 || (this.#gpus === 1 && !isConverted)) return;
    // The second version receives into a flat buffer and copies out of it. The first may need its shard converted.
    const stagedBytes = this.#isSecondVersion ? group.bytes : isConverted ? Math.ceil(group.bytes / this.#gpus) : 0;
    const staged = stagedBytes > 0 ? tape.allocateOn(STAGING, stagedBytes, 'weights') : null;
    group.whole = this.#isSecondVersion
      ? tape.allocate(group.bytes, 'weights')
      : tape.allocateOn(GATHERING, group.bytes, 'weights');
    this.#release(staged);
  }

  /** After a unit's backward pass, its gradients are laid end to end, and each GPU keeps its part of their sum. */
  #finish(group: Group): void {
    const { tape, gradients } = this.#training;
    if (this.#isSecondVersion) group.whole = this.#release(group.whole);
    // With no reduction, the first version adds to a flat gradient, and the second to each parameter's.
    const isFlattened = group.trained.length > 0 && (this.#reduces || !this.#isSecondVersion);
    if (isFlattened) {
      this.#reducing = this.#release(this.#reducing);
      const flat = tape.allocate(storedBytes(group.trained), 'gradients');
      gradients.drop(group.trained);
      if (group.unreduced) tape.release(flat);
      else group.unreduced = flat;
    }
    group.whole = this.#release(group.whole);
    if (!isFlattened || !this.#reduces) return;
    [this.#reducing, group.unreduced] = [group.unreduced, null];
    const shard = tape.allocateOn(REDUCING, bytesOf(this.#shardOf(group)), 'gradients');
    if (group.gradientShard || this.#isOnHost) tape.release(shard);
    else group.gradientShard = shard;
    if (!this.#isSecondVersion) this.#reducing = this.#release(this.#reducing);
  }

  /** Of what is trained, in the type that the optimizer sees. */
  #shardOf({ trained }: Group): Layout {
    const isWide = this.#training.graph.hasMasterWeights || trained.some(({ bits }) => bits > 16);
    return shardOf(trained, this.#gpus, isWide ? 'float' : 'half');
  }

  #release(allocation: Allocation | null): null {
    if (allocation) this.#training.tape.release(allocation);
    return null;
  }
}

function groupOf(parameters: readonly Parameter[]): Group {
  const trained = parameters.filter(isTrained);
  return { parameters, trained, bytes: storedBytes(parameters), whole: null, unreduced: null, gradientShard: null };
}
