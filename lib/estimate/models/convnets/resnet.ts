import { linear } from '../../graph/dense';
import { add, relu } from '../../graph/elementwise';
import type { Tensor } from '../../graph/graph';
import { channelsOf, maxPool } from '../../graph/spatial';
import { classifier, family } from './family';
import { convNorm, globalPool } from './layers';

type Branch = (x: Tensor, width: number, stride: number) => Tensor;

export interface ResNet {
  branch: Branch;
  depths: readonly number[];
}

const basic: Branch = (x, width, stride) =>
  convNorm(relu(convNorm(x, width, { kernel: 3, stride })), width, { kernel: 3 });

const bottleneck: Branch = (x, width, stride) => {
  const narrowed = relu(convNorm(x, width, { kernel: 1 }));
  return convNorm(relu(convNorm(narrowed, width, { kernel: 3, stride })), 4 * width, { kernel: 1 });
};

export const RESNET_SIZES: Readonly<Record<string, ResNet>> = {
  resnet18: { branch: basic, depths: [2, 2, 2, 2] },
  resnet34: { branch: basic, depths: [3, 4, 6, 3] },
  resnet50: { branch: bottleneck, depths: [3, 4, 6, 3] },
  resnet101: { branch: bottleneck, depths: [3, 4, 23, 3] },
  resnet152: { branch: bottleneck, depths: [3, 8, 36, 3] },
};

export const RESNETS = family(RESNET_SIZES, (size) =>
  classifier((images, classes) => linear(globalPool(resnetFeatures(images, size).at(-1)!), classes)),
);

/** The output of the stem, then of each stage. */
export function resnetFeatures(images: Tensor, { branch, depths }: ResNet): Tensor[] {
  const stem = relu(convNorm(images, 64, { kernel: 7, stride: 2 }));
  let x = maxPool(stem, { kernel: 3, stride: 2 });
  const stages = depths.map((depth, stage) => {
    for (let block = 0; block < depth; block++) {
      x = x.graph.block('', () => residual(x, branch, 64 * 2 ** stage, stage > 0 && block === 0 ? 2 : 1));
    }
    return x;
  });
  return [stem, ...stages];
}

function residual(x: Tensor, branch: Branch, width: number, stride: number): Tensor {
  const y = branch(x, width, stride);
  const shortcut = channelsOf(y) === channelsOf(x) ? x : convNorm(x, channelsOf(y), { kernel: 1, stride });
  return relu(add(y, shortcut, { inPlace: true }));
}
