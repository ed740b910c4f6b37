// MobileNetV2, and EfficientNet, which adds channel attention and stochastic depth to its block and scales it up.
import { add, dropout, multiply, outputActivation } from '../../graph/elementwise';
import type { Tensor } from '../../graph/graph';
import { classifier } from '../../graph/projection';
import { averagePool, channelsOf, type ConvOptions } from '../../graph/spatial';
import { child, convNorm, globalPool, pointwise, smoothInPlace } from '../image-layers';
import { family, imageScorer } from './family';
import { stochasticDepth } from './noise';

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
  imageScorer((images, classes) => network(images, classes, architecture)),
);

export const EFFICIENTNETS = family(EFFICIENTNET_SCALES, ({ width, depth, imageSize }) => {
  const stages = EFFICIENTNET_B0_STAGES.map(([expansion, kernel, stride, channels, blocks]): Stage => {
    return [expansion, kernel, stride, inEights(channels * width), Math.ceil(blocks * depth)];
  });
  const headChannels = 4 * stages.at(-1)![3];
  const architecture = { stemChannels: inEights(32 * width), stages, headChannels, isEfficientNet: true };
  return imageScorer((images, classes) => network(images, classes, architecture), { defaults: { imageSize } });
});

function network(images: Tensor, classes: number, architecture: Architecture): Tensor {
  const { stemChannels, stages, headChannels, isEfficientNet } = architecture;
  let x = activated('features.0', images, stemChannels, { kernel: 3, stride: 2 });
  // EfficientNet's list has a place for each stage, and MobileNet's for each block.
  let place = 0;
  for (const [expansion, kernel, stride, channels, depth] of stages) {
    const input = x;
    for (let index = 0; index < depth; index++) {
      if (index === 0 || !isEfficientNet) place++;
      const name = isEfficientNet ? `features.${place}.${index}.block` : `features.${place}.conv`;
      const window = { kernel, stride: index === 0 ? stride : 1 };
      x = x.graph.block(name, () => block(x, expansion, channels, window, isEfficientNet));
    }
    if (isEfficientNet) x.graph.hold(input);
  }
  const pooled = globalPool(activated(`features.${place + 1}`, x, headChannels, { kernel: 1 }));
  return classifier('classifier.1', dropout(pooled, 0.2), classes);
}

function block(x: Tensor, expansion: number, channels: number, window: ConvOptions, isEfficientNet: boolean): Tensor {
  const width = expansion * channelsOf(x);
  let place = 0;
  let y = expansion === 1 ? x : activated(`${place++}`, x, width, { kernel: 1 });
  y = activated(`${place++}`, y, width, { ...window, groups: width });
  if (isEfficientNet) {
    y = child(`${place++}`, y, (wide) => squeezeAndExcite(wide, Math.floor(channelsOf(x) / 4)));
    y = normalized(`${place}`, y, channels, { kernel: 1 });
  } else {
    y = convNorm([`${place}`, `${place + 1}`], y, channels, { kernel: 1 });
  }
  x.graph.hold(x);
  if (channels !== channelsOf(x)) return y;
  return isEfficientNet ? add(stochasticDepth(y), x, { inPlace: true }) : add(x, y);
}

function squeezeAndExcite(x: Tensor, squeezed: number): Tensor {
  const summary = smoothInPlace(pointwise('fc1', averagePool(x, [1, 1]), squeezed));
  return multiply(outputActivation(pointwise('fc2', summary, channelsOf(x))), x);
}

/** ReLU6 and SiLU need the same memory. */
function activated(name: string, x: Tensor, channels: number, options: ConvOptions): Tensor {
  return smoothInPlace(normalized(name, x, channels, options));
}

function normalized(name: string, x: Tensor, channels: number, options: ConvOptions): Tensor {
  return child(name, x, () => convNorm(['0', '1'], x, channels, options));
}

/** The nearest multiple of eight that is no more than a tenth below. */
function inEights(channels: number): number {
  const nearest = 8 * Math.round(channels / 8);
  return nearest < 0.9 * channels ? nearest + 8 : nearest;
}
