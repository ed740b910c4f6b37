import { add, multiply, outputActivation, power, scale, shift, smoothActivation } from '../../graph/elementwise';
import type { Tensor } from '../../graph/graph';

export type Activation = (x: Tensor) => Tensor;

/** By their names in transformers. */
export const ACTIVATIONS: Readonly<Record<string, Activation>> = {
  gelu: smoothActivation,
  gelu_fast: fastGelu,
  gelu_new: writtenOutGelu,
  gelu_pytorch_tanh: smoothActivation,
  quick_gelu: (x) => multiply(x, outputActivation(scale(x))),
  relu: (x) => outputActivation(x),
  relu2: (x) => power(outputActivation(x)),
  silu: smoothActivation,
  swish: smoothActivation,
  mish: smoothActivation,
  tanh: (x) => outputActivation(x),
};

/** GELU's tanh formula in eight ops. It keeps four tensors where the fused kernel keeps one. */
function writtenOutGelu(x: Tensor): Tensor {
  const half = scale(x);
  const tanh = outputActivation(scale(add(x, scale(power(x)))));
  return multiply(half, shift(tanh));
}

/** GPT-NeoX-20B's: the same formula with products for the power, each of which keeps both factors. */
function fastGelu(x: Tensor): Tensor {
  const half = scale(x);
  const tanh = outputActivation(multiply(scale(x), shift(multiply(scale(x), x))));
  return multiply(half, shift(tanh));
}
