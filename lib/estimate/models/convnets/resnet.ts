import { add, relu } from '../../graph/elementwise';
import type { Tensor } from '../../graph/graph';
import { classifier } from '../../graph/projection';
import { channelsOf, maxPool } from '../../graph/spatial';
import { convNorm, globalPool, type PairNames } from '../image-layers';
import { family, imageScorer } from './family';

type Branch = (x: Tensor, width: number, stride: number) => Tensor;

export interface ResNet {
  branch: Branch;
  depths: readonly number[];
}

/** Of the stem and of each stage. */
export interface ResNetNames {
  stem: PairNames;
  stages: readonly string[];
}

const TORCHVISION_NAMES: ResNetNames = { stem: ['conv1', 'bn1'], stages: ['layer1', 'layer2', 'layer3', 'layer4'] };

const basic: Branch = (x, width, stride) => numbered(2, relu(numbered(1, x, width, 3, stride)), width, 3);

const bottleneck: Branch = (x, width, stride) =>
  numbered(3, relu(numbered(2, relu(numbered(1, x, width, 1)), width, 3, stride)), 4 * width, 1);

export const RESNET_SIZES: Readonly<Record<string, ResNet>> = {
  resnet18: { branch: basic, depths: [2, 2, 2, 2] },
  resnet34: { branch: basic, depths: [3, 4, 6, 3] },
  resnet50: { branch: bottleneck, depths: [3, 4, 6, 3] },
  resnet101: { branch: bottleneck, depths: [3, 4, 23, 3] },
  resnet152: { branch: bottleneck, depths: [3, 8, 36, 3] },
};

export const RESNETS = family(RESNET_SIZES, (size) =>
  imageScorer((images, classes) => classifier('fc', globalPool(resnetFeatures(images, size).at(-1)!), classes)),
);

/** The output of the stem, then of each stage. */
export function resnetFeatures(images: Tensor, { branch, depths }: ResNet, names = TORCHVISION_NAMES): Tensor[] {
  const stem = relu(convNorm(names.stem, images, 64, { kernel: 7, stride: 2 }));
  let x = maxPool(stem, { kernel: 3, stride: 2 });
  const stages = depths.map((depth, stage) => {
    const input = x;
    for (let block = 0; block < depth; block++) {
      x = x.graph.block(`${names.stages[stage]}.${block}`, () =>
        residual(x, branch, 64 * 2 ** stage, stage > 0 && block === 0 ? 2 : 1),
      );
    }
    x.graph.hold(input);
    return x;
  });
  return [stem, ...stages];
}

function residual(x: Tensor, branch: Branch, width: number, stride: number): Tensor {
  const y = branch(x, width, stride);
  const isKept = channelsOf(y) === channelsOf(x);
  const shortcut = isKept ? x : convNorm(['downsample.0', 'downsample.1'], x, channelsOf(y), { kernel: 1, stride });
  x.graph.hold(x);
  return relu(add(y, shortcut, { inPlace: true }));
}

function numbered(index: number, x: Tensor, channels: number, kernel: number, stride = 1): Tensor {
  return convNorm([`conv${index}`, `bn${index}`], x, channels, { kernel, stride });
}
