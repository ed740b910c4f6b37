// From a decoder's last hidden states to its loss. With a large vocabulary, this is where memory peaks.
import { autocastDown, cast } from '../../graph/casts';
import { crossEntropy } from '../../graph/dense';
import { like, outputActivation, scale } from '../../graph/elementwise';
import { bytesOf, elementsOf, sizeOf, type DType, type Tensor } from '../../graph/graph';
import { copy, slice } from '../../graph/layout';
import { headAdapters, projection } from '../../graph/projection';
import { hasTransformers } from '../../settings';
import type { Pass } from '../model';

export interface LanguageHead {
  name: string;
  vocabulary: number;
  /** The table of words, where the head is tied to it. */
  weight?: Tensor | undefined;
  bias?: boolean;
  /** The logits pass through a scaled tanh. */
  isCapped?: boolean;
}

/** TRL's. */
const CHUNK_TOKENS = 256;

/** `extras` are returned beside the logits, and live as long. */
export function nextTokenPass(x: Tensor, head: LanguageHead, extras: readonly Tensor[] = []): Pass {
  const { graph } = x;
  const labels = graph.input(x.shape.slice(0, -1), 'long');
  if (graph.settings.loss === 'chunked' || graph.settings.loss === 'fused') {
    const weights = graph.module(head.name, () => [
      head.weight ?? graph.parameter([head.vocabulary, sizeOf(x, -1)]),
      ...(head.bias ? [graph.parameter([head.vocabulary])] : []),
      ...headAdapters(graph, head.vocabulary, sizeOf(x, -1)),
    ]);
    const lossOf = graph.settings.loss === 'fused' ? fusedLoss : chunkedLoss;
    return { outputs: [...extras], loss: () => lossOf(x, weights, labels) };
  }

  const { name, vocabulary, weight, bias = false, isCapped } = head;
  const scores = projection(name, x, vocabulary, { bias, isHead: true, ...(weight && { weight }) });
  const capped = isCapped ? scale(outputActivation(scale(scores))) : scores;
  // Before 4.45 the model returned its logits in fp32, and before 4.49 it shifted them and not the labels.
  const logits = hasTransformers(graph.settings, 4, 45) ? capped : cast(capped, 'float');
  const loss = (): Tensor => {
    const wide = cast(logits, 'float');
    const shifted = hasTransformers(graph.settings, 4, 49) ? wide : shiftedByOne(wide);
    const result = crossEntropy(shifted, labels);
    graph.hold(wide, shifted);
    return result;
  };
  return { outputs: [logits, ...extras], loss };
}

/** The rows of a single sequence are contiguous as they are. */
function shiftedByOne(logits: Tensor): Tensor {
  const part = slice(logits, logits.shape.with(1, Math.max(1, sizeOf(logits, 1) - 1)));
  return sizeOf(logits, 0) > 1 ? copy(part) : part;
}

/** Liger's. It works out the gradients in the forward pass, on as many logits at a time as the input has elements. */
function fusedLoss(x: Tensor, weights: readonly Tensor[], labels: Tensor): Tensor {
  const { graph } = x;
  const [table, tokens] = [weights[0]!, elementsOf(labels.shape)];
  const vocabulary = sizeOf(table, 0);
  const rows = 2 ** Math.ceil(Math.log2(Math.ceil(tokens / Math.ceil(vocabulary / sizeOf(x, -1)))));
  const matrix = autocastDown(table);
  const inputs = [x, matrix, ...weights.slice(1)];
  return graph.run({
    inputs: [...inputs, labels],
    outputs: [graph.result([], 'float', inputs)],
    saves: inputs.filter(({ needsGradient }) => needsGradient).map(like),
    savesGradients: true,
    // The next chunk's logits are made while the last one's still live.
    scratchBytes: 2 * logitBytes(rows, table, matrix.dtype) + (table.needsGradient ? bytesOf(matrix) : 0),
    usesBlas: true,
  });
}

/** TRL's chunks are recomputed in fp32, each from its own copy of the head. torchtune's keep their narrow logits. */
function chunkedLoss(x: Tensor, weights: readonly Tensor[], labels: Tensor): Tensor {
  const { graph } = x;
  const [table, tokens, { lossChunks }] = [weights[0]!, elementsOf(labels.shape), graph.habits];
  const chunkBytes = logitBytes(lossChunks ? Math.ceil(tokens / lossChunks) : Math.min(tokens, CHUNK_TOKENS), table);
  const copyBytes = lossChunks || table.dtype === 'float' ? 0 : bytesOf({ shape: table.shape, dtype: 'float' });
  const inputs = [x, ...weights];
  return graph.run({
    inputs: [...inputs, labels],
    outputs: [graph.result([], 'float', inputs)],
    saves: [x, ...(lossChunks ? [graph.result([tokens, sizeOf(table, 0)], x.dtype)] : [])],
    // Logits and their logarithms; then the logarithms and the gradients of both.
    scratchBytes: copyBytes + 2 * chunkBytes,
    backwardScratchBytes: copyBytes + 3 * chunkBytes + (table.needsGradient ? copyBytes || bytesOf(table) : 0),
    usesBlas: true,
  });
}

function logitBytes(rows: number, table: Tensor, dtype: DType = 'float'): number {
  return bytesOf({ shape: [rows, sizeOf(table, 0)], dtype });
}
