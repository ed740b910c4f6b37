import { smoothActivation } from '../../../graph/elementwise';
import { identity, leakyRelu, sigmoid, silu, type Activation } from '../activations';
import type { Scale } from '../scale';
import { BOOLEANS, LIMITS, type Place } from './layers';

const ACTIVATIONS: Readonly<Record<string, Activation>> = {
  SiLU: silu,
  Hardswish: silu,
  ReLU6: silu,
  ReLU: leakyRelu,
  LeakyReLU: leakyRelu,
  Mish: smoothActivation,
  GELU: smoothActivation,
  ELU: smoothActivation,
  Sigmoid: sigmoid,
  Identity: identity,
};

/** From the Python expression that builds it, such as `nn.LeakyReLU(0.1)`. */
export function activationNamed(place: Place, expression: unknown): Activation {
  const name = typeof expression === 'string' ? /^(?:torch\.)?(?:nn\.)?(\w*)/i.exec(expression)![1] : expression;
  return place.choose('activation', name, ACTIVATIONS);
}

/** The last item of a layer's row: the positional arguments of a Python constructor. */
export class Arguments {
  readonly place: Place;
  #values: readonly unknown[];
  readonly #scale: Scale;
  #readCount = 0;

  constructor(place: Place, values: readonly unknown[], scale: Scale) {
    this.place = place;
    this.#values = values;
    this.#scale = scale;
  }

  /** Undefined where it is left out or None. Words are in lower case. */
  at(index: number): unknown {
    const value = this.#values[index] ?? undefined;
    this.#readCount = Math.max(this.#readCount, index + 1);
    if (typeof value !== 'string') return value;
    if (/^-?\d+(\.\d+)?$/.test(value)) return Number(value);
    return value.toLowerCase() === 'none' ? undefined : value.toLowerCase();
  }

  /** As Ultralytics adds to what a file gives, wherever that ends. */
  append(...values: unknown[]): void {
    this.#values = [...this.#values, ...values];
  }

  channels(index = 0, fallback?: number): number {
    return this.#scale.channels(this.count(index, 'the number of channels', fallback));
  }

  count(index: number, name: string, fallback?: number): number {
    return this.place.whole(name, this.at(index) ?? fallback, 1, LIMITS.channels);
  }

  window(index: number, name: string, fallback?: number): number {
    return this.place.whole(name, this.at(index) ?? fallback, 1, LIMITS.window);
  }

  padding(index: number): number | undefined {
    const value = this.at(index);
    return value === undefined ? undefined : this.place.whole('the padding', value, 0, LIMITS.window);
  }

  windows(index: number, name: string, min: number, fallback?: number[]): number[] {
    const sizes = this.place.list(name, this.at(index) ?? fallback, 1, LIMITS.links);
    return sizes.map((size) => this.place.whole(`each of ${name}`, size, min, LIMITS.window));
  }

  expansion(index: number): number {
    return this.place.positive('the expansion', this.at(index) ?? 0.5, 16);
  }

  flag(index: number, name: string, fallback: boolean): boolean {
    return this.place.flag(name, this.at(index) ?? fallback);
  }

  activation(index: number, usual: Activation): Activation {
    const flag = BOOLEANS.get(this.at(index) ?? true);
    return flag === undefined ? activationNamed(this.place, this.at(index)) : flag ? usual : identity;
  }

  /** An argument that nothing read could change the layer unseen. */
  checkAllRead(module: string): void {
    if (this.#values.length <= this.#readCount) return;
    throw this.place.error(
      `${module} is supported with up to ${this.#readCount} arguments; got ${this.#values.length}`,
    );
  }
}
