// The modules that YOLO networks are assembled from, under the names that their .yaml files use.
import { add } from '../../graph/elementwise';
import { sizeOf, type Tensor } from '../../graph/graph';
import { concat, copy, split } from '../../graph/layout';
import { joinPath } from '../../graph/modules';
import { areaOf, channelsOf, interpolate, maxPool } from '../../graph/spatial';
import { child, conv, convNorm, norm, type Unit } from '../image-layers';
import { identity, silu, type Activation } from './activations';

export interface ConvDetails {
  padding?: number | undefined;
  groups?: number;
  dilation?: number;
  activation?: Activation;
}

export interface BottleneckOptions {
  shortcut?: boolean;
  groups?: number;
  /** Hidden channels as a share of the output's. */
  expansion?: number;
  firstKernel?: number;
}

export const LINEAR: ConvDetails = { activation: identity };

/** A `name` makes the module a child of the running one. The others, and those named '', are the running one. */
export class Blocks {
  readonly activation: Activation;

  constructor(activation = silu) {
    this.activation = activation;
  }

  /** Convolution, batch norm and activation. */
  conv(name: string, x: Tensor, channels: number, kernel = 1, stride = 1, details: ConvDetails = {}): Tensor {
    const { groups = 1, dilation = 1, activation = this.activation } = details;
    const { padding = (dilation * (kernel - 1) + 1) >> 1 } = details;
    const options = { kernel, stride, padding, groups, dilation };
    return activation(child(name, x, () => convNorm(['conv', 'bn'], x, channels, options)));
  }

  depthwiseConv(name: string, x: Tensor, channels: number, kernel = 1, stride = 1, details: ConvDetails = {}): Tensor {
    return this.conv(name, x, channels, kernel, stride, { ...details, groups: commonDivisor(channelsOf(x), channels) });
  }

  ghostConv(name: string, x: Tensor, channels: number, kernel = 1, stride = 1, details: ConvDetails = {}): Tensor {
    return child(name, x, () => {
      const half = this.conv('cv1', x, channels >> 1, kernel, stride, details);
      return concat([half, this.depthwiseConv('cv2', half, channels >> 1, 5, 1, details)]);
    });
  }

  bottleneck(x: Tensor, channels: number, options: BottleneckOptions = {}): Tensor {
    const { shortcut = true, groups = 1, expansion = 0.5, firstKernel = 1 } = options;
    const hidden = this.conv('cv1', x, Math.floor(channels * expansion), firstKernel);
    const y = this.conv('cv2', hidden, channels, 3, 1, { groups });
    return shortcut && channelsOf(x) === channels ? add(x, y) : y;
  }

  ghostBottleneck(x: Tensor, channels: number, kernel = 3, stride = 1): Tensor {
    const shrink = (name: string, y: Tensor): Tensor =>
      stride === 2 ? this.depthwiseConv(name, y, channelsOf(y), kernel, 2, LINEAR) : y;
    const hidden = shrink('conv.1', this.ghostConv('conv.0', x, channels >> 1));
    const y = this.ghostConv('conv.2', hidden, channels, 1, 1, LINEAR);
    return add(y, stride === 2 ? this.conv('shortcut.1', shrink('shortcut.0', x), channels, 1, 1, LINEAR) : x);
  }

  /** A bottleneck that keeps its width, to be repeated inside a cross-stage block. */
  unit(options: BottleneckOptions = {}): Unit {
    const full = { expansion: 1, ...options };
    return (x) => this.bottleneck(x, channelsOf(x), full);
  }

  bottleneckCsp(x: Tensor, channels: number, count: number, unit: Unit, expansion = 0.5): Tensor {
    const hidden = Math.floor(channels * expansion);
    const deep = conv('cv3', repeat('m', this.conv('cv1', x, hidden), count, unit), hidden, { kernel: 1 });
    const joined = concat([deep, conv('cv2', x, hidden, { kernel: 1 })]);
    return this.conv('cv4', this.activation(norm('bn', joined)), channels);
  }

