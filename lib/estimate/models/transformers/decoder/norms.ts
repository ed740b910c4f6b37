import { layerNorm, rmsNorm } from '../../../graph/dense';
import { sizeOf, type Tensor } from '../../../graph/graph';
import { view } from '../../../graph/layout';
import type { Decoder } from './read';

/** The family's norm, over each run of `features` in the last dimension. */
export function normalize(name: string, x: Tensor, { family }: Decoder, features = sizeOf(x, -1)): Tensor {
  return x.graph.module(name, () => {
    if (family.norm !== 'layer') return rmsNorm(x, { features, narrowsLast: family.norm === 'wide-rms' });
    if (features === sizeOf(x, -1)) return layerNorm(x);
    return view(layerNorm(view(x, [...x.shape.with(-1, sizeOf(x, -1) / features), features])), x.shape);
  });
}
