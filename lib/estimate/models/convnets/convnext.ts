import { layerNorm } from '../../graph/dense';
import { add, multiply, smoothActivation } from '../../graph/elementwise';
import { sizeOf, type Tensor } from '../../graph/graph';
import { view } from '../../graph/layout';
import { classifier, projection } from '../../graph/projection';
import { areaOf, channelsOf } from '../../graph/spatial';
import { child, conv, globalPool } from '../image-layers';
import { family, imageScorer } from './family';
import { stochasticDepth } from './noise';

const SIZES = {
  convnext_tiny: { width: 96, depths: [3, 3, 9, 3] },
  convnext_small: { width: 96, depths: [3, 3, 27, 3] },
  convnext_base: { width: 128, depths: [3, 3, 27, 3] },
  convnext_large: { width: 192, depths: [3, 3, 27, 3] },
};

const NOTE = "The model is torchvision's. timm's needs about 2% more under mixed precision.";

export const CONVNEXTS = family(SIZES, ({ width, depths }) => {
  const network = (images: Tensor, classes: number): Tensor =>
    classifier('classifier.2', child('classifier.0', globalPool(features(images, width, depths)), layerNorm), classes);
  return imageScorer(network, { notes: [NOTE], lora: { targets: ['block.3', 'block.5'] } });
});

function features(images: Tensor, width: number, depths: readonly number[]): Tensor {
  const patches = conv('features.0.0', images, width, { kernel: 4, stride: 4, padding: 0, bias: true });
  let x = normalizeChannels('features.0.1', patches);
  depths.forEach((depth, stage) => {
    if (stage > 0) x = child(`features.${2 * stage}`, x, downsample);
    const input = x;
    for (let index = 0; index < depth; index++) x = x.graph.block(`features.${2 * stage + 1}.${index}`, () => block(x));
    x.graph.hold(input);
  });
  return x;
}

// The stem's norm leaves the channels last in memory, and each later layer keeps them there: no permutation copies.
function block(x: Tensor): Tensor {
  const width = channelsOf(x);
  const mixed = conv('block.0', x, width, { kernel: 7, groups: width, bias: true, isChannelsLast: true });
  const wide = projection('block.3', child('block.2', byPixel(mixed), layerNorm), 4 * width);
  const y = projection('block.5', smoothActivation(wide), width);
  const scaled = multiply(x.graph.parameter([width, 1, 1]), view(y, x.shape));
  return add(stochasticDepth(scaled), x, { inPlace: true });
}

function downsample(x: Tensor): Tensor {
  const options = { kernel: 2, stride: 2, padding: 0, bias: true, isChannelsLast: true };
  return conv('1', normalizeChannels('0', x), 2 * channelsOf(x), options);
}

function normalizeChannels(name: string, x: Tensor): Tensor {
  return view(child(name, byPixel(x), layerNorm), x.shape);
}

function byPixel(x: Tensor): Tensor {
  return view(x, [sizeOf(x, 0), ...areaOf(x), channelsOf(x)]);
}
