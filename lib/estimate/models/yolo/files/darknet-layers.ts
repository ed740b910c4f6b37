// The sections that a darknet .cfg may have, as YOLOR's PyTorch port runs them.
import { add, dropout, multiply, smoothActivation } from '../../../graph/elementwise';
import type { Graph, Tensor } from '../../../graph/graph';
import { slice } from '../../../graph/layout';
import { averagePool, channelsOf, maxPool } from '../../../graph/spatial';
import { conv, norm } from '../../image-layers';
import { identity, leakyRelu, sigmoid, unfusedMish, type Activation } from '../activations';
import { byAnchor } from '../anchor-head';
import { pad, spaceToDepth, upsample } from '../blocks';
import { controlChannels, implicit, type Routes } from '../routes';
import type { Section } from './darknet-text';
import { LIMITS, type Step } from './layers';

export interface Run {
  graph: Graph;
  routes: Routes;
  /** A section's `filters`, or where it feeds a [yolo], what the job's classes need. */
  filtersOf(section: Section): number;
}

/** A layer reads the one before it unless it gives `from`. */
type Reader = (section: Section, index: number) => Step<Run> & { from?: number[] };

const ACTIVATIONS: Readonly<Record<string, Activation>> = {
  linear: identity,
  leaky: leakyRelu,
  relu: leakyRelu,
  logistic: sigmoid,
  tanh: sigmoid,
  mish: unfusedMish,
  silu: smoothActivation,
  swish: smoothActivation,
  relu6: smoothActivation,
  gelu: smoothActivation,
};

export const READERS: Readonly<Record<string, Reader>> = {
  convolutional,
  conv: convolutional,
  maxpool,
  max: maxpool,
  route: (section, index) => route(section, index, section.whole('groups', 1, 1, LIMITS.channels)),
  route_lhalf: (section, index) => route(section, index, 2),
  shortcut,
  upsample: (section) => {
    const factor = windowOf(section, 'stride', 2);
    return { stride: 1 / factor, run: ([x]) => upsample(x!, factor) };
  },
  reorg,
  reorg3d: reorg,
  avgpool: () => ({ run: ([x]) => averagePool(x!, [1, 1]) }),
  dropout: () => ({ run: ([x]) => dropout(x!, 0.5) }),
  sam: (section, index) => byChannel(section, index, multiply),
  // Here the earlier layer is the feature map, and the one just before holds the factors.
  scale_channels: (section, index) => byChannel(section, index, (factors, x) => multiply(x, factors)),
  implicit_add: learntValues,
  implicit_mul: learntValues,
  shift_channels: (section, index) => byChannel(section, index, add),
  control_channels: (section, index) => byChannel(section, index, controlChannels),
  yolo: (section) => {
    const anchors = anchorsOf(section);
    return { run: ([x]) => byAnchor(x!, anchors) };
  },
};

export function anchorsOf(yolo: Section): number {
  return yolo.text('mask') === undefined ? yolo.whole('num', 1, 1, LIMITS.links) : yolo.list('mask').length;
}

export function filtersIn(section: Section): number {
  return section.whole('filters', undefined, 1, LIMITS.links * (LIMITS.classes + 5));
}

function convolutional(section: Section): Step<Run> {
  const [kernel, stride, dilation] = [
    windowOf(section, 'size', 1),
    windowOf(section, 'stride', 1),
    windowOf(section, 'dilation', 1),
  ];
  const isNormalized = section.whole('batch_normalize', 0, 0, 1) === 1;
  const margin = section.whole('pad', 0, 0, LIMITS.window)
    ? kernel >> 1
    : section.whole('padding', 0, 0, LIMITS.window);
  const groups = section.whole('groups', 1, 1, LIMITS.channels);
  const options = { kernel, stride, dilation, groups, padding: margin * dilation, bias: !isNormalized };
  const activation = activationOf(section, 'logistic');
  filtersIn(section);
  return {
    stride,
    run([x], run) {
      const y = conv('Conv2d', x!, run.filtersOf(section), options);
      return isNormalized ? activation(norm('BatchNorm2d', y)) : run.routes.keep(activation(y));
    },
  };
}

function maxpool(section: Section): Step<Run> {
  const stride = windowOf(section, 'stride', 1);
  const kernel = windowOf(section, 'size', stride);
  // An even kernel keeps the size only with one more row and column on one side.
  const isUneven = kernel % 2 === 0 && stride === 1;
  return {
    stride,
    run: ([x]) => maxPool(isUneven ? pad(x!, 1, 1) : x!, { kernel, stride, padding: (kernel - 1) >> 1 }),
  };
}

function route(section: Section, index: number, groups: number): ReturnType<Reader> {
  const share = (x: Tensor): Tensor => {
    if (channelsOf(x) % groups === 0) return slice(x, x.shape.with(1, channelsOf(x) / groups));
    throw section.place.error(`${channelsOf(x)} channels cannot be divided into ${groups} groups`);
  };
  return {
    from: section.links('layers', index),
    run(parts, { routes }) {
      section.place.checkSameArea(parts);
      return routes.join(groups === 1 ? parts : parts.map(share));
    },
  };
}

function shortcut(section: Section, index: number): ReturnType<Reader> {
  const activation = activationOf(section, 'linear');
  return {
    from: [index - 1, ...section.links('from', index)],
    run(parts, { routes }) {
      section.place.checkSameArea(parts);
      // The sum has the channels of the layer just before.
      const addTo = (x: Tensor, y: Tensor): Tensor =>
        routes.shortcut(x, channelsOf(y) > channelsOf(x) ? slice(y, x.shape) : y);
      return activation(parts.reduce(addTo));
    },
  };
}

function reorg(section: Section): Step<Run> {
  const stride = windowOf(section, 'stride', 2);
  return { stride, run: ([x]) => spaceToDepth(x!, stride) };
}

function learntValues(section: Section): ReturnType<Reader> {
  filtersIn(section);
  return { from: [], run: (_, run) => implicit(run.graph, run.filtersOf(section)) };
}

function byChannel(section: Section, index: number, combine: (x: Tensor, y: Tensor) => Tensor): ReturnType<Reader> {
  return {
    from: [index - 1, section.links('from', index)[0]!],
    run([x, y], { routes }) {
      if (channelsOf(x!) === channelsOf(y!)) return combine(x!, routes.keep(y!));
      throw section.place.error(`it combines ${channelsOf(x!)} channels with ${channelsOf(y!)}`);
    },
  };
}

function windowOf(section: Section, key: string, fallback: number): number {
  return section.whole(key, fallback, 1, LIMITS.window);
}

function activationOf(section: Section, fallback: string): Activation {
  return section.placeOf('activation').choose('activation', section.text('activation') ?? fallback, ACTIVATIONS);
}
