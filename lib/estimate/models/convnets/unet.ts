// The classic U-Net, and mmsegmentation's, which has the same encoder.
import { crossEntropy } from '../../graph/dense';
import { add, relu } from '../../graph/elementwise';
import { sizeOf, type Tensor } from '../../graph/graph';
import { concat, copy } from '../../graph/layout';
import { areaOf, channelsOf, conv2d, convTranspose2d, interpolate, maxPool } from '../../graph/spatial';
import { imageBatch, type Catalog, type Model } from '../model';
import { classifier } from './family';
import { channelDropout, convNorm } from './layers';

const WIDTHS = [64, 128, 256, 512, 1024];

const CLASSIC: Model = {
  name: 'unet',
  ...classifier(
    (images, classes) => conv2d(decode(encode(images), transposeUp).at(-1)!, classes, { kernel: 1, bias: true }),
    {
      defaults: { imageSize: 512, classes: 2 },
      notes: ['unet is the classic one: widths 64 to 1024, padded, with batch norm and transposed convolutions.'],
    },
  ),
};

const MMSEG: Model = {
  name: 'unet-s5-d16-fcn',
  usualTrainer: 'mmengine',
  defaults: { imageSize: [512, 1024], classes: 19 },
  imageStride: 16,
  hasCheckpoints: true,
  forward(graph) {
    const images = imageBatch(graph);
    const labels = graph.input([sizeOf(images, 0), ...areaOf(images)], 'long');
    const [coarse, fine] = decode(encode(images), interpolateUp).slice(-2) as [Tensor, Tensor];
    const lossOf = (features: Tensor) => crossEntropy(interpolate(fcnHead(features), areaOf(images)), labels);
    // The heads return only their losses.
    return { outputs: [], loss: () => add(lossOf(fine), lossOf(coarse)) };
  },
};

export const UNETS: Catalog = { [CLASSIC.name]: () => CLASSIC, [MMSEG.name]: () => MMSEG };

/** The output of each level, the deepest last. */
function encode(images: Tensor): Tensor[] {
  let x = images;
  return WIDTHS.map((width, level) => {
    if (level > 0) x = maxPool(x, { kernel: 2, stride: 2, padding: 0 });
    return (x = doubleConvolution(x, width));
  });
}

/** The output of each level, the finest last. */
function decode(levels: readonly Tensor[], upsample: (x: Tensor, skip: Tensor) => Tensor): Tensor[] {
  let x = levels.at(-1)!;
  const skips = levels.slice(0, -1).reverse();
  return skips.map((skip) => (x = doubleConvolution(concat([skip, upsample(x, skip)]), channelsOf(skip))));
}

function doubleConvolution(x: Tensor, width: number): Tensor {
  return x.graph.block('', () => relu(convNorm(relu(convNorm(x, width, { kernel: 3 })), width, { kernel: 3 })));
}

/** Pads where pooling dropped an odd row or column. */
function transposeUp(x: Tensor, skip: Tensor): Tensor {
  const y = convTranspose2d(x, channelsOf(skip), 2);
  return String(y.shape) === String(skip.shape) ? y : copy(y, skip.shape);
}

function interpolateUp(x: Tensor, skip: Tensor): Tensor {
  return x.graph.block('', () => relu(convNorm(interpolate(x, areaOf(skip)), channelsOf(skip), { kernel: 1 })));
}

function fcnHead(x: Tensor): Tensor {
  const features = channelDropout(relu(convNorm(x, 64, { kernel: 3 })));
  return conv2d(features, x.graph.settings.classes!, { kernel: 1, bias: true });
}