  c3(x: Tensor, channels: number, count: number, unit: Unit, expansion = 0.5): Tensor {
    return this.c3Around(x, channels, (y) => repeat('m', y, count, unit), expansion);
  }

  c3Around(x: Tensor, channels: number, inner: Unit, expansion: number): Tensor {
    const hidden = Math.floor(channels * expansion);
    return this.conv('cv3', concat([inner(this.conv('cv1', x, hidden)), this.conv('cv2', x, hidden)]), channels);
  }

  c2(x: Tensor, channels: number, count: number, unit: Unit, expansion = 0.5): Tensor {
    const [deep, passed] = this.#halves(x, Math.floor(channels * expansion));
    return this.conv('cv2', concat([repeat('m', deep!, count, unit), passed!]), channels);
  }

  c2f(x: Tensor, channels: number, count: number, unit: Unit, expansion = 0.5): Tensor {
    return this.gather(this.#halves(x, Math.floor(channels * expansion)), channels, count, unit);
  }

  /** Passes the last part through each unit in turn, and joins all that was made. */
  gather(parts: Tensor[], channels: number, count: number, unit: Unit): Tensor {
    for (let i = 0; i < count; i++) parts.push(child(`m.${i}`, parts.at(-1)!, unit));
    const output = this.conv('cv2', concat(parts), channels);
    // They are in a list, which lives as long as the call.
    output.graph.hold(...parts);
    return output;
  }

  /** What YOLO11's C3k2 repeats inside a C2f: a narrow bottleneck, or when nested a whole C3 of two. */
  c3kUnit(isNested: boolean): Unit {
    const unit = this.unit({ firstKernel: 3, expansion: isNested ? 1 : 0.5 });
    return isNested ? (x) => this.c3(x, channelsOf(x), 2, unit) : unit;
  }

  spp(x: Tensor, channels: number, kernels: readonly number[] = [5, 9, 13]): Tensor {
    const narrow = this.conv('cv1', x, channelsOf(x) >> 1);
    return this.conv('cv2', concat([narrow, ...kernels.map((kernel) => maxPool(narrow, { kernel }))]), channels);
  }

  /** YOLO26's has a shortcut, and no activation before the pools. */
  sppf(x: Tensor, channels: number, kernel = 5, count = 3, shortcut = false): Tensor {
    const narrow = this.conv('cv1', x, channelsOf(x) >> 1, 1, 1, shortcut ? LINEAR : {});
    const y = this.gather([narrow], channels, count, (part) => maxPool(part, { kernel }));
    return shortcut && channelsOf(x) === channels ? add(y, x) : y;
  }

  #halves(x: Tensor, hidden: number): Tensor[] {
    return split(this.conv('cv1', x, 2 * hidden), [hidden, hidden], 1);
  }
}

/** As an `nn.Sequential` of that name. */
export function repeat(name: string, x: Tensor, count: number, unit: Unit): Tensor {
  for (let i = 0; i < count; i++) x = child(joinPath(name, `${i}`), x, unit);
  return x;
}

export function upsample(x: Tensor, factor = 2): Tensor {
  const [height, width] = areaOf(x);
  return interpolate(x, [height * factor, width * factor]);
}

/** Moves each square of pixels into the channels: Focus, or darknet's reorg. */
export function spaceToDepth(x: Tensor, side = 2): Tensor {
  const [height, width] = areaOf(x);
  return copy(x, [sizeOf(x, 0), channelsOf(x) * side * side, Math.ceil(height / side), Math.ceil(width / side)]);
}

export function pad(x: Tensor, rows: number, columns: number): Tensor {
  const [height, width] = areaOf(x);
  const output = x.graph.result([sizeOf(x, 0), channelsOf(x), height + rows, width + columns], x.dtype, [x]);
  return x.graph.run({ inputs: [x], outputs: [output] });
}

function commonDivisor(a: number, b: number): number {
  return b === 0 ? a : commonDivisor(b, a % b);
}
