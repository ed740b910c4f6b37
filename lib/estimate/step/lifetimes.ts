import type { Graph, Storage, Tensor } from '../graph/graph';

/** When each storage of a graph comes and goes in a forward pass. It is worked out once for all steps. */
export interface Lifetimes {
  /** By op. */
  born: Storage[][];
  dying: (Storage[] | undefined)[];
  /** By storage: the op that makes it, and the last that needs it. */
  birth: Int32Array;
  death: Int32Array;
}

/** `results` outlive the pass. */
export function lifetimesOf({ ops, storages, holds, autocast }: Graph, results: readonly Tensor[]): Lifetimes {
  const birth = new Int32Array(storages.length).fill(-1);
  const death = new Int32Array(storages.length);
  const make = (tensors: readonly Tensor[], index: number, made: Storage[]): void => {
    for (const { storage } of tensors) {
      death[storage.id] = index;
      if (birth[storage.id]! >= 0 || storage.role === 'resident' || storage.role === 'input') continue;
      birth[storage.id] = index;
      made.push(storage);
    }
  };
  const born = ops.map(({ inputs, outputs, saves }, index) => {
    const made: Storage[] = [];
    for (const { storage } of inputs) death[storage.id] = index;
    make(outputs, index, made);
    if (saves) make(saves, index, made);
    // Autocast caches its copies of trainable weights until the pass ends.
    if (made[0]?.role === 'weight-copy' && autocast && inputs[0]!.needsGradient) holds.set(made[0], ops.length);
    return made;
  });
  for (const [{ id }, opCount] of holds) death[id] = Math.max(death[id]!, opCount - 1);
  for (const { storage } of results) death[storage.id] = ops.length;

  const dying = new Array<Storage[] | undefined>(ops.length + 1);
  for (const storage of storages) if (birth[storage.id]! >= 0) (dying[death[storage.id]!] ??= []).push(storage);
  return { born, dying, birth, death };
}
