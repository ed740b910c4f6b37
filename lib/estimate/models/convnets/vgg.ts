import { dropout, relu } from '../../graph/elementwise';
import type { Tensor } from '../../graph/graph';
import { classifier, projection } from '../../graph/projection';
import { averagePool, maxPool } from '../../graph/spatial';
import { conv, flatten, norm } from '../image-layers';
import type { Catalog } from '../model';
import { family, imageScorer, type Unnamed } from './family';

const WIDTHS = [64, 128, 256, 512, 512];
const DEPTHS = {
  vgg11: [1, 1, 2, 2, 2],
  vgg13: [2, 2, 2, 2, 2],
  vgg16: [2, 2, 3, 3, 3],
  vgg19: [2, 2, 4, 4, 4],
};
const NORMED_DEPTHS = Object.fromEntries(Object.entries(DEPTHS).map(([name, depths]) => [`${name}_bn`, depths]));

const HIDDEN_LAYERS = ['classifier.0', 'classifier.3'];

export const VGGS: Catalog = {
  ...family(DEPTHS, (depths) => vgg(depths, false)),
  ...family(NORMED_DEPTHS, (depths) => vgg(depths, true)),
};

function vgg(depths: readonly number[], isNormed: boolean): Unnamed {
  const hidden = (x: Tensor, name: string): Tensor => dropout(relu(projection(name, x, 4096)), 0.5);
  const network = (images: Tensor, classes: number): Tensor => {
    const pooled = flatten(averagePool(features(images, depths, isNormed), [7, 7]));
    return classifier('classifier.6', HIDDEN_LAYERS.reduce(hidden, pooled), classes);
  };
  return imageScorer(network, { lora: { targets: HIDDEN_LAYERS } });
}

/** All layers are in one list, where the activations and pools have places too. A block is a run of them. */
function features(images: Tensor, depths: readonly number[], isNormed: boolean): Tensor {
  let place = 0;
  const stage = (x: Tensor, width: number, depth: number): Tensor => {
    for (let layer = 0; layer < depth; layer++, place++) {
      x = conv(`${place++}`, x, width, { kernel: 3, bias: true });
      x = relu(isNormed ? norm(`${place++}`, x) : x);
    }
    place++;
    return maxPool(x, { kernel: 2, stride: 2, padding: 0 });
  };
  return WIDTHS.reduce((x, width, i) => x.graph.block('features', () => stage(x, width, depths[i]!)), images);
}
