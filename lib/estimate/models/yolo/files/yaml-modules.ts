// The modules that a .yaml file may name, and the order of their arguments.
import type { Tensor } from '../../../graph/graph';
import { concat } from '../../../graph/layout';
import { batchNorm, channelsOf, convTranspose2d, maxPool } from '../../../graph/spatial';
import { child, type Unit } from '../../image-layers';
import {
  areaUnit,
  attendingBottleneck,
  CHANNELS_PER_AREA_HEAD,
  psaUnit,
  scaledShortcut,
  transformerBlock,
} from '../attention';
import { pad, repeat, spaceToDepth, upsample, type Blocks, type ConvDetails } from '../blocks';
import { LIMITS, type Step } from './layers';
import type { Arguments } from './yaml-arguments';

/** What a whole file decides for its modules. */
export interface Dialect {
  blocks: Blocks;
  /** A Bottleneck starts with a kernel of 1 in YOLOv5's repository, and of 3 in the Ultralytics package. */
  firstKernel: number;
  /** The name of the scale, or ''. Ultralytics changes some modules if this is within 'mlx' or 'lx', as '' is. */
  size: string;
}

export type Module = (args: Arguments, dialect: Dialect, repeats: number) => Step<null>;

type CrossStage = 'bottleneckCsp' | 'c3' | 'c2' | 'c2f';

export const MODULES: Readonly<Record<string, Module>> = {
  Conv: stacked((args, { blocks }) => {
    const [channels, kernel, stride] = convWindow(args);
    // Before dilation was added, the activation had its place.
    const isOld = typeof args.at(5) === 'boolean';
    const details: ConvDetails = {
      padding: args.padding(3),
      groups: args.count(4, 'groups', 1),
      dilation: isOld ? 1 : args.window(5, 'the dilation', 1),
      activation: args.activation(isOld ? 5 : 6, blocks.activation),
    };
    return [(x) => blocks.conv('', x, channels, kernel, stride, details), stride];
  }),
  DWConv: stacked((args, { blocks }) => {
    const [channels, kernel, stride] = convWindow(args);
    const details = { dilation: args.window(3, 'the dilation', 1), activation: args.activation(4, blocks.activation) };
    return [(x) => blocks.depthwiseConv('', x, channels, kernel, stride, details), stride];
  }),
  GhostConv: stacked((args, { blocks }) => {
    const [channels, kernel, stride] = convWindow(args);
    const details = { groups: args.count(3, 'groups', 1), activation: args.activation(4, blocks.activation) };
    return [(x) => blocks.ghostConv('', x, channels, kernel, stride, details), stride];
  }),
  Focus: stacked((args, { blocks }) => {
    const [channels, kernel, stride] = convWindow(args);
    return [(x) => blocks.conv('conv', spaceToDepth(x), channels, kernel, stride), 2 * stride];
  }),
  Bottleneck: stacked((args, { blocks, firstKernel }) => {
    const channels = args.channels();
    const expansion = firstKernel === 1 ? args.expansion(3) : 0.5;
    const options = { shortcut: args.flag(1, 'shortcut', true), groups: args.count(2, 'groups', 1), expansion };
    return [(x) => blocks.bottleneck(x, channels, { ...options, firstKernel })];
  }),
  GhostBottleneck: stacked((args, { blocks }) => {
    const [channels, kernel] = [args.channels(), args.window(1, 'the kernel', 3)];
    const stride = args.place.whole('the stride', args.at(2) ?? 1, 1, 2);
    return [
      (x) => blocks.ghostBottleneck(stride === 1 ? ofWidth(args, x, channels) : x, channels, kernel, stride),
      stride,
    ];
  }),
  SPP: stacked((args, { blocks }) => {
    const [channels, kernels] = [args.channels(), args.windows(1, 'the kernels', 1, [5, 9, 13])];
    return [(x) => blocks.spp(x, channels, kernels)];
  }),
  SPPF: stacked((args, { blocks }) => {
    const [channels, kernel, pools] = [
      args.channels(),
      args.window(1, 'the kernel', 5),
      args.window(2, 'the pools', 3),
    ];
    const shortcut = args.flag(3, 'shortcut', false);
    return [(x) => blocks.sppf(x, channels, kernel, pools, shortcut)];
  }),

  BottleneckCSP: crossStage('bottleneckCsp', true, null),
  C3: crossStage('c3', true, 1),
  C2: crossStage('c2', true, 3),
  C2f: crossStage('c2f', false, 3),
  C3Ghost: (args, { blocks }, repeats) => {
    const [channels, expansion] = [args.channels(), args.expansion(3)];
    const unit: Unit = (x) => blocks.ghostBottleneck(x, channelsOf(x));
    return { run: ([x]) => blocks.c3(x!, channels, repeats, unit, expansion) };
  },
  C3TR: (args, { blocks }, repeats) => {
    const [channels, expansion] = [args.channels(), args.expansion(3)];
    const inner: Unit = (x) => child('m', x, () => transformerBlock(x, repeats));
    return { run: ([x]) => blocks.c3Around(x!, channels, inner, expansion) };
  },
  C3k2: (args, { blocks, size }, repeats) => {
    const [channels, expansion] = [args.channels(), args.expansion(2)];
    const isNested = args.flag(1, 'c3k', false) || 'mlx'.includes(size);
    const unit = args.flag(3, 'attn', false) ? attendingBottleneck(blocks) : blocks.c3kUnit(isNested);
    return { run: ([x]) => blocks.c2f(x!, channels, repeats, unit, expansion) };
  },
  C2PSA: (args, { blocks }, repeats) => {
    const [channels, expansion] = [args.channels(), args.expansion(1)];
    return { run: ([x]) => blocks.c2(ofWidth(args, x!, channels), channels, repeats, psaUnit(blocks), expansion) };
  },
  A2C2f: areaStage,

  Concat: (args) => {
    args.place.whole('the dimension', args.at(0) ?? 1, 1, 1);
    return {
      run(parts) {
        args.place.checkSameArea(parts);
        return concat(parts);
      },
    };
  },
  'nn.Upsample': stacked((args) => {
    if (args.at(0) !== undefined) throw args.place.error('nn.Upsample is supported with a size of None and a factor');
    const factor = args.window(1, 'the factor');
    args.place.choose('mode', args.at(2) ?? 'nearest', { nearest: true, bilinear: true, bicubic: true });
    return [(x) => upsample(x, factor), 1 / factor];
  }),
  'nn.ConvTranspose2d': stacked((args) => {
    const [channels, kernel, stride] = convWindow(args);
    if (kernel === stride && !args.padding(3)) return [(x) => convTranspose2d(x, channels, stride), 1 / stride];
    throw args.place.error('nn.ConvTranspose2d is supported with a kernel equal to its stride, and no padding');
  }),
  'nn.MaxPool2d': stacked((args) => {
    const kernel = args.window(0, 'the kernel');
    const window = { kernel, stride: args.window(1, 'the stride', kernel), padding: args.padding(2) ?? 0 };
    return [(x) => maxPool(x, window), window.stride];
  }),
  'nn.ZeroPad2d': stacked((args) => {
    const sides =
      typeof args.at(0) === 'number' ? Array<number>(4).fill(args.padding(0)!) : args.windows(0, 'the sides', 0);
    const [left, right, top, bottom] = args.place.list('the sides', sides, 4, 4) as [number, number, number, number];
    return [(x) => pad(x, top + bottom, left + right)];
  }),
  'nn.BatchNorm2d': stacked(() => [batchNorm]),
  'nn.Identity': stacked(() => [(x) => x]),
};

