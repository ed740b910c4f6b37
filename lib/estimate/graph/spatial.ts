// Layers over images, which are batch x channels x height x width.
import { hasTorch } from '../settings';
import { autocastDown, autocastUp } from './casts';
import { add, like } from './elementwise';
import { sizeOf, type Shape, type Tensor } from './graph';

export interface Window {
  kernel: number;
  stride?: number;
  /** Default: what keeps the size at a stride of 1. */
  padding?: number;
  dilation?: number;
}

export interface ConvOptions extends Window {
  groups?: number;
  bias?: boolean;
  /** The input's channels are last in memory, whatever its shape says. */
  isChannelsLast?: boolean;
}

export type Size = readonly [height: number, width: number];

export function channelsOf(x: Tensor): number {
  return sizeOf(x, 1);
}

export function areaOf(x: Tensor): Size {
  return [sizeOf(x, 2), sizeOf(x, 3)];
}

export function pixelsOf(x: Tensor): number {
  return sizeOf(x, 2) * sizeOf(x, 3);
}

export function conv2d(x: Tensor, channels: number, options: ConvOptions): Tensor {
  const { kernel, groups = 1 } = options;
  return convolve(x, [channels, channelsOf(x) / groups, kernel, kernel], slide(x, channels, options), options);
}

/** With a kernel as large as its stride, as decoders use it. */
export function convTranspose2d(x: Tensor, channels: number, stride: number): Tensor {
  const [height, width] = areaOf(x);
  const shape = [sizeOf(x, 0), channels, height * stride, width * stride];
  return convolve(x, [channelsOf(x), channels, stride, stride], shape, { kernel: stride, stride, bias: true });
}

export function batchNorm(x: Tensor): Tensor {
  const { graph } = x;
  const perChannel = [channelsOf(x)];
  const inputs = [x, graph.parameter(perChannel), graph.parameter(perChannel)];
  for (const shape of [perChannel, perChannel]) graph.buffer(shape);
  graph.buffer([], 'long');
  const statistics = [graph.result(perChannel, 'float'), graph.result(perChannel, 'float')];
  return graph.run({ inputs, outputs: [graph.result(x.shape, x.dtype, inputs)], saves: [x, ...statistics] });
}

export function maxPool(x: Tensor, window: Window): Tensor {
  const shape = slide(x, channelsOf(x), window);
  const indices = x.graph.result(shape, 'long');
  return x.graph.run({ inputs: [x], outputs: [x.graph.result(shape, x.dtype, [x])], saves: [x, indices] });
}

export function averagePool(x: Tensor, [height, width]: Size): Tensor {
  const output = x.graph.result([sizeOf(x, 0), channelsOf(x), height, width], x.dtype, [x]);
  // Pooling to one pixel is a plain mean, which keeps nothing.
  return x.graph.run({ inputs: [x], outputs: [output], saves: height * width === 1 ? [] : [x] });
}

export function interpolate(x: Tensor, [height, width]: Size): Tensor {
  const input = hasTorch(x.graph.settings, 2, 3) ? autocastUp(x) : x;
  const output = like({ ...input, shape: [sizeOf(x, 0), channelsOf(x), height, width] });
  return x.graph.run({ inputs: [input], outputs: [output] });
}

function convolve(x: Tensor, weightShape: Shape, shape: Shape, options: ConvOptions): Tensor {
  const { graph } = x;
  const { stride = 1, groups = 1, bias = false, isChannelsLast = false } = options;
  const [weight, input] = [autocastDown(graph.parameter(weightShape)), autocastDown(x)];
  const inputs = [input, weight];
  const output = graph.result(shape, weight.dtype, inputs);
  const convolution = { input, weight, output, stride, groups, isChannelsLast };
  graph.run({ inputs, outputs: [output], saves: inputs, convolution });
  return bias ? add(output, autocastDown(graph.parameter([shape[1]!])), { inPlace: true }) : output;
}

function slide(x: Tensor, channels: number, { kernel, stride = 1, dilation = 1, padding }: Window): Shape {
  const reach = dilation * (kernel - 1) + 1;
  const margin = 2 * (padding ?? Math.floor(reach / 2));
  const [height, width] = areaOf(x).map((size) => Math.floor((size + margin - reach) / stride) + 1) as [number, number];
  if (height < 1 || width < 1) {
    const given = x.graph.settings.imageSize?.join(' x ');
    throw new RangeError(`imageSize must be large enough to pass through every layer of the model; got ${given}`);
  }
  return [sizeOf(x, 0), channels, height, width];
}
