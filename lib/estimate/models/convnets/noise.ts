// Dropout of whole branches and channels.
import { multiply } from '../../graph/elementwise';
import { sizeOf, type Shape, type Tensor } from '../../graph/graph';

/** Drops a residual branch for some of the images. */
export function stochasticDepth(x: Tensor): Tensor {
  return multiplyByNoise(x, [sizeOf(x, 0), 1, 1, 1]);
}

export function channelDropout(x: Tensor): Tensor {
  return multiplyByNoise(x, [...x.shape.slice(0, 2), 1, 1]);
}

function multiplyByNoise(x: Tensor, shape: Shape): Tensor {
  const { graph } = x;
  if (!graph.isTraining) return x;
  return multiply(x, graph.run({ inputs: [], outputs: [graph.result(shape, x.dtype)] }));
}
