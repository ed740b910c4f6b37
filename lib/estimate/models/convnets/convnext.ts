import { layerNorm, linear } from '../../graph/dense';
import { add, multiply, smoothActivation } from '../../graph/elementwise';
import { sizeOf, type Tensor } from '../../graph/graph';
import { view } from '../../graph/layout';
import { areaOf, channelsOf, conv2d } from '../../graph/spatial';
import { classifier, family } from './family';
import { globalPool, stochasticDepth } from './layers';

const SIZES = {
  convnext_tiny: { width: 96, depths: [3, 3, 9, 3] },
  convnext_small: { width: 96, depths: [3, 3, 27, 3] },
  convnext_base: { width: 128, depths: [3, 3, 27, 3] },
  convnext_large: { width: 192, depths: [3, 3, 27, 3] },
};

const NOTE = "The model is torchvision's. timm's needs about 2% more under mixed precision.";

export const CONVNEXTS = family(SIZES, ({ width, depths }) =>
  classifier((images, classes) => linear(layerNorm(globalPool(features(images, width, depths))), classes), {
    notes: [NOTE],
  }),
);

function features(images: Tensor, width: number, depths: readonly number[]): Tensor {
  let x = normalizeChannels(conv2d(images, width, { kernel: 4, stride: 4, padding: 0, bias: true }));
  depths.forEach((depth, stage) => {
    if (stage > 0) x = downsample(x);
    for (let index = 0; index < depth; index++) x = x.graph.block('', () => block(x));
  });
  return x;
}

// The stem's norm leaves the channels last in memory, and each later layer keeps them there: no permutation copies.
function block(x: Tensor): Tensor {
  const width = channelsOf(x);
  const mixed = conv2d(x, width, { kernel: 7, groups: width, bias: true, isChannelsLast: true });
  const y = linear(smoothActivation(linear(layerNorm(byPixel(mixed)), 4 * width)), width);
  const scaled = multiply(x.graph.parameter([width, 1, 1]), view(y, x.shape));
  return add(stochasticDepth(scaled), x, { inPlace: true });
}

function downsample(x: Tensor): Tensor {
  const options = { kernel: 2, stride: 2, padding: 0, bias: true, isChannelsLast: true };
  return conv2d(normalizeChannels(x), 2 * channelsOf(x), options);
}

function normalizeChannels(x: Tensor): Tensor {
  return view(layerNorm(byPixel(x)), x.shape);
}

function byPixel(x: Tensor): Tensor {
  return view(x, [sizeOf(x, 0), ...areaOf(x), channelsOf(x)]);
}
