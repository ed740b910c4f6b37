// Checks of arguments. Each message names the option, what is accepted and what came.
// A schema's own message is the middle part: what is accepted.
import * as v from 'valibot';
import { firstIssue, isRecord } from './schemas';

export interface NumberRule {
  min?: number;
  max?: number;
  integer?: boolean;
}

export const PATH = v.custom<string>(isPath, "a file's path");
export const CALLBACK = v.function('a function');
// Not instanceof: test runners have an AbortSignal of their own.
export const SIGNAL = v.custom(
  (signal) => typeof (signal as AbortSignal | null)?.aborted === 'boolean',
  'an AbortSignal',
);
export const TIME_LIMIT = v.lazy((ms) => (ms === Infinity ? v.unknown() : numberIn({ min: 0 })));
/** For an option whose check depends on others, or belongs to the code that uses it. */
export const CHECKED_LATER = v.unknown();

const ANY_NUMBER: NumberRule = {};
/** A forecast checks millions of points by the same rules. */
const numberSchemas = new WeakMap<NumberRule, v.GenericSchema<number>>();

export function wrongType(name: string, accepted: string, value: unknown): TypeError {
  return new TypeError(`${name} must be ${accepted}; got ${describe(value)}`);
}

export function outOfRange(name: string, accepted: string, value: unknown): RangeError {
  return new RangeError(`${name} must be ${accepted}; got ${describe(value)}`);
}

export function check(name: string, value: unknown, schema: v.GenericSchema): void {
  const issue = firstIssue(schema, value);
  if (issue) throw (issue.kind === 'schema' ? wrongType : outOfRange)(name + issue.place, issue.message, issue.input);
}

/** Any option may be left out. */
export function checkOptions(owner: string, options: unknown, schemas: Record<string, v.GenericSchema>): void {
  checkOptionNames(owner, options, Object.keys(schemas));
  for (const name in schemas) {
    const value = (options as Record<string, unknown>)[name];
    if (value !== undefined) check(name, value, schemas[name]!);
  }
}

/** A misspelt option would otherwise be ignored in silence. */
export function checkOptionNames(owner: string, options: unknown, known: readonly string[]): void {
  if (!isRecord(options)) throw wrongType(`The options of ${owner}`, 'an object', options);
  const stranger = Object.keys(options).find((name) => !known.includes(name));
  if (stranger !== undefined) {
    throw new TypeError(`${owner} has no option ${describe(stranger)}; it accepts ${known.join(', ')}`);
  }
}

export function numberIn({ min, max, integer }: NumberRule): v.GenericSchema<number> {
  const from = min === undefined ? '' : ` from ${min}`;
  const to = max === undefined ? '' : ` up to ${max}`;
  const accepted = `${integer ? 'a whole' : 'a finite'} number${from}${to}`;
  const bounded = v.pipe(
    // NaN is of the right type, and out of every range.
    v.union([v.number(), v.nan()], accepted),
    v.minValue(min ?? -Number.MAX_SAFE_INTEGER, accepted),
    v.maxValue(max ?? Number.MAX_SAFE_INTEGER, accepted),
  );
  return integer ? v.pipe(bounded, v.integer(accepted)) : bounded;
}

export function oneOf(choices: readonly string[]): v.GenericSchema<string> {
  const accepted = `one of ${choices.join(', ')}`;
  return v.pipe(v.string(accepted), v.values(choices, accepted));
}

export function checkNumber(name: string, value: unknown, rule = ANY_NUMBER): asserts value is number {
  if (!numberSchemas.has(rule)) numberSchemas.set(rule, numberIn(rule));
  check(name, value, numberSchemas.get(rule)!);
}

export function checkOptionalNumber(name: string, value: unknown, rule?: NumberRule): void {
  if (value !== undefined) checkNumber(name, value, rule);
}

export function checkArray(name: string, value: unknown, length: NumberRule): void {
  if (!Array.isArray(value)) throw wrongType(name, 'an array', value);
  const { min = 0, max = Infinity } = length;
  if (value.length < min || value.length > max)
    checkNumber(`${name}.length`, value.length, { ...length, integer: true });
}

export function checkOneOf(name: string, value: unknown, choices: readonly string[]): void {
  check(name, value, oneOf(choices));
}

export function isPath(value: unknown): boolean {
  return typeof value === 'string' && value !== '' && !value.includes('\0');
}

function describe(value: unknown): string {
  if (typeof value === 'string') return JSON.stringify(value.slice(0, 80));
  if (typeof value === 'function') return 'a function';
  if (Array.isArray(value)) return value.length === 0 ? 'an empty array' : 'an array';
  return typeof value === 'object' && value !== null ? 'an object' : String(value);
}
