import * as v from 'valibot';
import { WatchGpuError } from '../../../contract/error';
import { numberIn, wrongType } from '../../../contract/misuse';
import { firstIssue, isRecord } from '../../../contract/schemas';

/** Far above any published model, and low enough to catch a slip. */
export const MOST = { layers: 1000, heads: 4096, experts: 4096, features: 2 ** 20, entries: 2 ** 24 } as const;

const DEEPEST_NESTING = 32;
const MOST_VALUES = 500_000;

const SHARE = v.message(v.pipe(v.number(), v.minValue(0), v.maxValue(1)), 'a number from 0 up to 1');
const CLASS_NAMES = v.custom<(string | null)[]>(
  (names) => Array.isArray(names) && typeof (names[0] ?? '') === 'string',
  'an array of class names',
);

/** The keys for which transformers takes null as not given. */
const NULL_IS_DEFAULT = new Set([
  'architectures',
  'id2label',
  'num_labels',
  'pad_token_id',
  'n_inner',
  'num_decoder_layers',
  'position_embedding_type',
  'scale_decoder_outputs',
  'use_bidirectional_attention',
  'output_hidden_states',
  'output_attentions',
  'gradient_checkpointing',
]);

/** Checked access to a Hugging Face config. A key that is missing takes the given default. */
export class ConfigReader {
  readonly #values: Readonly<Record<string, unknown>>;

  constructor(config: unknown) {
    if (!isRecord(config)) throw badConfig('The config', 'a JSON object', config);
    checkIsFinite(config);
    this.#values = config;
  }

  raw(key: string): unknown {
    return Object.hasOwn(this.#values, key) ? this.#values[key] : undefined;
  }

  checked<Value>(key: string, fallback: unknown, schema: v.GenericSchema<Value>): Value {
    const given = this.raw(key);
    const value = given === undefined || (given === null && NULL_IS_DEFAULT.has(key)) ? fallback : given;
    const issue = firstIssue(schema, value);
    if (issue) throw this.refuse(key, issue.message, value);
    return value as Value;
  }

  size(key: string, fallback: number, most: number, least = 1): number {
    return this.checked(key, fallback, numberIn({ min: least, max: most, integer: true }));
  }

  /** A count of heads, which must share out `total` evenly. */
  divisor(key: string, fallback: number, total: number): number {
    const value = this.size(key, fallback, MOST.heads);
    if (total % value !== 0) throw this.refuse(key, `a divisor of ${total}`, value);
    return value;
  }

  probability(key: string, fallback: number): number {
    return this.checked(key, fallback, SHARE);
  }

  flag(key: string, fallback: boolean): boolean {
    return this.checked(key, fallback, v.boolean('true or false'));
  }

  choice<Choice>(key: string, fallback: string | undefined, choices: Readonly<Record<string, Choice>>): Choice {
    const names = Object.keys(choices);
    return choices[this.checked(key, fallback, v.picklist(names, `one that is supported (${names.join(', ')})`))]!;
  }

  /** For a setting that the builders follow in one position only. */
  require(key: string, supported: string | boolean): void {
    this.checked(key, supported, v.literal(supported, `${JSON.stringify(supported)}, as nothing else is supported`));
  }

  /** The name of the model's class in transformers, or the empty string. */
  architecture(): string {
    return this.checked('architectures', [], CLASS_NAMES)[0]?.slice(0, 80) ?? '';
  }

  classes(): number {
    const labels = this.checked('id2label', {}, v.object({}, 'an object'));
    return this.size('num_labels', Object.keys(labels).length || 2, MOST.entries);
  }

  refuse(key: string, accepted: string, value = this.raw(key)): WatchGpuError {
    return badConfig(`The config's ${key}`, accepted, value);
  }
}

function badConfig(subject: string, accepted: string, value: unknown): WatchGpuError {
  return new WatchGpuError('bad-config', wrongType(subject, accepted, value).message);
}

/** What could not have come from a config.json of a sane size is refused, even under a key that is not read. */
function checkIsFinite(config: Record<string, unknown>): void {
  let count = 0;
  const visit = (key: string, value: unknown, ancestors: readonly unknown[]): void => {
    const fail = (fault: string) =>
      new WatchGpuError('bad-config', `The config's ${key.slice(0, 80)} ${fault}. Pass what config.json holds.`);
    if (++count > MOST_VALUES) throw fail(`takes it past ${MOST_VALUES} values`);
    if (typeof value !== 'object' || value === null) return;
    if (ancestors.includes(value)) throw fail('is cyclic');
    if (ancestors.length > DEEPEST_NESTING) throw fail(`is nested more than ${DEEPEST_NESTING} deep`);
    const path = [...ancestors, value];
    for (const inner of Array.isArray(value) ? value : Object.values(value)) visit(key, inner, path);
  };
  for (const key of Object.keys(config)) visit(key, config[key], [config]);
}
