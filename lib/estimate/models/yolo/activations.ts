import { autocastUp } from '../../graph/casts';
import { multiply, outputActivation, relu, smoothActivation } from '../../graph/elementwise';
import type { Tensor } from '../../graph/graph';
import { smoothInPlace } from '../image-layers';

export type Activation = (x: Tensor) => Tensor;

export const identity: Activation = (x) => x;

/** The trainers switch it to in place. */
export const silu: Activation = smoothInPlace;

export const leakyRelu: Activation = relu;

export const sigmoid: Activation = (x) => outputActivation(x);

/** `x * tanh(softplus(x))` in three ops, as YOLOR runs it without mish-cuda. Autocast makes all three fp32. */
export const unfusedMish: Activation = (x) => multiply(x, outputActivation(smoothActivation(autocastUp(x))));
