// Command lines as argparse, click and OmegaConf read them.
import type { Argument } from './arguments';
import type { Values } from './keys';

export const SETTINGS_FILE = /\.(?:ya?ml|json)$/i;

interface LongFlag extends Argument {
  /** With the further words that a list takes. */
  values: string[];
}

/** Names are spelt with underscores, and a flag with no value is `'true'`. */
export function longFlags(words: readonly string[], from = 0): LongFlag[] {
  return words.flatMap((word, start): LongFlag[] => {
    const [, spelling, joined] = (start >= from && /^--(\w[\w.-]*)(?:=(.*))?$/s.exec(word)) || [];
    if (spelling === undefined) return [];
    const name = spelling.replaceAll('-', '_');
    if (joined !== undefined)
      return [{ name, value: joined, values: [joined], start, end: start + 1, lead: [`--${spelling}=`] }];
    let end = start + 1;
    while (end < words.length && !/^-[-a-z]/i.test(words[end]!)) end++;
    const values = words.slice(start + 1, end);
    return [{ name, value: values[0] ?? 'true', values, start, end: Math.min(end, start + 2), lead: [word, ''] }];
  });
}

export function flagValues(words: readonly string[], from = 0): Values {
  return Object.fromEntries(
    longFlags(words, from).map(({ name, value, values }) => {
      if (values.length === 0 && name.startsWith('no_')) return [name.slice(3), 'false'];
      // A settings file may follow a flag's value, and overrides may follow the file.
      return [name, values.length > 1 && !values.some((item) => SETTINGS_FILE.test(item)) ? values : value];
    }),
  );
}

/** `key=value`, and `~key` to remove one. */
export function assignments(words: readonly string[]): Values {
  return Object.fromEntries(
    words.flatMap((word): [string, unknown][] => {
      const [, removed, name, value] = /^(?:~([\w.]+)|([\w.]+)=(.*))$/s.exec(word) ?? [];
      return removed ? [[removed, null]] : name ? [[name, value]] : [];
    }),
  );
}

/** The index of the word after `program action`, or -1. */
export function afterProgram(words: readonly string[], program: RegExp, action: RegExp): number {
  const bare = (word: string): string => word.replace(/^.*[/\\]/s, '').replace(/\.exe$/i, '');
  const at = words.findIndex((word, i) => program.test(bare(word)) && action.test(words[i + 1] ?? ''));
  return at < 0 ? -1 : at + 2;
}

/** The index of the script or module that a launcher runs, or -1. */
export function scriptIndex(words: readonly string[]): number {
  const isLauncher = (word: string): boolean => /^(?:torch\.distributed|accelerate|deepspeed)\b/.test(word);
  return words.findIndex(
    (word, i) => /^[^-].*\.py$/is.test(word) || (/^(?:-m|--module)$/.test(words[i - 1] ?? '') && !isLauncher(word)),
  );
}
