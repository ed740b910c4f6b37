// A linear module with a name. This is the one place where LoRA and quantization reach a model.
import { hasTransformers } from '../settings';
import { cast } from './casts';
import { linear } from './dense';
import { add, dropout, scale, shift } from './elementwise';
import { sizeOf, type DType, type Graph, type Tensor } from './graph';
import { ALL_LINEAR, isNamedBy } from './modules';
import { quantizedLinear, quantizedWeight } from './quantized';

export interface ProjectionOptions {
  bias?: boolean;
  /** An existing parameter, which is never quantized. */
  weight?: Tensor;
  /** It makes the model's output, so neither quantization nor `all-linear` touches it. */
  isHead?: boolean;
  /** That many such modules, among which the rows of the input are shared out. */
  experts?: number;
}

export function projection(name: string, x: Tensor, features: number, options: ProjectionOptions = {}): Tensor {
  const { graph } = x;
  const { bias = true, weight, isHead = false, experts } = options;
  const { quantization, lora } = graph.settings;
  const stack = experts === undefined ? [] : [experts];
  return graph.module(name, () => {
    const { path } = graph;
    const shape = [...stack, features, sizeOf(x, -1)];
    const isQuantized = quantization !== null && !isHead && !weight && !graph.isCopiedForTraining;
    const output = isQuantized
      ? quantizedLinear(x, quantizedWeight(graph, shape, quantization), bias)
      : linear(x, features, { bias, weight: weight ?? graph.parameter(shape) });
    graph.projections.push(path);
    const isTarget = lora?.targets.some((target) => (target === ALL_LINEAR ? !isHead : isNamedBy(path, target)));
    return isTarget ? adapted(x, output, stack, isQuantized) : output;
  });
}

/** The adapters of a head whose product a loss works out by itself. */
export function headAdapters(graph: Graph, rows: number, columns: number): Tensor[] {
  const {
    path,
    settings: { lora },
  } = graph;
  graph.projections.push(path);
  if (!lora?.targets.some((target) => isNamedBy(path, target))) return [];
  const options = { dtype: adapterTypeOf(graph), isFrozen: false };
  return [graph.parameter([lora.rank, columns], options), graph.parameter([rows, lora.rank], options)];
}

/** Under LoRA, PEFT trains a copy of a classification head, and keeps the frozen original. */
export function classifier(name: string, x: Tensor, features: number, { bias = true } = {}): Tensor {
  return x.graph.module(name, () => linear(x, features, { bias }), { isAlwaysTrained: true });
}

/** Each adapter keeps a copy of its input in its own type, but for a quantized layer's under autocast. */
function adapted(x: Tensor, output: Tensor, stack: readonly number[], isQuantized: boolean): Tensor {
  const { graph } = x;
  const { rank, dropout: probability } = graph.settings.lora!;
  const dtype = adapterTypeOf(graph);
  const project = (name: string, input: Tensor, features: number): Tensor =>
    graph.module(name, () => {
      const weight = graph.parameter([...stack, features, sizeOf(input, -1)], { dtype, isFrozen: false });
      return linear(input, features, { bias: false, weight });
    });
  const base = isQuantized ? shift(output) : output;
  const input = isQuantized && graph.autocast ? x : cast(x, dtype);
  const update = scale(project('lora_B', project('lora_A', dropout(input, probability), rank), sizeOf(output, -1)));
  const result = cast(add(base, isQuantized && !graph.autocast ? cast(update, base.dtype) : update), output.dtype);
  graph.hold(input);
  return result;
}

/** PEFT has widened adapters to fp32 since the time of transformers 4.43. */
export function adapterTypeOf({ settings, habits, weightType, hasMasterWeights }: Graph): DType {
  const { narrowsAdapters } = habits;
  const isNarrowed = narrowsAdapters === 'always' || (narrowsAdapters === 'if-quantized' && settings.quantization);
  return isNarrowed || hasMasterWeights || !hasTransformers(settings, 4, 43) ? weightType : 'float';
}
