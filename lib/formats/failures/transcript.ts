// Terminals and loggers wrap lines anywhere, even inside a word. So messages are matched with all white space removed.
import type { LogLine } from './clean';

/** No pattern matches across it. */
const BARRIER = '\n';
/** A line that starts like this may hold the rest of a number. */
const REST_OF_NUMBER = /^[\d.,]{1,30}(?:$|[\])]|[KMGTPE]i?B|b|[KMGTPE]?i?$)/;
const SIZE = String.raw`\d[\d,]{0,30}(?:\.\d{0,12})?(?:[KMGTPE]i?B|bytes?|B)`;
const COUNT = String.raw`\d[\d,]{0,30}(?:\.\d{1,12}[KMGT]iB)?`;

export interface Transcript {
  lines: readonly LogLine[];
  squeezed: string;
  /** The index in `lines` of a place in `squeezed`. */
  indexAt(offset: number): number;
}

export function transcriptOf(lines: readonly LogLine[]): Transcript {
  const starts: number[] = [];
  let [squeezed, endsInDigit] = ['', false];
  for (const { text, followsGap } of lines) {
    // Text typed on a CJK keyboard has full-width punctuation.
    const part = text.normalize('NFKC').replace(/[\s│]+/g, '');
    const isNewNumber = endsInDigit && /^\d/.test(part) && !REST_OF_NUMBER.test(part);
    starts.push(squeezed.length);
    squeezed += followsGap || isNewNumber ? BARRIER + part : part;
    endsInDigit = /\d/.test(part.at(-1) ?? '');
  }
  return { lines, squeezed, indexAt: (offset) => lastAtOrBefore(starts, offset) };
}

function lastAtOrBefore(starts: readonly number[], offset: number): number {
  let [low, high] = [0, starts.length - 1];
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if (starts[middle]! <= offset) low = middle;
    else high = middle - 1;
  }
  return low;
}

/** A regular expression for `squeezed`, written with its spaces. `{name}` is a size with a unit, `{#name}` bare bytes. */
export function squeezedPattern(source: string, flags = ''): RegExp {
  const withGroups = source.replace(
    /\{(#?)([a-z]+)\}/gi,
    (_, isCount: string, name: string) => `(?<${name}>${isCount ? COUNT : SIZE})`,
  );
  return new RegExp(withGroups.replaceAll(' ', ''), `i${flags}`);
}

/** Frameworks write GB and mean GiB. A comma before one or two digits is a decimal one. */
export function bytesOf(size: string): number {
  const digits = /^[\d,.]*/.exec(size)![0];
  const unit = size.slice(digits.length).trim().charAt(0).toUpperCase();
  const number = Number(digits.replace(/^(\d+),(\d\d?)$/, '$1.$2').replaceAll(',', ''));
  return Math.round(number * 1024 ** Math.max(0, 'BKMGTPE'.indexOf(unit)));
}
