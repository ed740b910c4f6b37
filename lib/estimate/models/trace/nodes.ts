// A recorded autograd node, less what a job has no need of. Traces are made with everything trained.
import type { Op } from '../../graph/graph';
import type { TensorNumber, TracedNode } from './format';
import { libraryCallOf } from './kernels';
import type { TracedTensors } from './tensors';

/** Null where nothing that it gives to needs a gradient. */
export function nodeOp(node: TracedNode, tensors: TracedTensors): Op | null {
  const gives = node.gives.filter(({ to }) => tensors.isNeeded(to));
  if (gives.length === 0 && node.gives.length > 0) return null;
  tensors.need(node.takes);
  const needless = needlessIn(node, gives);
  const needed = (numbers: readonly TensorNumber[]) => tensors.all(numbers.filter((number) => !needless.has(number)));
  const backward = {
    takes: tensors.all(node.takes),
    kernels: node.ops.map((op) => {
      const makes = needed(op.makes);
      const isIdle = makes.length === 0 && op.makes.length > 0;
      return { makes, frees: tensors.all(op.frees), ...(!isIdle && libraryCallOf(op, tensors)) };
    }),
    gives: gives.map(({ to, from, isView = false }) => ({
      to: tensors.at(to),
      from: from === undefined ? from : tensors.at(from),
      isView,
    })),
  };
  return { inputs: [], outputs: [], saves: needed(node.saves), backward };
}

/** The saves and temporaries that serve only the gradients that are not given. */
function needlessIn({ ops, gives: recorded }: TracedNode, gives: TracedNode['gives']): Set<TensorNumber | undefined> {
  if (gives.length === recorded.length) return new Set();
  const used = new Set(gives.map(({ from }) => from));
  const needless = new Set(recorded.map(({ from }) => from));
  for (const { reads, makes } of ops.toReversed()) {
    const isIdle = makes.length > 0 && makes.every((number) => needless.has(number) && !used.has(number));
    for (const number of reads) (isIdle ? needless : used).add(number);
  }
  for (const number of used) needless.delete(number);
  return needless;
}
