import { linear } from '../../graph/dense';
import { dropout, relu } from '../../graph/elementwise';
import type { Tensor } from '../../graph/graph';
import { averagePool, batchNorm, conv2d, maxPool } from '../../graph/spatial';
import type { Catalog } from '../model';
import { classifier, family } from './family';
import { flatten } from './layers';

const WIDTHS = [64, 128, 256, 512, 512];
const DEPTHS = {
  vgg11: [1, 1, 2, 2, 2],
  vgg13: [2, 2, 2, 2, 2],
  vgg16: [2, 2, 3, 3, 3],
  vgg19: [2, 2, 4, 4, 4],
};
const NORMED_DEPTHS = Object.fromEntries(Object.entries(DEPTHS).map(([name, depths]) => [`${name}_bn`, depths]));

export const VGGS: Catalog = {
  ...family(DEPTHS, (depths) => vgg(depths, (x) => x)),
  ...family(NORMED_DEPTHS, (depths) => vgg(depths, batchNorm)),
};

function vgg(depths: readonly number[], normalize: (x: Tensor) => Tensor) {
  const stage = (x: Tensor, width: number, depth: number): Tensor => {
    for (let layer = 0; layer < depth; layer++) x = relu(normalize(conv2d(x, width, { kernel: 3, bias: true })));
    return maxPool(x, { kernel: 2, stride: 2, padding: 0 });
  };
  const hidden = (x: Tensor): Tensor => dropout(relu(linear(x, 4096)), 0.5);
  return classifier((images, classes) => {
    const features = WIDTHS.reduce((x, width, i) => x.graph.block('', () => stage(x, width, depths[i]!)), images);
    return linear(hidden(hidden(flatten(averagePool(features, [7, 7])))), classes);
  });
}
