import type { Attention } from '../../../../contract/job';
import { cast } from '../../../graph/casts';
import { add, multiply } from '../../../graph/elementwise';
import { sizeOf, type Tensor } from '../../../graph/graph';
import { copy, split } from '../../../graph/layout';
import { projection } from '../../../graph/projection';
import type { Settings } from '../../../settings';
import { attend, causalMask, constant, isOldLibrary, type KeyValueCache } from '../library';
import { normalize } from './norms';
import type { Decoder } from './read';

type Rotation = readonly [cosines: Tensor, sines: Tensor];
type Triple = [query: Tensor, key: Tensor, value: Tensor];

/** What a layer is handed beside its input. */
export interface Surroundings {
  cache: KeyValueCache;
  rotation: Rotation | undefined;
  mask: readonly Tensor[];
}

export function kernelOf({ attention }: Settings, { family }: Decoder): Attention | null {
  return attention === 'sdpa' && family.attention.hasSinks ? 'eager' : attention;
}

export function rotationOf(words: Tensor, { family, headSize }: Decoder): Rotation | undefined {
  const { rotary } = family.attention;
  const dtype = rotary === 'narrowed' ? 'float' : words.dtype;
  const angles = (): Tensor => constant(words.graph, [1, sizeOf(words, 1), headSize], dtype);
  return rotary && [angles(), angles()];
}

/** For each layer. Those with the same window share one. */
export function masksOf(words: Tensor, model: Decoder): Tensor[][] {
  const kernel = kernelOf(words.graph.settings, model);
  const masks = new Map([...new Set(model.windows)].map((window) => [window, causalMask(words, window, kernel)]));
  return model.windows.map((window) => masks.get(window)!);
}

export function selfAttention(x: Tensor, model: Decoder, { cache, rotation, mask }: Surroundings): Tensor {
  const { graph } = x;
  const { module, output, rotary, hasSinks } = model.family.attention;
  const kernel = kernelOf(graph.settings, model);
  const rotate = (y: Tensor): Tensor => {
    if (!rotation) return y;
    const turned = add(multiply(y, rotation[0]), multiply(copy(y), rotation[1]));
    return rotary === 'narrowed' ? cast(turned, y.dtype) : turned;
  };
  return graph.module(module, () => {
    const [query, key, value] = project(x, model);
    let parts = { query: rotate(query), ...cache.update(rotate(key), value) };
    // Older libraries made sdpa's inputs contiguous, which parts of one tensor are not.
    if (!rotation && kernel === 'sdpa' && isOldLibrary(graph)) {
      parts = { query: copy(query), key: copy(key), value: copy(value) };
    }
    const call = {
      ...parts,
      heads: model.heads,
      dropout: model.dropouts.attention,
      biases: mask,
      areQueriesByHead: rotary === 'joined',
      isCapped: model.capsScores,
      sinks: hasSinks ? graph.parameter([model.heads]) : undefined,
    };
    const context = attend(call, model.hasFloatSoftmax ? 'float' : 'narrowed', kernel);
    return projection(output, context, model.width, { bias: model.biases.output });
  });
}

function project(x: Tensor, model: Decoder): Triple {
  const { heads, keyValueHeads, headSize, headNorms } = model;
  const { qkv } = model.family.attention;
  const options = { bias: model.biases.qkv };
  const sizes = [heads * headSize, keyValueHeads * headSize, keyValueHeads * headSize];
  if (qkv.length === 1) {
    return split(projection(qkv[0], x, (heads + 2 * keyValueHeads) * headSize, options), sizes, -1) as Triple;
  }
  return qkv.map((name, i) => {
    const projected = projection(name, x, sizes[i]!, options);
    const norm = headNorms?.names[i];
    return norm ? normalize(norm, projected, model, headNorms.over === 'head' ? headSize : sizes[i]) : projected;
  }) as Triple;
}
