// MobileNetV2, and EfficientNet, which adds channel attention and stochastic depth to its block and scales it up.
import { linear } from '../../graph/dense';
import { add, dropout, multiply, outputActivation, smoothActivation } from '../../graph/elementwise';
import type { Tensor } from '../../graph/graph';
import { averagePool, channelsOf, conv2d, type ConvOptions } from '../../graph/spatial';
import { classifier, family } from './family';
import { convNorm, globalPool, stochasticDepth } from './layers';

type Stage = readonly [expansion: number, kernel: number, stride: number, channels: number, depth: number];

interface Architecture {
  stemChannels: number;
  stages: readonly Stage[];
  headChannels: number;
  isEfficientNet: boolean;
}

const MOBILENET_V2: Architecture = {
  stemChannels: 32,
  stages: [
    [1, 3, 1, 16, 1],
    [6, 3, 2, 24, 2],
    [6, 3, 2, 32, 3],
    [6, 3, 2, 64, 4],
    [6, 3, 1, 96, 3],
    [6, 3, 2, 160, 3],
    [6, 3, 1, 320, 1],
  ],
  headChannels: 1280,
  isEfficientNet: false,
};

const EFFICIENTNET_B0_STAGES: readonly Stage[] = [
  [1, 3, 1, 16, 1],
  [6, 3, 2, 24, 2],
  [6, 5, 2, 40, 2],
  [6, 3, 2, 80, 3],
  [6, 5, 1, 112, 3],
  [6, 5, 2, 192, 4],
  [6, 3, 1, 320, 1],
];

const EFFICIENTNET_SCALES = {
  efficientnet_b0: { width: 1, depth: 1, imageSize: 224 },
  efficientnet_b1: { width: 1, depth: 1.1, imageSize: 240 },
  efficientnet_b2: { width: 1.1, depth: 1.2, imageSize: 288 },
  efficientnet_b3: { width: 1.2, depth: 1.4, imageSize: 300 },
  efficientnet_b4: { width: 1.4, depth: 1.8, imageSize: 380 },
  efficientnet_b5: { width: 1.6, depth: 2.2, imageSize: 456 },
  efficientnet_b6: { width: 1.8, depth: 2.6, imageSize: 528 },
  efficientnet_b7: { width: 2, depth: 3.1, imageSize: 600 },
};

export const MOBILENETS = family({ mobilenet_v2: MOBILENET_V2 }, (architecture) =>
  classifier((images, classes) => network(images, classes, architecture)),
);

export const EFFICIENTNETS = family(EFFICIENTNET_SCALES, ({ width, depth, imageSize }) => {
  const stages = EFFICIENTNET_B0_STAGES.map(([expansion, kernel, stride, channels, blocks]): Stage => {
    return [expansion, kernel, stride, inEights(channels * width), Math.ceil(blocks * depth)];
  });
  const headChannels = 4 * stages.at(-1)![3];
  const architecture = { stemChannels: inEights(32 * width), stages, headChannels, isEfficientNet: true };
  return classifier((images, classes) => network(images, classes, architecture), { defaults: { imageSize } });
});

function network(images: Tensor, classes: number, architecture: Architecture): Tensor {
  const { stemChannels, stages, headChannels, isEfficientNet } = architecture;
  let x = activated(images, stemChannels, { kernel: 3, stride: 2 });
  for (const [expansion, kernel, stride, channels, depth] of stages) {
    for (let index = 0; index < depth; index++) {
      const window = { kernel, stride: index === 0 ? stride : 1 };
      x = x.graph.block('', () => block(x, expansion, channels, window, isEfficientNet));
    }
  }
  return linear(dropout(globalPool(activated(x, headChannels, { kernel: 1 })), 0.2), classes);
}

function block(x: Tensor, expansion: number, channels: number, window: ConvOptions, isEfficientNet: boolean): Tensor {
  const width = expansion * channelsOf(x);
  let y = expansion === 1 ? x : activated(x, width, { kernel: 1 });
  y = activated(y, width, { ...window, groups: width });
  if (isEfficientNet) y = squeezeAndExcite(y, Math.floor(channelsOf(x) / 4));
  y = convNorm(y, channels, { kernel: 1 });
  if (channels !== channelsOf(x)) return y;
  return isEfficientNet ? add(stochasticDepth(y), x, { inPlace: true }) : add(x, y);
}

function squeezeAndExcite(x: Tensor, squeezed: number): Tensor {
  const summary = smoothActivation(conv2d(averagePool(x, [1, 1]), squeezed, { kernel: 1, bias: true }));
  return multiply(outputActivation(conv2d(summary, channelsOf(x), { kernel: 1, bias: true })), x);
}

/** ReLU6 and SiLU need the same memory. */
function activated(x: Tensor, channels: number, options: ConvOptions): Tensor {
  return smoothActivation(convNorm(x, channels, options));
}

/** The nearest multiple of eight that is no more than a tenth below. */
function inEights(channels: number): number {
  const nearest = 8 * Math.round(channels / 8);
  return nearest < 0.9 * channels ? nearest + 8 : nearest;
}
