// What .yaml and .cfg files have in common: a list of layers, each reading earlier ones.
import { WatchGpuError } from '../../../../contract/error';
import type { Graph, Tensor } from '../../../graph/graph';
import { areaOf } from '../../../graph/spatial';
import { nearest } from '../../../names';

export const LIMITS = {
  characters: 2 ** 20,
  layers: 2000,
  repeats: 100,
  /** Layers that one layer reads, and anchors in a cell. */
  links: 64,
  channels: 65_536,
  /** Kernel, stride, padding and dilation. */
  window: 128,
  totalStride: 4096,
  imageSide: 65_536,
  classes: 100_000,
} as const;

export const BOOLEANS = new Map<unknown, boolean>([
  ...[true, 1, 'true', 'yes', 'on'].map((word) => [word, true] as const),
  ...[false, 0, 'false', 'no', 'off'].map((word) => [word, false] as const),
]);

/** A spot in a file, and the checks that blame it. */
export class Place {
  readonly #name: string;

  constructor(name: string) {
    this.#name = name;
  }

  error(problem: string): WatchGpuError {
    return new WatchGpuError('bad-config', `${this.#name}: ${problem}.`);
  }

  whole(name: string, value: unknown, min: number, max: number): number {
    if (typeof value === 'number' && Number.isInteger(value) && value >= min && value <= max) return value;
    throw this.error(`${name} must be a whole number from ${min} to ${max}; got ${quote(value)}`);
  }

  positive(name: string, value: unknown, max: number): number {
    if (typeof value === 'number' && value > 0 && value <= max) return value;
    throw this.error(`${name} must be a number above 0 and up to ${max}; got ${quote(value)}`);
  }

  flag(name: string, value: unknown): boolean {
    const flag = BOOLEANS.get(typeof value === 'string' ? value.toLowerCase() : value);
    if (flag === undefined) throw this.error(`${name} must be True or False; got ${quote(value)}`);
    return flag;
  }

  list(name: string, value: unknown, min: number, max: number): readonly unknown[] {
    // Spreading turns the holes of a sparse array into values that the checks can see.
    if (Array.isArray(value) && value.length >= min && value.length <= max) return [...(value as unknown[])];
    throw this.error(`${name} must be a list of ${min === max ? min : `${min} to ${max}`} items; got ${quote(value)}`);
  }

  /** Finds `name` in `table` without regard to case. */
  choose<Entry>(kind: string, name: unknown, table: Readonly<Record<string, Entry>>): Entry {
    const [known, wanted] = [Object.keys(table), typeof name === 'string' ? name.toLowerCase() : ''];
    const match = Object.hasOwn(table, wanted) ? wanted : known.find((key) => key.toLowerCase() === wanted);
    if (match !== undefined) return table[match]!;
    throw this.error(`unknown ${kind} ${quote(name)}; the nearest that are supported are ${nearest(wanted, known)}`);
  }

  /** The position of an earlier layer, given as such or counted back from `index`. -1 is the image. */
  link(value: unknown, index: number): number {
    const given = this.whole('a reference to a layer', value, -LIMITS.layers, LIMITS.layers);
    const position = given < 0 ? index + given : given;
    if (position < index && position >= (index === 0 ? -1 : 0)) return position;
    throw this.error(`layer ${index} refers to ${given}, which is not an earlier layer`);
  }

  checkSameArea(parts: readonly Tensor[]): void {
    const areas = new Set(parts.map((part) => areaOf(part).join(' x ')));
    if (areas.size > 1) throw this.error(`it joins feature maps of different sizes (${[...areas].join(' and ')})`);
  }
}

export interface Step<Context> {
  /** How many times smaller the output's sides are than the first input's. Default: 1. */
  stride?: number;
  run(inputs: Tensor[], context: Context): Tensor;
}

export interface Layer<Context> extends Step<Context> {
  place: Place;
  from: readonly number[];
}

/** The image's sides have to be a multiple of this for the feature maps to line up. */
export function totalStride(layers: readonly Layer<never>[]): number {
  const strides: number[] = [];
  for (const { from, stride = 1, place } of layers) {
    strides.push(stride * (strides[from[0] ?? -1] ?? 1));
    if (strides.at(-1)! > LIMITS.totalStride) throw place.error(`the total stride is over ${LIMITS.totalStride}`);
  }
  return Math.ceil(Math.max(1, ...strides));
}

/** Each layer is a block in the list of this name. Returns their outputs. */
export function runLayers<Context>(
  list: string,
  layers: readonly Layer<Context>[],
  images: Tensor,
  context: Context,
): Tensor[] {
  const outputs: Tensor[] = [];
  for (const layer of layers) {
    const known = images.graph.parameters.length;
    const inputs = layer.from.map((position) => outputs[position] ?? images);
    outputs.push(images.graph.block(`${list}.${outputs.length}`, () => layer.run(inputs, context)));
    images.graph.hold(...inputs);
    checkWeights(layer.place, images.graph, known);
  }
  return outputs;
}

export function quote(value: unknown): string {
  if (typeof value === 'string') return JSON.stringify(value.slice(0, 60));
  if (Array.isArray(value)) return `a list of ${value.length}`;
  if (typeof value === 'number' || typeof value === 'boolean') return String(value);
  return value === undefined || value === null ? 'nothing' : 'a mapping';
}

export function checkWeights(place: Place, { parameters }: Graph, start: number): void {
  for (let i = start; i < parameters.length; i++) {
    if (parameters[i]!.shape.every((size) => Number.isInteger(size) && size > 0)) continue;
    throw place.error('its channels are too few, or cannot be divided among its groups');
  }
}
