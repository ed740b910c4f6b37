import { LARGEST_CONTEXT_BYTES } from '../../contract/units';
import { DEVICE_FORMATS } from './device-formats';
import type { MessageFormat, Sizes } from './format';
import { HOST_FORMATS } from './host-formats';
import { LIBRARY_FORMATS } from './library-formats';
import { PROGRAMS } from './programs';
import { bytesOf, squeezedPattern, type Transcript } from './transcript';

export interface Message extends Omit<MessageFormat, 'sign' | 'details'> {
  /** Indices in the transcript's lines. */
  first: number;
  last: number;
  sizes: Sizes;
  /** Its kind comes from its words alone. */
  isGuess?: boolean;
}

/** Where two signs overlap, the earlier entry wins. */
export const FORMATS: readonly MessageFormat[] = [
  ...PROGRAMS.flatMap(({ name, formats = [] }) => formats.map((format) => ({ ...format, program: name }))),
  ...LIBRARY_FORMATS,
  ...DEVICE_FORMATS,
  ...HOST_FORMATS,
];

/** Of each format, the latest. */
const MOST_MESSAGES = 100;
/** Enough for PyTorch's list of a few dozen processes. */
const DETAIL_REACH = 2000;
/** 2^64 stands for unknown or unlimited. */
const NO_LIMIT = 2 ** 63;
const ITEM_BYTES: Readonly<Record<string, number>> = { bool: 1, half: 2, double: 8 };
/** Compiling the formats takes longer than reading a log with them. */
const patterns = new Map<string, RegExp>();

/** In the order of the log. */
export function readMessages(transcript: Transcript): Message[] {
  const takenOffsets = new Uint8Array(transcript.squeezed.length);
  const takenLines = new Set<number>();
  const messages = FORMATS.flatMap((format) => {
    const { sign } = format;
    const found =
      typeof sign === 'string'
        ? readSqueezed(transcript, format, sign, takenOffsets)
        : readLines(transcript, format, sign, takenLines);
    const telling = found.filter(({ kind }) => kind !== 'context' && kind !== 'mention');
    for (const index of telling.flatMap(linesOf)) takenLines.add(index);
    return found.slice(-MOST_MESSAGES);
  });
  return messages.sort((a, b) => a.first - b.first);
}

export function linesOf({ first, last }: Message): number[] {
  return Array.from({ length: last - first + 1 }, (_, i) => first + i);
}

function readLines({ lines }: Transcript, format: MessageFormat, sign: RegExp, taken: Set<number>): Message[] {
  const found = lines.flatMap(({ text }, i) => (!taken.has(i) && sign.test(text) ? [i] : []));
  return found.map((i) => ({ ...format, first: i, last: i, sizes: {} }));
}

function readSqueezed(transcript: Transcript, format: MessageFormat, sign: string, taken: Uint8Array): Message[] {
  const matches: RegExpExecArray[] = [];
  const pattern = compiled(sign, 'g');
  for (let match; (match = pattern.exec(transcript.squeezed));) {
    if (taken.subarray(match.index, endOf(match)).includes(1)) continue;
    if (format.kind !== 'context') taken.fill(1, match.index, endOf(match));
    if (matches.push(match) > 2 * MOST_MESSAGES) matches.splice(0, MOST_MESSAGES);
  }
  const details = matches.length === 0 ? [] : (format.details ?? []).map((detail) => compiled(detail));
  return matches.map((match, i) => {
    const start = endOf(match);
    const rest = transcript.squeezed.slice(start, Math.min(start + DETAIL_REACH, matches[i + 1]?.index ?? Infinity));
    const found = details.map((detail) => detail.exec(rest)).filter((detail) => detail !== null);
    const groups = Object.fromEntries([match, ...found].flatMap(({ groups = {} }) => Object.entries(groups)));
    const last = transcript.indexAt(start + Math.max(0, ...found.map(endOf)) - 1);
    return { ...format, first: transcript.indexAt(match.index), last, sizes: sizesOf(groups) };
  });
}

function compiled(source: string, flags = ''): RegExp {
  const key = `${flags}/${source}`;
  if (!patterns.has(key)) patterns.set(key, squeezedPattern(source, flags));
  return Object.assign(patterns.get(key)!, { lastIndex: 0 });
}

function endOf(match: RegExpExecArray): number {
  return match.index + match[0].length;
}

function sizesOf({ shape, type = 'float', ...groups }: Record<string, string | undefined>): Sizes {
  const sizes: Sizes = {};
  // In `3.5/8 GiB` the two share a unit.
  if (groups.total && /^[\d.]+$/.test(groups.free ?? '')) groups.free += groups.total.replace(/^[\d.,]+/, '');
  for (const [name, text] of Object.entries(groups)) {
    const bytes = text === undefined ? NaN : bytesOf(text);
    if (bytes < (name === 'requested' ? Infinity : NO_LIMIT)) sizes[name as keyof Sizes] = bytes;
  }
  if (shape !== undefined) {
    const itemBytes = Object.hasOwn(ITEM_BYTES, type) ? ITEM_BYTES[type]! : Number(/\d+/.exec(type)?.[0] ?? 32) / 8;
    sizes.requested = (shape.match(/\d+/g) ?? []).reduce((bytes, side) => bytes * Number(side), itemBytes);
  }
  const { allocated, cached, slack = cached, used, free, sole } = sizes;
  if (allocated !== undefined && slack !== undefined) sizes.reserved = allocated + slack;
  // In a container the job is listed under its outside PID, and is known by its size.
  if (sole !== undefined && sole <= (sizes.reserved ?? Infinity) + LARGEST_CONTEXT_BYTES) sizes.own = sole;
  if (used !== undefined && free !== undefined) sizes.total = used + free;
  return sizes;
}
