// A product with a parameter that is in no linear module, as transformers 5 has for routers and stacks of experts.
// bitsandbytes never reaches it. PEFT adapts it by building the whole adapted weight, which the product then keeps.
import { hasTransformers, type Settings } from '../settings';
import { cast } from './casts';
import { linear } from './dense';
import { add, savedFactors } from './elementwise';
import { sizeOf, type Tensor } from './graph';
import { ALL_LINEAR, isNamedBy, joinPath } from './modules';
import { adapterTypeOf } from './projection';

export interface BareOptions {
  bias?: boolean | undefined;
  /** That many matrices, among which the rows of the input are shared out. */
  experts?: number;
  /** Of the linear modules that transformers 4 had in its place. */
  formerNames?: readonly string[] | undefined;
  /** PEFT knows that it stands for them. */
  isRenamedByPeft?: boolean | undefined;
}

export function bareProjection(name: string, x: Tensor, features: number, options: BareOptions): Tensor {
  const { graph } = x;
  const { bias = false, experts, formerNames = [] } = options;
  return graph.module(name, () => {
    const parent = graph.path.slice(0, graph.path.lastIndexOf('.'));
    const formerPaths = formerNames.map((former) => joinPath(parent, former));
    graph.projections.push(graph.path, ...formerPaths);
    const stored = graph.parameter([...(experts === undefined ? [] : [experts]), features, sizeOf(x, -1)]);
    const rank = rankOf(graph.settings, graph.path, options.isRenamedByPeft ? formerPaths : []);
    const weight = rank > 0 ? adapted(stored, rank) : stored;
    return experts === undefined ? linear(x, features, { bias, weight }) : groupedProduct(x, weight, bias);
  });
}

/** Since the time of transformers 5.6, PEFT follows the former names. It refuses to with dropout. */
export function followsFormerNames(settings: Settings): boolean {
  return hasTransformers(settings, 5, 6) && settings.lora?.dropout === 0;
}

/** As PEFT's `target_parameters` spells it. A bare `down_proj` is a module's name. */
export function namesExpertParameter(target: string): boolean {
  return /\bexperts\.(gate_up|down)_proj$/.test(target);
}

function rankOf(settings: Settings, path: string, formerPaths: readonly string[]): number {
  const { rank = 0, targets = [] } = settings.lora ?? {};
  const isFormerTarget = (target: string): boolean =>
    target === ALL_LINEAR || formerPaths.some((former) => isNamedBy(former, target));
  if (formerPaths.length > 0 && followsFormerNames(settings) && targets.some(isFormerTarget)) {
    return rank * formerPaths.length;
  }
  return targets.some((target) => namesExpertParameter(target) && isNamedBy(path, target)) ? rank : 0;
}

function adapted(weight: Tensor, rank: number): Tensor {
  const { graph, shape } = weight;
  const factor = (name: string, dimension: number): Tensor => {
    const options = { dtype: adapterTypeOf(graph), isFrozen: false };
    return cast(
      graph.module(name, () => graph.parameter(shape.with(dimension, rank), options)),
      weight.dtype,
    );
  };
  const factors = [factor('lora_B', -1), factor('lora_A', -2)];
  const inputs = [weight, ...factors];
  return graph.run({ inputs, outputs: [graph.result(shape, weight.dtype, inputs)], saves: factors, usesBlas: true });
}

/** Autocast does not know this kernel, so it runs in the type of the weights. */
function groupedProduct(x: Tensor, weight: Tensor, hasBias: boolean): Tensor {
  const { graph } = x;
  const inputs = [cast(x, weight.dtype), weight] as const;
  const output = graph.result(x.shape.with(-1, sizeOf(weight, -2)), weight.dtype, inputs);
  graph.run({ inputs, outputs: [output], saves: savedFactors(...inputs), usesBlas: true });
  if (!hasBias) return output;
  const table = graph.parameter(weight.shape.slice(0, -1));
  const biases = graph.run({ inputs: [table], outputs: [graph.result(output.shape, table.dtype, [table])] });
  return add(output, biases, { inPlace: true });
}
