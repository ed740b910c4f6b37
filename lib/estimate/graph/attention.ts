// Attention as each CUDA kernel runs it. Queries, keys, values and results are batch x tokens x features.
import { autocastDown, cast } from './casts';
import { floatSoftmax, matmul, softmax, softmaxAs } from './dense';
import { add, dropout, like, outputActivation, reduce, scale } from './elementwise';
import { bytesOf, elementsOf, sizeOf, type Tensor } from './graph';
import { concat, copy, slice, view } from './layout';

export interface AttentionCall {
  query: Tensor;
  /** With grouped queries, keys and values have fewer features than queries. */
  key: Tensor;
  value: Tensor;
  heads: number;
  dropout: number;
  /** Added to the scores: masks and position biases. */
  biases?: readonly Tensor[];
  /** Keys and values already lie head by head in memory, so a product need not copy them. */
  isLaidOutByHead?: boolean;
  /** So do the queries. FlashAttention's result then does too, and has to be copied. */
  areQueriesByHead?: boolean;
  /** The scores pass through a scaled tanh. sdpa leaves that out. */
  isCapped?: boolean;
  /** One more score for each head, which takes a share of the softmax. */
  sinks?: Tensor | undefined;
}

export const LARGEST_FLASH_HEAD = 256;

/** `plain` leaves the type to autocast. `narrowed` then returns to the values' type. `float` is fp32 in any case. */
export type SoftmaxStyle = 'plain' | 'narrowed' | 'float';

/** Written out in PyTorch ops, which keep every head's tokens x tokens weights. */
export function eagerAttention(call: AttentionCall, style: SoftmaxStyle = 'plain'): Tensor {
  const { query, value, heads, biases = [] } = call;
  const [batch, queries, features] = query.shape as [number, number, number];
  const [keys, headSize] = [sizeOf(value, 1), features / heads];
  const byHead = (x: Tensor, rows: number, columns: number): Tensor => {
    const shape = [batch, heads, rows, columns];
    if (sizeOf(x, -1) < features) return (batch === 1 && sizeOf(x, -1) === headSize ? view : copy)(x, shape);
    const foldsFreely = batch === 1 || (x === query ? call.areQueriesByHead : call.isLaidOutByHead);
    return (foldsFreely ? view : copy)(autocastDown(x), shape);
  };

  const products = matmul(byHead(query, queries, headSize), byHead(call.key, headSize, keys));
  const scaled = scale(products);
  const capped = call.isCapped ? scale(outputActivation(scale(scaled))) : scaled;
  const scores = biases.reduce((sum, bias) => add(sum, bias), capped);
  const weights = call.sinks ? weighBeside(call.sinks, scores) : weigh(scores, call, style);
  query.graph.hold(scores);
  const mixed = copy(matmul(dropout(weights, call.dropout), byHead(value, keys, headSize)), query.shape);
  query.graph.hold(query, call.key, value);
  return mixed;
}

function weigh(scores: Tensor, { query, value }: AttentionCall, style: SoftmaxStyle): Tensor {
  if (style === 'float') return cast(floatSoftmax(scores), query.dtype);
  return style === 'narrowed' ? cast(softmax(scores), value.dtype) : softmax(scores);
}

/** Each row's largest score is taken off by hand, and the softmax keeps the scores' type even under autocast. */
function weighBeside(sinks: Tensor, scores: Tensor): Tensor {
  const column = scores.shape.with(-1, 1);
  const joined = concat([scores, view(sinks, column)], -1);
  const lowered = add(joined, reduce(joined, column));
  const shares = softmaxAs(lowered, lowered.dtype);
  scores.graph.hold(lowered);
  return slice(shares, scores.shape);
}

/** FlashAttention and the memory-efficient kernel: they keep inputs, output and one number a row, even with dropout. */
export function fusedAttention(call: AttentionCall): Tensor {
  const { query, key, value, heads, biases = [], sinks } = call;
  const { graph } = query;
  const inputs = [query, key, value, ...biases, ...(sinks ? [sinks] : [])].map(autocastDown);
  const output = graph.result(query.shape, inputs[0]!.dtype, inputs);
  const rows = [sizeOf(query, 0), heads, sizeOf(query, 1)];
  const logSumExp = output.needsGradient ? [graph.result(rows, 'float')] : [];

  // The backward kernel sums the queries' gradient in fp32. Shared heads and biases get theirs at full size first.
  let backwardScratchBytes = output.dtype === 'half' ? 2 * bytesOf(output) : 0;
  if (isGrouped({ query, key })) backwardScratchBytes += 2 * bytesOf(output);
  if (biases.some((bias) => bias.needsGradient)) {
    backwardScratchBytes += bytesOf({ shape: [elementsOf(rows), sizeOf(key, 1)], dtype: output.dtype });
  }
  graph.run({ inputs, outputs: [output], saves: [...inputs, output, ...logSumExp], backwardScratchBytes });
  const isFlash = output.dtype === 'half' && biases.length === 0 && sizeOf(query, -1) <= heads * LARGEST_FLASH_HEAD;
  return isFlash && call.areQueriesByHead ? copy(output) : output;
}

/** `scaled_dot_product_attention`, which takes a fused kernel if one accepts the call. */
export function scaledDotProductAttention(call: AttentionCall): Tensor {
  const { query, biases = [] } = call;
  const isHalf = query.graph.autocast || query.dtype === 'half';
  // Of the fused kernels only FlashAttention takes grouped queries, and it takes neither fp32 nor a mask.
  if (isGrouped(call) && (!isHalf || biases.length > 0)) return eagerAttention(call);
  query.graph.needsFlashKernel ||= isGrouped(call);
  return fusedAttention({ ...call, biases: biases.map((bias) => denseBias(bias, isHalf)) });
}

export function isGrouped({ query, key }: Pick<AttentionCall, 'query' | 'key'>): boolean {
  return sizeOf(key, -1) < sizeOf(query, -1);
}

/** Every call turns a boolean mask into numbers, and copies a learned bias into aligned rows. */
function denseBias(bias: Tensor, isHalf: boolean): Tensor {
  if (bias.dtype === 'byte') return cast(bias, isHalf ? 'half' : 'float');
  return bias.needsGradient ? bias.graph.run({ inputs: [bias], outputs: [like(bias)] }) : bias;
}
