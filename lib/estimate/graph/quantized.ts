// bitsandbytes' linear layers.
import type { Quantization } from '../../contract/job';
import { cast } from './casts';
import { bytesOf, elementsOf, sizeOf, type Graph, type Parameter, type Shape, type Tensor } from './graph';

/** Weights for each scale, and under double quantization scales for each scale of their own. */
const BLOCK = 64;
const SCALE_BLOCK = 256;

export function quantizedWeight(graph: Graph, shape: Shape, quantization: Quantization): Parameter {
  const scales = Math.ceil(elementsOf(shape) / (quantization === 'int8' ? shape.at(-1)! : BLOCK));
  const weight = graph.parameter(shape, { bits: quantization === 'int8' ? 8 : 4, isFrozen: true });
  if (quantization === 'nf4-double') graph.buffer([scales], 'byte');
  graph.buffer([quantization === 'nf4-double' ? Math.ceil(scales / SCALE_BLOCK) : scales], 'float');
  return weight;
}

/** Each direction builds the whole matrix for a moment. A stack of experts builds one at a time. */
export function quantizedLinear(x: Tensor, weight: Parameter, hasBias: boolean): Tensor {
  const { graph } = x;
  const [matrix, features] = [weight.shape.slice(-2), sizeOf(weight, -2)];
  const halfMatrixBytes = bytesOf({ shape: matrix, dtype: 'half' });
  const is8Bit = weight.bits === 8;
  const input = is8Bit ? x : cast(x, 'half');
  const inputs = [input, weight, ...(hasBias ? [graph.parameter([...weight.shape.slice(0, -2), features])] : [])];
  const output = graph.result(x.shape.with(-1, features), input.dtype, inputs);
  graph.run({
    inputs,
    outputs: [output],
    usesBlas: true,
    saves: is8Bit ? [input] : [],
    // In 8 bits it is the input that is converted, to fp16 and then to bytes, and the product is summed in 32 bits.
    scratchBytes: is8Bit ? 3 * elementsOf(x.shape) + 4 * elementsOf(output.shape) : halfMatrixBytes,
    backwardScratchBytes: bytesOf({ shape: matrix, dtype: input.dtype }),
  });
  return cast(output, x.dtype);
}
