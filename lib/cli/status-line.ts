// One line of a terminal's stderr, which is rewritten and then erased.
import { isatty } from 'node:tty';
import { printable } from '../report/text';

const CLEAR_LINE = '\r\u001b[K';

export class StatusLine {
  /** False for a log. */
  readonly rewrites = isatty(process.stderr.fd) && process.env.TERM !== 'dumb';
  #isShown = false;

  show(text: string): void {
    // A line that wraps could not be erased.
    this.write(printable(text).slice(0, (process.stderr.columns || 80) - 1));
    this.#isShown = true;
  }

  /** Text that stays. */
  write(text: string): void {
    this.erase();
    process.stderr.write(text);
  }

  erase(): void {
    if (this.#isShown) process.stderr.write(CLEAR_LINE);
    this.#isShown = false;
  }
}
