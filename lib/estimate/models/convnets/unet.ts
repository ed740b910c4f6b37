// The classic U-Net, and mmsegmentation's, which has the same encoder.
import { crossEntropy } from '../../graph/dense';
import { add, relu } from '../../graph/elementwise';
import { sizeOf, type Tensor } from '../../graph/graph';
import { concat, copy } from '../../graph/layout';
import { areaOf, channelsOf, convTranspose2d, interpolate, maxPool } from '../../graph/spatial';
import { child, convNorm, pointwise, type PairNames } from '../image-layers';
import { imageBatch, type Catalog, type Model } from '../model';
import { imageScorer } from './family';
import { channelDropout } from './noise';

/** How one of the two names its modules and enlarges a level. Level 0 is the finest. */
interface Variant {
  encoder(level: number): string;
  decoder(level: number): string;
  convolutions: readonly PairNames[];
  upsample(x: Tensor, skip: Tensor, level: number): Tensor;
}

const WIDTHS = [64, 128, 256, 512, 1024];
const COARSEST_DECODER = WIDTHS.length - 2;

const PLAIN: Variant = {
  encoder: (level) => (level === 0 ? 'stem' : `downs.${level - 1}.1`),
  decoder: (level) => `merges.${COARSEST_DECODER - level}`,
  convolutions: [
    ['0', '1'],
    ['3', '4'],
  ],
  upsample: transposeUp,
};

const MMSEG_BACKBONE: Variant = {
  encoder: (level) => `backbone.encoder.${level}.${level === 0 ? 0 : 1}`,
  decoder: (level) => `backbone.decoder.${level}.conv_block`,
  convolutions: ['convs.0', 'convs.1'].map(convModule),
  upsample: interpolateUp,
};

const CLASSIC: Model = {
  name: 'unet',
  ...imageScorer((images, classes) => pointwise('head', decode(encode(images, PLAIN), PLAIN).at(-1)!, classes), {
    defaults: { imageSize: 512, classes: 2 },
    notes: ['unet is the classic one: widths 64 to 1024, padded, with batch norm and transposed convolutions.'],
  }),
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
    const [coarse, fine] = decode(encode(images, MMSEG_BACKBONE), MMSEG_BACKBONE).slice(-2) as [Tensor, Tensor];
    const lossOf = (name: string, x: Tensor) =>
      crossEntropy(interpolate(child(name, x, fcnHead), areaOf(images)), labels);
    // The heads return only their losses.
    return { outputs: [], loss: () => add(lossOf('decode_head', fine), lossOf('auxiliary_head', coarse)) };
  },
};

export const UNETS: Catalog = { [CLASSIC.name]: () => CLASSIC, [MMSEG.name]: () => MMSEG };

/** The output of each level, the deepest last. */
function encode(images: Tensor, variant: Variant): Tensor[] {
  let x = images;
  return WIDTHS.map((width, level) => {
    if (level > 0) x = maxPool(x, { kernel: 2, stride: 2, padding: 0 });
    return (x = doubleConvolution(variant.encoder(level), x, width, variant));
  });
}

/** The output of each level, the finest last. */
function decode(levels: readonly Tensor[], variant: Variant): Tensor[] {
  let x = levels.at(-1)!;
  return [...levels.slice(0, -1).entries()].reverse().map(([level, skip]) => {
    const merged = concat([skip, variant.upsample(x, skip, level)]);
    return (x = doubleConvolution(variant.decoder(level), merged, channelsOf(skip), variant));
  });
}

function doubleConvolution(name: string, x: Tensor, width: number, { convolutions }: Variant): Tensor {
  return x.graph.block(name, () =>
    convolutions.reduce((y, names) => relu(convNorm(names, y, width, { kernel: 3 })), x),
  );
}

/** Pads where pooling dropped an odd row or column. */
function transposeUp(x: Tensor, skip: Tensor, level: number): Tensor {
  const y = x.graph.module(`ups.${COARSEST_DECODER - level}`, () => convTranspose2d(x, channelsOf(skip), 2));
  return String(y.shape) === String(skip.shape) ? y : copy(y, skip.shape);
}

function interpolateUp(x: Tensor, skip: Tensor, level: number): Tensor {
  return x.graph.block(`backbone.decoder.${level}.upsample.interp_upsample`, () =>
    relu(convNorm(convModule('1'), interpolate(x, areaOf(skip)), channelsOf(skip), { kernel: 1 })),
  );
}

function fcnHead(x: Tensor): Tensor {
  const features = channelDropout(relu(convNorm(convModule('convs.0'), x, 64, { kernel: 3 })));
  return pointwise('conv_seg', features, x.graph.settings.classes!);
}

/** mmcv's. */
function convModule(name: string): PairNames {
  return [`${name}.conv`, `${name}.bn`];
}
