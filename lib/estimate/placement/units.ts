// The groups of weights that sharding gathers together.
import { sum } from '../../contract/sum';
import type { Graph, Layout, Parameter, Span } from '../graph/graph';
import { countElements } from '../step/network';

export interface Unit extends Span {
  parameters: Parameter[];
  /** Otherwise it is one op between the blocks, with those that follow it and use no weight. */
  isBlock: boolean;
}

/** In order, and covering every op. A weight that is used twice is in both units. */
export function unitsOf({ ops, blocks, parameters }: Graph): Unit[] {
  const byStorage = new Map(parameters.map((parameter) => [parameter.storage, parameter]));
  const blockAt = new Map(blocks.map((block) => [block.start, block]));
  const units: Unit[] = [];
  for (let start = 0; start < ops.length;) {
    const block = blockAt.get(start);
    const end = block?.end ?? start + 1;
    const used = new Set<Parameter>();
    for (let index = start; index < end; index++) {
      for (const { storage } of ops[index]!.inputs)
        if (storage.role === 'resident' && byStorage.has(storage)) used.add(byStorage.get(storage)!);
    }
    const last = units.at(-1);
    if (!block && used.size === 0 && last?.isBlock === false) last.end = end;
    else units.push({ start, end, parameters: [...used], isBlock: block !== undefined });
    start = end;
  }
  return units;
}

export function storedBytes(parameters: readonly Parameter[]): number {
  return sum(parameters, ({ storage }) => storage.bytes);
}

/** One GPU's part of these, laid end to end. */
export function shardOf(parameters: readonly Parameter[], gpus: number, dtype: Layout['dtype']): Layout {
  return { shape: [Math.ceil(countElements(parameters) / gpus)], dtype };
}

export function isTrained({ needsGradient }: Parameter): boolean {
  return needsGradient;
}

/** Tells when a pass has moved on to another unit. */
export class UnitWalk {
  readonly #units: readonly Unit[];
  /** Of the unit that the pass is in. */
  place: number | null = null;

  constructor(units: readonly Unit[]) {
    this.#units = units;
  }

  /** The place of the op's unit, if that is not the one that the pass is in. */
  placeOf(index: number): number | null {
    const units = this.#units;
    let place = this.place ?? 0;
    while (index >= units[place]!.end) place++;
    while (index < units[place]!.start) place--;
    return place === this.place ? null : place;
  }
}
