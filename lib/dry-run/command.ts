// Where a command takes its batch size.
import { basename } from 'node:path';
import { recogniseCommand } from '../formats/command-line';

export interface BatchedCommand {
  /** What the command itself says. */
  batchSize: number | null;
  /** Null unless the batch can be set. */
  wordsAt: ((batchSize: number) => string[]) | null;
  hasPlaceholder: boolean;
  words: string[];
}

/** Doubled braces stand for the text itself. */
const PLACEHOLDER = /\{(\{batch\})\}|\{batch\}/g;
const BATCH_FLAG =
  /^(--(?:(?:train|micro|data\.)[-_]?)?(?:batch(?:[-_]?size)?|bs)|(?:data\.)?batch_size(?==))(?:=(.*))?$/i;
const WHOLE = /^[1-9]\d{0,5}$/;

export function batchedCommand(given: readonly string[]): BatchedCommand {
  const fill = (batchSize: number): string[] =>
    given.map((word) => word.replace(PLACEHOLDER, (_, literal?: string) => literal ?? `${batchSize}`));
  const words = fill(1);
  if (String(words) !== String(fill(2))) return { batchSize: null, wordsAt: fill, hasPlaceholder: true, words };
  return { ...byFlag(words), hasPlaceholder: false, words };
}

function byFlag(words: string[]): Pick<BatchedCommand, 'batchSize' | 'wordsAt'> {
  const known = recogniseCommand(words);
  if (known?.takes('batch') && !known.ignoresArguments) {
    return { batchSize: known.batchSize, wordsAt: (batchSize) => known.with('batch', batchSize) };
  }
  const at = words.findLastIndex((word) => BATCH_FLAG.test(word));
  const [, flag, joined] = BATCH_FLAG.exec(words[at] ?? '') ?? [];
  const value = joined ?? words[at + 1] ?? '';
  if (at < 1 || !WHOLE.test(value)) return { batchSize: null, wordsAt: null };
  const wordsAt = (batchSize: number): string[] =>
    joined === undefined ? words.with(at + 1, `${batchSize}`) : words.with(at, `${flag}=${batchSize}`);
  return { batchSize: Number(value), wordsAt };
}

/** The script, or else the program. */
export function nameOf(words: readonly string[]): string {
  const module = words.includes('-m') ? words[words.indexOf('-m') + 1] : undefined;
  return basename(words.find((word) => /\.(py|sh)$/.test(word)) ?? module ?? words[0]!);
}
