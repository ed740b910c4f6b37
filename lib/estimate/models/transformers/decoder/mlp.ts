import { multiply } from '../../../graph/elementwise';
import { sizeOf, type Tensor } from '../../../graph/graph';
import { split } from '../../../graph/layout';
import { projection } from '../../../graph/projection';
import type { Activation } from '../activations';
import type { MlpNames } from './family';
import type { Decoder } from './read';

interface MlpOptions {
  names?: MlpNames;
  inner?: number;
  /** That many MLPs, among which the rows of the input are shared out. */
  experts?: number;
}

export function mlp(module: string, x: Tensor, model: Decoder, options: MlpOptions = {}): Tensor {
  const { names = model.family.mlp, inner = model.inner, experts } = options;
  const { activation, biases, width } = model;
  const project = (name: string, input: Tensor, features: number): Tensor =>
    projection(`${module}.${name}`, input, features, { bias: biases.mlp, ...(experts && { experts }) });
  const widen = (): Tensor => {
    if (names.isPacked) return gateHalves(project(names.up, x, 2 * inner), activation);
    if (!names.gate) return activation(project(names.up, x, inner));
    return multiply(activation(project(names.gate, x, inner)), project(names.up, x, inner));
  };
  return project(names.down, widen(), width);
}

export function gateHalves(packed: Tensor, activation: Activation): Tensor {
  const half = sizeOf(packed, -1) / 2;
  const [gate, up] = split(packed, [half, half], -1);
  return multiply(activation(gate!), up!);
}
