// What the kernel of a traced op takes on a GPU, beside the tensors that were recorded.
import { bytesOf, sizeOf, type Layout, type LibraryCall } from '../../graph/graph';
import type { TracedOp } from './format';
import type { TracedTensors } from './tensors';

export function libraryCallOf(op: Omit<TracedOp, 'frees'>, tensors: Pick<TracedTensors, 'layoutOf'>): LibraryCall {
  const layoutsOf = (numbers: readonly number[]): Layout[] => numbers.map((number) => tensors.layoutOf(number));
  const { usesBlas, convolution } = op;
  if (convolution) {
    const [input, weight, output] = layoutsOf(convolution.tensors) as [Layout, Layout, Layout];
    return { convolution: { ...convolution, input, weight, output } };
  }
  const unseenBytes = UNSEEN.get(op.op)?.(layoutsOf(op.reads), layoutsOf(op.makes)) ?? 0;
  return { usesBlas, unseenBytes };
}

/** The same temporaries as the built-in softmax and fused attention have. */
const UNSEEN = new Map<string, (reads: Layout[], makes: Layout[]) => number>([
  ['_softmax_backward_data', ([, output]) => (output ? bytesOf(output) : 0)],
  ['_scaled_dot_product_flash_attention_backward', attentionScratchBytes],
  ['_scaled_dot_product_efficient_attention_backward', attentionScratchBytes],
]);

/** The queries' gradient is summed in fp32, and shared heads get theirs at full size first. */
function attentionScratchBytes([incoming]: Layout[], [queries, keys]: Layout[]): number {
  if (incoming?.dtype !== 'half') return 0;
  const isGrouped = queries && keys && sizeOf(keys, 1) < sizeOf(queries, 1);
  return (isGrouped ? 4 : 2) * bytesOf(incoming);
}
