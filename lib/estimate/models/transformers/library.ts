// What the transformers library does alike for every family: attention, masks and the key-value cache.
import {
  eagerAttention,
  fusedAttention,
  isGrouped,
  LARGEST_FLASH_HEAD,
  scaledDotProductAttention,
  type AttentionCall,
  type SoftmaxStyle,
} from '../../graph/attention';
import { cast } from '../../graph/casts';
import { sizeOf, type DType, type Graph, type Shape, type Tensor } from '../../graph/graph';
import { copy, view } from '../../graph/layout';
import { hasTransformers } from '../../settings';

/** Up to 4.53, the cache took no copies, and grouped keys were repeated for sdpa. */
export function isOldLibrary({ settings }: Graph): boolean {
  return !hasTransformers(settings, 4, 54);
}

export function attend(call: AttentionCall, style: SoftmaxStyle, kind = call.query.graph.settings.attention): Tensor {
  if (kind === 'eager') return eagerAttention(call, style);
  if (kind === 'flash') return fusedAttention(call);
  const { query, key, value, biases = [] } = call;
  const headSize = sizeOf(query, -1) / call.heads;
  const repeats = isGrouped(call) && (biases.length > 0 || headSize > LARGEST_FLASH_HEAD || isOldLibrary(query.graph));
  if (!repeats) return scaledDotProductAttention(call);
  const shape = key.shape.with(-1, sizeOf(query, -1));
  // A single head is repeated by a stride of 0.
  const repeat = sizeOf(key, -1) === headSize ? view : copy;
  return scaledDotProductAttention({ ...call, key: repeat(key, shape), value: repeat(value, shape) });
}

/** A tensor made from no other, which needs no gradient. */
export function constant(graph: Graph, shape: Shape, dtype: DType): Tensor {
  return graph.run({ inputs: [], outputs: [graph.result(shape, dtype)] });
}

/** The mask that a decoder's layers share, if any. Fused kernels need none, but sdpa knows no sliding window. */
export function causalMask(x: Tensor, window = Infinity, kind = x.graph.settings.attention): Tensor[] {
  const [batch, tokens] = x.shape as [number, number];
  if (kind === 'eager') return [constant(x.graph, [batch, 1, tokens, tokens], x.dtype)];
  return kind === 'sdpa' && tokens >= window ? [constant(x.graph, [batch, 1, tokens, tokens], 'byte')] : [];
}

/** A decoder fills its cache in training too, and returns it with the logits. */
export class KeyValueCache {
  readonly tensors: Tensor[] = [];
  readonly #isOn: boolean;
  readonly #copies: boolean;

  constructor(graph: Graph, useCache: boolean) {
    const { settings, habits, isTraining } = graph;
    const isTurnedOff =
      (settings.checkpointing && isTraining) || (habits.turnsCacheOff && hasTransformers(settings, 5, 0));
    this.#isOn = useCache && !isTurnedOff;
    this.#copies = !isOldLibrary(graph);
  }

  /** Returns what attention then reads. */
  update(key: Tensor, value: Tensor): Pick<AttentionCall, 'key' | 'value' | 'isLaidOutByHead'> {
    if (!this.#isOn) return { key, value };
    // Values are stored in the type of the keys, which rotary embeddings widen under autocast.
    const store = (x: Tensor): Tensor => (x.dtype === key.dtype ? copy(x) : cast(x, key.dtype));
    const entry = this.#copies ? { key: store(key), value: store(value), isLaidOutByHead: true } : { key, value };
    this.tensors.push(entry.key, entry.value);
    return entry;
  }
}
