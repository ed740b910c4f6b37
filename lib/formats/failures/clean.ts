// Takes off what terminals, launchers and loggers add to a program's output.
import stripAnsi from 'strip-ansi';
import type { Piece } from './sieve';

export interface LogLine {
  number: number;
  /** Counts redraws of a bar too. */
  place: number;
  text: string;
  /** What a launcher or a logger put before the text. */
  prefix: string;
  /** Which process of a distributed job wrote it, if its prefix says. */
  rank: string | null;
  /** Lines before it were dropped. */
  followsGap: boolean;
}

const CLOCK = String.raw`\d\d:\d\d:\d\d(?:[.,]\d{1,9})?(?:Z|[+-]\d\d:?\d\d)?`;
const STAMP = String.raw`(?:\d{4}[-/]\d\d[-/]\d\d[T ]|\d\d[-/]\d\d )?${CLOCK}`;
const LEVEL = '(?:DEBUG|INFO|WARNING|ERROR)';
const PREFIXES = [
  String.raw`\[(?:rank|default) ?(\d{1,6})\]:?`,
  String.raw`\[\d{1,6},(\d{1,6})\]<std(?:out|err)>:`, // mpirun
  String.raw`(\d{1,5}): `, // srun --label
  String.raw`${LEVEL} ${STAMP} \[[\w./]{1,80}:\d{1,6}\]`, // vLLM
  String.raw`\[${STAMP}\]:?`,
  String.raw`${STAMP}(?::| std(?:out|err) [FP])?`,
  String.raw`[A-Z][a-z]{2} [ \d]\d ${CLOCK} \S{1,64} [^\s:]{1,64}:`, // syslog
  String.raw`\[ {0,8}\d{1,10}\.\d{6}\]`, // dmesg
  String.raw`\([\w .]{0,60}pid=\d{1,9}[^)]{0,60}\)`, // Ray
  String.raw`\[pod/[^\]]{1,200}\]`, // kubectl logs --prefix
  String.raw`[\w.-]{1,64} {1,30}\|(?= |$)`, // docker compose
  '[>│|](?= |$)', // quotes and boxes
];
const PREFIX = new RegExp(String.raw`\s{0,200}(?:${PREFIXES.join('|')})`, 'y');
const MOST_PREFIXES = 8;
/** Colours whose escape character was lost or spelt out when the log was saved. */
const BROKEN_COLOUR = /(?:\^\[|\\x1b|\\u001b|\\033|#033|[←␛\ufffd])\[[\d;]{0,20}[mKA]/g;
// eslint-disable-next-line no-control-regex
const INVISIBLE = /[\0-\x08\x0e-\x1f\x7f\u200b\ufeff]/g;

export function cleanLines(pieces: readonly Piece[]): LogLine[] {
  const lines: LogLine[] = [];
  for (let i = 0, expected = 0; i < pieces.length; i++) {
    const { ordinal, line: number } = pieces[i]!;
    let raw = pieces[i]!.text;
    while (pieces[i]!.isCut && pieces[i + 1]?.ordinal === pieces[i]!.ordinal + 1) raw += pieces[++i]!.text;
    const plain = stripAnsi(raw).replace(BROKEN_COLOUR, '').replace(INVISIBLE, '');
    const line = withoutPrefixes(plain.replaceAll('\u00a0', ' '));
    const followsGap = ordinal !== expected;
    if (line.text !== '' || followsGap) lines.push({ number, place: ordinal, followsGap, ...line });
    expected = pieces[i]!.ordinal + 1;
  }
  return lines;
}

function withoutPrefixes(text: string): Pick<LogLine, 'text' | 'prefix' | 'rank'> {
  let rank: string | null = null;
  let start = (PREFIX.lastIndex = 0);
  for (let count = 0, match; count < MOST_PREFIXES && (match = PREFIX.exec(text)); count++) {
    rank ??= match[1] ?? match[2] ?? match[3] ?? null;
    start = PREFIX.lastIndex;
  }
  return { text: text.slice(start).trim(), prefix: text.slice(0, start), rank };
}
