// Checked access to the keys of a launch file, or to flags, whose values are all text.
import { WatchGpuError } from '../../contract/error';
import { wrongType } from '../../contract/misuse';
import { isRecord } from '../../contract/schemas';

export type Values = Readonly<Record<string, unknown>>;

const NOTHING = /^(?:|none|null)$/i;
const ON = /^(?:true|t|yes|y|on|1)$/i;
const OFF = /^(?:false|f|no|n|off|0)$/i;
/** How far YAML's merge keys and OmegaConf's `${key}` are followed. */
const MOST_HOPS = 8;
const MOST_ITEMS = 1000;
const LONGEST_TEXT = 1000;

/** Each reader takes the first of its keys that has a value. `a.b` is a key within another. */
export class Keys {
  /** For messages: the file's path, or words for the command. */
  readonly source: string;
  readonly #layers: readonly Values[];
  readonly #asked = new Set<string>();

  /** The earlier layer overrides the later. */
  constructor(source: string, ...layers: Values[]) {
    this.source = source;
    this.#layers = layers.map(withMergeKeys);
  }

  /** Whether one is written, if only as null. */
  has(...names: string[]): boolean {
    return names.some((name) => this.#find(name) !== undefined);
  }

  raw(...names: string[]): unknown {
    return this.#first(names)[1];
  }

  /** Whether it is anything but absent, false, 0 or empty. */
  isOn(...names: string[]): boolean {
    return names.map((name) => isOn(this.raw(name))).includes(true);
  }

  text(...names: string[]): string | undefined {
    return this.#read(names, 'text', (value) => scalar(value)?.trim());
  }

  /** Text that is one of a few words. */
  word(...names: string[]): string | undefined {
    return this.text(...names)?.toLowerCase();
  }

  flag(...names: string[]): boolean | undefined {
    return this.#read(names, 'true or false', (value) => {
      const text = scalar(value) ?? '';
      return ON.test(text) || (OFF.test(text) ? false : undefined);
    });
  }

  number(...names: string[]): number | undefined {
    return this.#read(names, 'a number', numberOf);
  }

  count(...names: string[]): number | undefined {
    return this.#read(names, 'a whole number', (value) => {
      const number = numberOf(value) ?? NaN;
      return Number.isInteger(number) && number >= 0 ? number : undefined;
    });
  }

  /** Also from `a,b`, `a b` and `['a', 'b']`. */
  list(...names: string[]): string[] | undefined {
    return this.#read(names, `a list of at most ${MOST_ITEMS} names`, (value) => {
      const items = Array.isArray(value) ? value.map(scalar) : scalar(value)?.match(/[^\s,'"[\]]+/g);
      return items && items.length <= MOST_ITEMS && !items.includes(undefined) ? (items as string[]) : undefined;
    });
  }

  /** The keys within a key. `prefix` is optional on each of them. */
  section(name: string, prefix = ''): Keys {
    this.#asked.add(name);
    const layers = this.#layers.flatMap((layer) => {
      const dotted = Object.entries(layer).filter(([key]) => key.startsWith(`${name}.`));
      const own = Object.fromEntries(dotted.map(([key, value]) => [key.slice(name.length + 1), value]));
      return [own, isRecord(layer[name]) ? withMergeKeys(layer[name]) : {}];
    });
    return new Keys(this.source, ...layers).without(prefix);
  }

  without(prefix: string): Keys {
    const strip = ([key, value]: [string, unknown]) => [key.startsWith(prefix) ? key.slice(prefix.length) : key, value];
    const layers = this.#layers.map((layer) => Object.fromEntries(Object.entries(layer).map(strip)) as Values);
    return new Keys(this.source, ...layers);
  }

  /** The keys of this kind that are on, and that no reader has asked for. */
  unread(kind: RegExp): string[] {
    const names = new Set(this.#layers.flatMap((layer) => Object.keys(layer)));
    return [...names].filter((name) => kind.test(name) && !this.#asked.has(name) && this.isOn(name));
  }

  refuse(reason: string): WatchGpuError {
    return new WatchGpuError('bad-config', `${this.source}: ${reason}.`);
  }

  #read<Value>(names: string[], accepted: string, convert: (value: unknown) => Value | undefined): Value | undefined {
    const [name, value] = this.#first(names);
    if (value === undefined) return undefined;
    const converted = convert(value);
    if (converted === undefined) throw this.refuse(wrongType(name, accepted, value).message);
    return converted;
  }

  #first(names: string[]): [name: string, value: unknown] {
    for (const name of names) this.#asked.add(name);
    for (const name of names) {
      const value = this.#interpolate(this.#find(name));
      if (value !== undefined && value !== null && !(typeof value === 'string' && NOTHING.test(value)))
        return [name, value];
    }
    return ['', undefined];
  }

  #find(name: string): unknown {
    const step = (value: unknown, key: string): unknown => {
      const values = isRecord(value) ? withMergeKeys(value) : {};
      return Object.hasOwn(values, key) ? values[key] : undefined;
    };
    const found = this.#layers.flatMap((layer) => [step(layer, name), name.split('.').reduce(step, layer)]);
    return found.find((value) => value !== undefined);
  }

  #interpolate(value: unknown): unknown {
    for (let hop = 0; hop < MOST_HOPS && typeof value === 'string' && value.length <= LONGEST_TEXT; hop++) {
      value = value.replace(/\$\{([\w.]+)\}/g, (whole, name: string) => scalar(this.#find(name)) ?? whole);
    }
    return value;
  }
}

function withMergeKeys(values: Values): Values {
  for (let hop = 0; hop < MOST_HOPS && Object.hasOwn(values, '<<'); hop++) {
    const { '<<': merged, ...own } = values;
    const bases = [merged].flat().slice(0, MOST_HOPS).filter(isRecord);
    values = Object.fromEntries([...bases.reverse(), own].flatMap((part) => Object.entries(part)));
  }
  return values;
}

function scalar(value: unknown): string | undefined {
  if (typeof value === 'string') return value.length <= LONGEST_TEXT ? value : undefined;
  return typeof value === 'number' || typeof value === 'boolean' ? `${value}` : undefined;
}

function numberOf(value: unknown): number | undefined {
  const number = Number(scalar(value)?.replaceAll('_', '').trim() || NaN);
  return Number.isFinite(number) ? number : undefined;
}

function isOn(value: unknown): boolean {
  if (typeof value === 'object' && value !== null) return Object.keys(value).length > 0;
  return value !== undefined && !OFF.test(scalar(value) ?? '') && value !== '[]';
}
