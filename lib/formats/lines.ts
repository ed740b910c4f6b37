import stripAnsi from 'strip-ansi';
import { pieceDecoder } from './text';

export const LONGEST_LINE = 16_384;

/** Cuts one stream of terminal output into plain lines. A redrawn progress bar is a line each time. */
export class LineSplitter {
  readonly #decode = pieceDecoder();
  readonly #onLine: (line: string) => void;
  readonly #longest: number;
  /** Null while an overlong line is being skipped. */
  #unfinished: string | null = '';
  /** How many lines were skipped for their length. */
  overlong = 0;

  constructor(onLine: (line: string) => void, longest = LONGEST_LINE) {
    this.#onLine = onLine;
    this.#longest = longest;
  }

  push(chunk: string | Uint8Array): void {
    const text = typeof chunk === 'string' ? chunk : this.#decode(chunk);
    text.split(/[\r\n]/).forEach((piece, i) => {
      if (i > 0) this.endLine();
      if (this.#unfinished === null) return;
      this.#unfinished = this.#unfinished.length + piece.length > this.#longest ? null : this.#unfinished + piece;
    });
  }

  endLine(): void {
    const line = this.#unfinished;
    this.#unfinished = '';
    if (line === null) this.overlong++;
    if (line) this.#onLine(stripAnsi(line).replaceAll('\b', ''));
  }
}
