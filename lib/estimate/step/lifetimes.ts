import type { Graph, Storage, Tensor } from '../graph/graph';

/** Those of op `i` are from `starts[i]` up to `starts[i + 1]`. A list for each op would keep the collector busy. */
export interface StoragesByOp {
  storages: Storage[];
  starts: Int32Array;
}

/** When each storage of a graph comes and goes in a forward pass. It is worked out once for all steps. */
export interface Lifetimes {
  born: StoragesByOp;
  /** Those that outlive the pass come after the last op's. */
  dying: StoragesByOp;
  /** By storage: the op that makes it, and the last that needs it. */
  birth: Int32Array;
  death: Int32Array;
}

/** `results` outlive the pass. */
export function lifetimesOf({ ops, storages, holds, autocast }: Graph, results: readonly Tensor[]): Lifetimes {
  const birth = new Int32Array(storages.length).fill(-1);
  const death = new Int32Array(storages.length);
  const born: StoragesByOp = { storages: [], starts: new Int32Array(ops.length + 1) };
  const make = (tensors: readonly Tensor[], index: number): void => {
    for (const { storage } of tensors) {
      death[storage.id] = index;
      if (birth[storage.id]! >= 0 || storage.role === 'resident' || storage.role === 'input') continue;
      birth[storage.id] = index;
      born.storages.push(storage);
    }
  };
  ops.forEach(({ inputs, outputs, saves }, index) => {
    for (const { storage } of inputs) death[storage.id] = index;
    make(outputs, index);
    if (saves) make(saves, index);
    born.starts[index + 1] = born.storages.length;
    // Autocast caches its copies of trainable weights until the pass ends.
    const first = born.storages.at(born.starts[index]!);
    if (first?.role === 'weight-copy' && autocast && inputs[0]!.needsGradient) holds.set(first, ops.length);
  });
  for (const [{ id }, opCount] of holds) death[id] = Math.max(death[id]!, opCount - 1);
  for (const { storage } of results) death[storage.id] = ops.length;

  const made = storages.filter(({ id }) => birth[id]! >= 0);
  return { born, dying: groupedBy(death, made, ops.length + 1), birth, death };
}

/** A counting sort, which keeps the order within an op. */
function groupedBy(opOf: Int32Array, storages: Storage[], opCount: number): StoragesByOp {
  const starts = new Int32Array(opCount + 1);
  for (const { id } of storages) starts[opOf[id]! + 1]!++;
  for (let op = 0; op < opCount; op++) starts[op + 1]! += starts[op]!;
  const [next, grouped] = [starts.slice(), storages.slice()];
  for (const storage of storages) grouped[next[opOf[storage.id]!]!++] = storage;
  return { storages: grouped, starts };
}
