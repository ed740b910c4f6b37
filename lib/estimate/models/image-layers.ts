// Layers over images, each as the child module of the given name.
import { relu, smoothActivation } from '../graph/elementwise';
import { elementsOf, sizeOf, type Tensor } from '../graph/graph';
import { view } from '../graph/layout';
import { averagePool, batchNorm, conv2d, type ConvOptions } from '../graph/spatial';

export type Unit = (x: Tensor) => Tensor;

/** The names of a convolution and of its batch norm. */
export type PairNames = readonly [conv: string, norm: string];

/** Its caller holds the input until it returns, which shows where frozen layers save nothing. */
export function child(name: string, x: Tensor, unit: Unit): Tensor {
  const output = x.graph.module(name, () => unit(x));
  x.graph.hold(x);
  return output;
}

export function conv(name: string, x: Tensor, channels: number, options: ConvOptions): Tensor {
  return x.graph.module(name, () => conv2d(x, channels, options));
}

/** A 1 x 1 convolution with a bias. */
export function pointwise(name: string, x: Tensor, channels: number): Tensor {
  return conv(name, x, channels, { kernel: 1, bias: true });
}

export function norm(name: string, x: Tensor): Tensor {
  return x.graph.module(name, () => batchNorm(x));
}

export function convNorm([convName, normName]: PairNames, x: Tensor, channels: number, options: ConvOptions): Tensor {
  return norm(normName, conv(convName, x, channels, options));
}

/** SiLU or ReLU6 in place, which saves memory only where there is no backward pass. */
export function smoothInPlace(x: Tensor): Tensor {
  return x.needsGradient ? smoothActivation(x) : relu(x);
}

export function flatten(x: Tensor): Tensor {
  return view(x, [sizeOf(x, 0), elementsOf(x.shape.slice(1))]);
}

export function globalPool(x: Tensor): Tensor {
  return flatten(averagePool(x, [1, 1]));
}
