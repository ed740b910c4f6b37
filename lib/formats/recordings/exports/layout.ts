// The columns that place a reading: its time, step, run and GPU. Trackers agree on their names well enough to find them.
import { QUANTITY, readNumber } from '../cells';
import { readStamp, type Stamp } from '../clock';

/** Matched against a name's letters and digits. Within a role, the earlier pattern wins. */
const ROLES = {
  time: [
    /^(?:timestamp|walltime|wallclock|datetime|unixtime|createdat|querytime|ts)(?:utc|iso|unix|ms|s)?$/,
    /^(?:relativetime(?:process|wall)?|(?:absolute)?runtime|elapsed(?:time)?|timeelapsed)(?:ms|s|secs?|seconds|min|minutes|h|hours)?$/,
    /^(?:time|t)(?:utc|iso|unix|ms|s|secs?|seconds|min|minutes|h|hours)?$/,
  ],
  date: [/^date$/],
  step: [/^(?:trainer|train)?globalstep$/, /^(?:step|iter|iteration)$/],
  epoch: [/^(?:train)?epoch$/],
  run: [/^run(?:name)?$/, /^run(?:id|uuid)$/, /^host(?:name)?$/],
  gpu: [/^(?:gpu|device)(?:index|idx|id)$/, /^(?:local)?rank$/],
  /** These may as well be a load or a row's number. */
  maybeGpu: [/^(?:gpu|device)$/, /^index$/],
  /** A table with a row for each metric has these two. */
  key: [/^(?:key|metric(?:name|key)?|tag|variable)$/, /^name$/],
  value: [/^(?:metric)?value$/],
};
export type Role = keyof typeof ROLES;
/** Each role's place among the names, or -1. */
export type Layout = Record<Role, number>;

const SECONDS_IN: [RegExp, number][] = [
  [/(?:[^a-z]|time)ms\W?$/i, 0.001],
  [/(?:[^a-z]|time)(?:min|minutes)\W?$/i, 60],
  [/(?:[^a-z]|time)(?:h|hours)\W?$/i, 3600],
];
const LONGEST_TIME = 64;
/** A number this large is a Unix time, whatever its column is called. */
const LEAST_UNIX_TIME = 1e9;

export function layoutOf(names: readonly string[], timeColumn: string | undefined): Layout {
  const plain = names.map((name) => name.toLowerCase().replace(/[^a-z\d]/g, ''));
  const placeOf = (patterns: RegExp[]): number =>
    patterns.map((pattern) => plain.findIndex((name) => pattern.test(name))).find((place) => place >= 0) ?? -1;
  const layout = Object.fromEntries(
    Object.entries(ROLES).map(([role, patterns]) => [role, placeOf(patterns)]),
  ) as Layout;
  if (timeColumn !== undefined)
    layout.time = names.findIndex((name) => name.toLowerCase() === timeColumn.trim().toLowerCase());
  if (layout.time < 0 && timeColumn === undefined) [layout.time, layout.date] = [layout.date, -1];
  if (layout.value < 0) layout.key = -1;
  return layout;
}

/** `name` is the column's, and may give the unit of a number. */
export function stampIn(cell: string, date: string | undefined, name: string): Stamp | null {
  if (cell.length > LONGEST_TIME) return null;
  const [, digits, unit] = QUANTITY.exec(cell) ?? [];
  const value = digits === undefined || unit !== '' ? NaN : readNumber(digits, null);
  if (!(value >= 0)) return readStamp(`${date?.slice(0, LONGEST_TIME) ?? ''} ${cell}`.trim());
  const scale = value >= LEAST_UNIX_TIME ? 1 : (SECONDS_IN.find(([sign]) => sign.test(name))?.[1] ?? 1);
  // Only a spreadsheet's dates are days, and it keeps them under the name that the dates had.
  const mayBeDays = /stamp|date/i.test(name) && /[.,]\d{5}/.test(cell);
  return readStamp((scale * value).toFixed(mayBeDays ? 10 : 6), mayBeDays);
}
