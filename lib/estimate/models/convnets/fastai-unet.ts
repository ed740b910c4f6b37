// fastai's DynamicUnet on a ResNet, as `unet_learner` builds it.
import { add, outputActivation, relu } from '../../graph/elementwise';
import { sizeOf, type Tensor } from '../../graph/graph';
import { concat } from '../../graph/layout';
import { areaOf, channelsOf, interpolate } from '../../graph/spatial';
import { conv, norm, pointwise } from '../image-layers';
import { family, imageScorer } from './family';
import { RESNET_SIZES, resnetFeatures, type ResNet, type ResNetNames } from './resnet';

const ENCODERS = Object.fromEntries(Object.entries(RESNET_SIZES).map(([name, size]) => [`fastai-unet-${name}`, size]));
const ENCODER_NAMES: ResNetNames = { stem: ['0', '1'], stages: ['4', '5', '6', '7'] };

export const FASTAI_UNETS = family(ENCODERS, (encoder) =>
  imageScorer((images, classes) => images.graph.module('layers', () => dynamicUnet(images, classes, encoder)), {
    usualTrainer: 'fastai',
    defaults: { classes: 2 },
    notes: ['The encoder, layers.0, is trained unless it is given as frozen, as in the second phase of fine_tune().'],
  }),
);

function dynamicUnet(images: Tensor, classes: number, encoder: ResNet): Tensor {
  const { graph } = images;
  const skips = graph.module('0', () => resnetFeatures(images, encoder, ENCODER_NAMES));
  const deepest = skips.pop()!;
  const width = channelsOf(deepest);
  let x = convRelu('3.1', convRelu('3.0', outputActivation(norm('1', deepest)), 2 * width), width);
  for (const [index, skip] of skips.toReversed().entries()) {
    x = graph.block(`${4 + index}`, () => unetBlock(x, skip, skip === skips[0]));
  }
  return graph.block('', () => {
    const merged = concat([resizeTo(pixelShuffle('8', x, channelsOf(x)), images), images]);
    const hidden = convRelu('11.convpath.0', merged, channelsOf(merged));
    const branch = conv('11.convpath.1.0', hidden, channelsOf(merged), { kernel: 3, bias: true });
    return pointwise('12.0', relu(add(branch, merged)), classes);
  });
}

function unetBlock(x: Tensor, skip: Tensor, isLast: boolean): Tensor {
  const enlarged = resizeTo(pixelShuffle('shuf', x, channelsOf(x) / 2), skip);
  const merged = outputActivation(concat([enlarged, norm('bn', skip)]));
  const width = channelsOf(merged) / (isLast ? 2 : 1);
  return convRelu('conv2', convRelu('conv1', merged, width), width);
}

function pixelShuffle(name: string, x: Tensor, channels: number): Tensor {
  const { graph } = x;
  const [height, width] = areaOf(x);
  const packed = convRelu(`${name}.0`, x, 4 * channels, 1);
  const output = graph.result([sizeOf(x, 0), channels, 2 * height, 2 * width], packed.dtype, [packed]);
  return graph.run({ inputs: [packed], outputs: [output] });
}

function resizeTo(x: Tensor, target: Tensor): Tensor {
  return String(areaOf(x)) === String(areaOf(target)) ? x : interpolate(x, areaOf(target));
}

/** fastai's ReLU is not in place. */
function convRelu(name: string, x: Tensor, channels: number, kernel = 3): Tensor {
  return outputActivation(conv(`${name}.0`, x, channels, { kernel, bias: true }));
}
