// fastai's DynamicUnet on a ResNet, as `unet_learner` builds it.
import { add, outputActivation, relu } from '../../graph/elementwise';
import { sizeOf, type Tensor } from '../../graph/graph';
import { concat } from '../../graph/layout';
import { areaOf, batchNorm, channelsOf, conv2d, interpolate } from '../../graph/spatial';
import { classifier, family } from './family';
import { RESNET_SIZES, resnetFeatures, type ResNet } from './resnet';

const ENCODERS = Object.fromEntries(Object.entries(RESNET_SIZES).map(([name, size]) => [`fastai-unet-${name}`, size]));

export const FASTAI_UNETS = family(ENCODERS, (encoder) =>
  classifier((images, classes) => dynamicUnet(images, classes, encoder), {
    usualTrainer: 'fastai',
    defaults: { classes: 2 },
    notes: ['The encoder is unfrozen, as in the second phase of fine_tune().'],
  }),
);

function dynamicUnet(images: Tensor, classes: number, encoder: ResNet): Tensor {
  const { graph } = images;
  const skips = resnetFeatures(images, encoder);
  const deepest = skips.pop()!;
  const width = channelsOf(deepest);
  let x = convRelu(convRelu(outputActivation(batchNorm(deepest)), 2 * width), width);
  for (const skip of skips.toReversed()) x = graph.block('', () => unetBlock(x, skip, skip === skips[0]));
  return graph.block('', () => {
    const merged = concat([resizeTo(pixelShuffle(x, channelsOf(x)), images), images]);
    const branch = conv2d(convRelu(merged, channelsOf(merged)), channelsOf(merged), { kernel: 3, bias: true });
    return conv2d(relu(add(branch, merged)), classes, { kernel: 1, bias: true });
  });
}

function unetBlock(x: Tensor, skip: Tensor, isLast: boolean): Tensor {
  const merged = outputActivation(concat([resizeTo(pixelShuffle(x, channelsOf(x) / 2), skip), batchNorm(skip)]));
  const width = channelsOf(merged) / (isLast ? 2 : 1);
  return convRelu(convRelu(merged, width), width);
}

function pixelShuffle(x: Tensor, channels: number): Tensor {
  const { graph } = x;
  const [height, width] = areaOf(x);
  const packed = convRelu(x, 4 * channels, 1);
  const output = graph.result([sizeOf(x, 0), channels, 2 * height, 2 * width], packed.dtype, [packed]);
  return graph.run({ inputs: [packed], outputs: [output] });
}

function resizeTo(x: Tensor, target: Tensor): Tensor {
  return String(areaOf(x)) === String(areaOf(target)) ? x : interpolate(x, areaOf(target));
}

/** fastai's ReLU is not in place. */
function convRelu(x: Tensor, channels: number, kernel = 3): Tensor {
  return outputActivation(conv2d(x, channels, { kernel, bias: true }));
}
