// Attention over the pixels of a feature map. Its memory grows with the square of the image's area.
import { linear, matmul, softmax } from '../../graph/dense';
import { add, reduce, scale } from '../../graph/elementwise';
import { sizeOf, type Tensor } from '../../graph/graph';
import { copy, split, view } from '../../graph/layout';
import { channelsOf, pixelsOf } from '../../graph/spatial';
import { LINEAR, repeat, type Blocks, type Unit } from './blocks';

const CHANNELS_PER_HEAD = 64;
const TRANSFORMER_HEADS = 4;

/** What YOLO11's C2PSA repeats inside a C2. */
export function psaUnit(blocks: Blocks): Unit {
  return (x) => {
    const channels = channelsOf(x);
    const attended = add(x, attendToPixels(blocks, x));
    return add(attended, blocks.conv(blocks.conv(attended, 2 * channels), channels, 1, 1, LINEAR));
  };
}

/** What YOLOv5's C3TR has inside a C3. */
export function transformerUnit(layers: number): Unit {
  return (x) => {
    const tokens = view(x, [sizeOf(x, 0), pixelsOf(x), channelsOf(x)]);
    return view(repeat(add(tokens, linear(copy(tokens), channelsOf(x))), layers, transformerLayer), x.shape);
  };
}

function attendToPixels(blocks: Blocks, x: Tensor): Tensor {
  const [batch, channels, pixels] = [sizeOf(x, 0), channelsOf(x), pixelsOf(x)];
  const heads = Math.max(1, Math.floor(channels / CHANNELS_PER_HEAD));
  const valueSize = Math.floor(channels / heads);
  const keySize = valueSize >> 1;
  const joined = blocks.conv(x, channels + 2 * keySize * heads, 1, 1, LINEAR);
  const byHead = view(joined, [batch, heads, 2 * keySize + valueSize, pixels]);
  const [query, key, value] = split(byHead, [keySize, keySize, valueSize], 2) as [Tensor, Tensor, Tensor];
  const weights = softmax(scale(matmul(view(query, [batch, heads, pixels, keySize]), key)));
  const mixed = view(matmul(value, weights), x.shape);
  const positions = blocks.depthwiseConv(copy(value, x.shape), channels, 3, 1, LINEAR);
  return blocks.conv(add(mixed, positions), channels, 1, 1, LINEAR);
}

function transformerLayer(x: Tensor): Tensor {
  const [batch, pixels, channels] = x.shape as [number, number, number];
  const project = (y: Tensor): Tensor => linear(y, channels, { bias: false });
  const byHead = [batch * TRANSFORMER_HEADS, pixels, channels / TRANSFORMER_HEADS];
  const [query, key, value] = [0, 1, 2].map(() => view(linear(project(x), channels), byHead));
  const weights = softmax(matmul(scale(query!), view(key!, [byHead[0]!, byHead[2]!, pixels])));
  const mixed = linear(copy(matmul(weights, value!), x.shape), channels);
  // nn.MultiheadAttention also returns the mean of the heads' weights.
  reduce(weights, [batch, pixels, pixels]);
  const attended = add(mixed, x);
  return add(project(project(attended)), attended);
}