/** A module that is repeated whole. The others repeat a unit inside them. */
function stacked(read: (args: Arguments, dialect: Dialect) => [unit: Unit, stride?: number]): Module {
  return (args, dialect, repeats) => {
    const [unit, stride = 1] = read(args, dialect);
    return { stride: stride ** repeats, run: ([x]) => (repeats === 1 ? unit(x!) : repeat('', x!, repeats, unit)) };
  };
}

function crossStage(block: CrossStage, hasShortcut: boolean, kernel: number | null): Module {
  return (args, { blocks, firstKernel }, repeats) => {
    const [channels, expansion] = [args.channels(), args.expansion(3)];
    const unit = blocks.unit({
      shortcut: args.flag(1, 'shortcut', hasShortcut),
      groups: args.count(2, 'groups', 1),
      firstKernel: kernel ?? firstKernel,
    });
    return { run: ([x]) => blocks[block](x!, channels, repeats, unit, expansion) };
  };
}

function areaStage(args: Arguments, { blocks, size }: Dialect, repeats: number): Step<null> {
  const { place } = args;
  if ('lx'.includes(size)) args.append(true, 1.2);
  const [channels, attends] = [args.channels(), args.flag(1, 'a2', true)];
  const areas = Math.max(1, place.whole('the number of areas', args.at(2) ?? 1, -1, LIMITS.window));
  const hasShortcut = args.flag(3, 'residual', false) && attends;
  const mlpRatio = place.positive('the MLP ratio', args.at(4) ?? 2, 16);
  const hidden = Math.floor(channels * args.expansion(5));
  if (hidden % CHANNELS_PER_AREA_HEAD !== 0) {
    throw place.error(`its hidden channels must be a multiple of ${CHANNELS_PER_AREA_HEAD}; got ${hidden}`);
  }
  const unit = attends ? areaUnit(blocks, areas, mlpRatio) : blocks.c3kUnit(true);
  return {
    run([x]) {
      const y = blocks.gather([blocks.conv('cv1', x!, hidden)], channels, repeats, unit);
      return hasShortcut ? scaledShortcut(ofWidth(args, x!, channels), y) : y;
    },
  };
}

function convWindow(args: Arguments): [channels: number, kernel: number, stride: number] {
  return [args.channels(), args.window(1, 'the kernel', 1), args.window(2, 'the stride', 1)];
}

function ofWidth({ place }: Arguments, x: Tensor, channels: number): Tensor {
  if (channelsOf(x) === channels) return x;
  throw place.error(`this module cannot change the number of channels, here from ${channelsOf(x)} to ${channels}`);
}
