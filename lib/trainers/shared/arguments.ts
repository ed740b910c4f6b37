// What trainers use to read their own arguments.
export type Pair = readonly [name: string, value: string];

/** The value of the first of these arguments that has one. */
export type Read = (...names: string[]) => string | undefined;

/** One setting on a command line. */
export interface Argument {
  /** `batch`, `accumulation`, `workers` and `device` go by those names, whatever the trainer calls them. */
  name: string;
  value: string;
  /** The words that hold it: from `start` up to `end`. */
  start: number;
  end: number;
  /** What stands before the value in those words. */
  lead: string[];
}

/** What a trainer's parser makes of a command line. */
export interface Reading {
  given: Argument[];
  defaults: Record<string, string>;
  /** The trainer takes its settings from a checkpoint, whatever the command line says. */
  ignoresArguments: boolean;
  /** The program is the user's own: only the settings above can be changed, and its size is a guess. */
  isAdvisory?: boolean;
}

export function lastValue(given: readonly Argument[], name: string): string | undefined {
  return given.findLast((argument) => argument.name === name)?.value;
}

export function count(text = ''): number | undefined {
  const digits = /^\d+(?![\d.])/.exec(text);
  return digits ? Number(digits[0]) : undefined;
}

export function flag(text = ''): boolean | undefined {
  return /^(?:true|false)/i.test(text) ? /^t/i.test(text) : undefined;
}
