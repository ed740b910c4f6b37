// Attention over the pixels of a feature map. Its memory grows with the square of the image's area.
import { linear, matmul, softmax } from '../../graph/dense';
import { add, multiply, reduce, scale } from '../../graph/elementwise';
import { sizeOf, type Tensor } from '../../graph/graph';
import { copy, split, view } from '../../graph/layout';
import { projection } from '../../graph/projection';
import { areaOf, channelsOf, pixelsOf } from '../../graph/spatial';
import { child, type Unit } from '../image-layers';
import { LINEAR, repeat, type Blocks } from './blocks';

const CHANNELS_PER_HEAD = 64;
export const CHANNELS_PER_AREA_HEAD = 32;
const TRANSFORMER_HEADS = 4;

/** What YOLO11's C2PSA repeats inside a C2. */
export function psaUnit(blocks: Blocks): Unit {
  return (x) =>
    feedForward(
      blocks,
      'ffn',
      add(
        x,
        child('attn', x, () => attendToPixels(blocks, x)),
      ),
      2,
    );
}

/** What YOLO26's last C3k2 repeats. */
export function attendingBottleneck(blocks: Blocks): Unit {
  return (x) => child('1', child('0', x, blocks.c3kUnit(false)), psaUnit(blocks));
}

/** What YOLO12's A2C2f repeats. A pixel attends only to those in the same one of `areas` bands. */
export function areaUnit(blocks: Blocks, areas: number, mlpRatio: number): Unit {
  const layer: Unit = (x) =>
    feedForward(
      blocks,
      'mlp',
      add(
        x,
        child('attn', x, () => attendToArea(blocks, x, areas)),
      ),
      mlpRatio,
    );
  return (x) => repeat('', x, 2, layer);
}

/** The learnt factors stay fp32 under autocast, and so does the sum. */
export function scaledShortcut(x: Tensor, branch: Tensor): Tensor {
  return add(x, multiply(x.graph.parameter([channelsOf(x), 1, 1]), branch));
}

/** What YOLOv5's C3TR has inside a C3. */
export function transformerBlock(x: Tensor, layers: number): Tensor {
  const tokens = view(x, [sizeOf(x, 0), pixelsOf(x), channelsOf(x)]);
  const placed = add(tokens, projection('linear', copy(tokens), channelsOf(x)));
  return view(repeat('tr', placed, layers, transformerLayer), x.shape);
}

function feedForward(blocks: Blocks, name: string, x: Tensor, ratio: number): Tensor {
  const hidden = blocks.conv(`${name}.0`, x, Math.floor(channelsOf(x) * ratio));
  return add(x, blocks.conv(`${name}.1`, hidden, channelsOf(x), 1, 1, LINEAR));
}

function attendToPixels(blocks: Blocks, x: Tensor): Tensor {
  const [batch, channels, pixels] = [sizeOf(x, 0), channelsOf(x), pixelsOf(x)];
  const heads = Math.max(1, Math.floor(channels / CHANNELS_PER_HEAD));
  const valueSize = Math.floor(channels / heads);
  const keySize = valueSize >> 1;
  const joined = blocks.conv('qkv', x, channels + 2 * keySize * heads, 1, 1, LINEAR);
  const byHead = view(joined, [batch, heads, 2 * keySize + valueSize, pixels]);
  const [query, key, value] = split(byHead, [keySize, keySize, valueSize], 2) as [Tensor, Tensor, Tensor];
  const weights = weigh(query, key);
  const mixed = view(matmul(value, weights), x.shape);
  const positions = blocks.depthwiseConv('pe', copy(value, x.shape), channels, 3, 1, LINEAR);
  const output = blocks.conv('proj', add(mixed, positions), channels, 1, 1, LINEAR);
  x.graph.hold(joined, weights);
  return output;
}

function attendToArea(blocks: Blocks, x: Tensor, areas: number): Tensor {
  const [channels, size] = [channelsOf(x), CHANNELS_PER_AREA_HEAD];
  if (pixelsOf(x) % areas !== 0) {
    throw new RangeError(
      `imageSize must give feature maps that divide into ${areas} areas; got one of ${areaOf(x).join(' x ')}`,
    );
  }
  // Bands of several images are copied apart, and then each head's share of a band is copied for its product.
  const regroup = areas > 1 && sizeOf(x, 0) > 1 ? copy : view;
  const forProduct: Unit = (part) => (areas > 1 ? copy(part) : part);
  const shape = [sizeOf(x, 0) * areas, channels / size, 3 * size, pixelsOf(x) / areas];
  const joined = regroup(blocks.conv('qkv', x, 3 * channels, 1, 1, LINEAR), shape);
  const [query, key, value] = split(joined, [size, size, size], 2) as [Tensor, Tensor, Tensor];
  const weights = weigh(forProduct(query), forProduct(key));
  const mixed = (areas > 1 ? copy : view)(matmul(forProduct(value), weights), x.shape);
  const positions = blocks.depthwiseConv('pe', copy(value, x.shape), channels, 7, 1, LINEAR);
  const output = blocks.conv('proj', add(mixed, positions), channels, 1, 1, LINEAR);
  x.graph.hold(joined, weights);
  return output;
}

/** Both are batch x heads x features x pixels. */
function weigh(query: Tensor, key: Tensor): Tensor {
  const [batch, heads, features, pixels] = query.shape as [number, number, number, number];
  return softmax(scale(matmul(view(query, [batch, heads, pixels, features]), key)));
}

function transformerLayer(x: Tensor): Tensor {
  const { graph } = x;
  const [batch, pixels, channels] = x.shape as [number, number, number];
  const project = (name: string, y: Tensor): Tensor => projection(name, y, channels, { bias: false });
  // nn.MultiheadAttention uses its weights directly, so no adapter reaches them.
  const own = (name: string, y: Tensor): Tensor => graph.module(name, () => linear(y, channels));
  const byHead = [batch * TRANSFORMER_HEADS, pixels, channels / TRANSFORMER_HEADS];
  const [query, key, value] = ['q', 'k', 'v'].map((name) => view(own('ma', project(name, x)), byHead));
  const weights = softmax(matmul(scale(query!), view(key!, [byHead[0]!, byHead[2]!, pixels])));
  const mixed = own('ma.out_proj', copy(matmul(weights, value!), x.shape));
  // It also returns the mean of the heads' weights.
  reduce(weights, [batch, pixels, pixels]);
  const attended = add(mixed, x);
  return add(project('fc2', project('fc1', attended)), attended);
}
