// Layers over the last dimension.
import { hasTorch } from '../settings';
import { autocastDown, autocastUp, cast } from './casts';
import { like, multiply, outputActivation, power, reduce, savedFactors } from './elementwise';
import { bytesOf, sizeOf, type DType, type Tensor } from './graph';

export interface LinearOptions {
  bias?: boolean;
  /** An existing parameter. One of three dimensions is a stack of experts, each with its own bias. */
  weight?: Tensor;
}

export function linear(x: Tensor, features: number, options: LinearOptions = {}): Tensor {
  const { graph } = x;
  const { bias = true, weight = graph.parameter([features, sizeOf(x, -1)]) } = options;
  const biases = bias ? [autocastDown(graph.parameter([...weight.shape.slice(0, -2), features]))] : [];
  const [matrix, input] = [autocastDown(weight), autocastDown(x)];
  const inputs = [input, matrix, ...biases];
  const output = graph.result(x.shape.with(-1, features), matrix.dtype, inputs);
  return graph.run({ inputs, outputs: [output], saves: savedFactors(input, matrix), usesBlas: true });
}

/** `a` is ... x n x k and `b` is ... x k x m. */
export function matmul(a: Tensor, b: Tensor): Tensor {
  const [left, right] = [autocastDown(a), autocastDown(b)];
  const inputs = [left, right];
  const output = a.graph.result(a.shape.with(-1, sizeOf(b, -1)), left.dtype, inputs);
  return a.graph.run({ inputs, outputs: [output], saves: savedFactors(left, right), usesBlas: true });
}

export function embedding(ids: Tensor, table: Tensor): Tensor {
  const output = ids.graph.result([...ids.shape, sizeOf(table, 1)], table.dtype, [table]);
  return ids.graph.run({ inputs: [ids, table], outputs: [output], saves: [ids] });
}

/**
 * An embedding table that also makes the logits. The gradient from the logits waits for the whole backward pass.
 * It is a transposed view, unless autocast has converted it, so autograd sums the two in a third tensor.
 */
export function tied(table: Tensor): Tensor {
  const { graph } = table;
  const backwardScratchBytes = graph.autocast && table.dtype === 'float' ? 0 : bytesOf(table);
  return graph.run({ inputs: [table], outputs: [graph.alias(table, table.shape)], backwardScratchBytes });
}

export function layerNorm(x: Tensor): Tensor {
  const { graph } = x;
  const [input, features, rows] = [autocastUp(x), x.shape.slice(-1), x.shape.slice(0, -1)];
  const inputs = [input, graph.parameter(features), graph.parameter(features)];
  const saves = [input, graph.result(rows, 'float'), graph.result(rows, 'float')];
  return graph.run({ inputs, outputs: [graph.result(x.shape, input.dtype, inputs)], saves });
}

/** Llama's and T5's, written out in PyTorch ops. T5's widens only what it takes the variance of; Gemma's narrows last. */
export function rmsNorm(x: Tensor, { features = sizeOf(x, -1), widensInput = true, narrowsLast = false } = {}): Tensor {
  const { graph } = x;
  const wide = cast(x, 'float');
  const inverseRoot = outputActivation(reduce(power(wide), x.shape.with(-1, sizeOf(x, -1) / features)));
  const normalized = multiply(widensInput ? wide : x, inverseRoot);
  if (narrowsLast) return cast(multiply(graph.parameter([features]), normalized), x.dtype);
  return multiply(graph.parameter([features]), cast(normalized, widensInput ? x.dtype : graph.weightType));
}

export function softmax(x: Tensor): Tensor {
  return x.graph.autocast ? floatSoftmax(x) : softmaxAs(x, x.dtype);
}

/** The kernel writes fp32 straight from fp16, but not from bf16. */
export function floatSoftmax(x: Tensor): Tensor {
  return softmaxAs(x.graph.settings.precision.endsWith('bf16') ? cast(x, 'float') : x, 'float');
}

export function crossEntropy(logits: Tensor, labels: Tensor): Tensor {
  const { graph } = logits;
  const logarithms = like(logits);
  graph.run({ inputs: [logits], outputs: [logarithms], saves: savedBySoftmax(logits, logarithms) });
  const input = autocastUp(logarithms);
  return graph.run({ inputs: [input, labels], outputs: [graph.result([], input.dtype, [input])], saves: [input] });
}

export function softmaxAs(x: Tensor, dtype: DType): Tensor {
  const output = x.graph.result(x.shape, dtype, [x]);
  // CUDA's backward kernel is handed the product of the gradient and the output.
  const backwardScratchBytes = bytesOf(output);
  return x.graph.run({ inputs: [x], outputs: [output], saves: savedBySoftmax(x, output), backwardScratchBytes });
}

/** Before 1.11 the whole input was kept, only for its type. */
function savedBySoftmax(input: Tensor, output: Tensor): Tensor[] {
  return hasTorch(input.graph.settings, 1, 11) ? [output] : [input, output];
}
