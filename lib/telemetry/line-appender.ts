import { constants } from 'node:fs';
import { open, type FileHandle } from 'node:fs/promises';
import { messageOf } from '../contract/error';
import { decoderFor } from '../formats/text';

const HEAD_BYTES = 256;
const NEWLINE = 0x0a;
/** A day of samples from one GPU. */
const MOST_WAITING_CHARACTERS = 64 * 2 ** 20;
/** Counted in ticks and not by the clock, so that a blocked event loop is not taken for a slow disk. */
const STALL_TICKS = 5;
const TICK_MS = 1000;

export interface AppendListener {
  /** Given the start of a file that is not empty, says why nothing may be added to it, if so. */
  refusal(head: string): string | null;
  /** Nothing more is written after this. */
  onFailure(reason: string, cause?: unknown): void;
  onStall(isStalled: boolean): void;
}

/** Appends lines to a file as soon as the disk takes them. It never blocks or throws, and has one call in flight at most. */
export class LineAppender {
  readonly #path: string;
  readonly #listener: AppendListener;
  #file: FileHandle | null = null;
  #waiting = '';
  #isWriting = false;
  #isStalled = false;
  #isEnding = false;
  #hasFailed = false;
  #onSettled: (() => void) | null = null;

  constructor(path: string, listener: AppendListener) {
    this.#path = path;
    this.#listener = listener;
  }

  append(line: string): void {
    if (this.#hasFailed || this.#isEnding) return;
    if (this.#waiting.length > MOST_WAITING_CHARACTERS) return this.#fail('the disk is too slow to keep up');
    this.#waiting += line;
    if (!this.#isWriting) void this.#drain();
  }

  /** Resolves when all is written and the file is closed, or when the disk stalls. */
  finish(): Promise<void> {
    this.#isEnding = true;
    if (!this.#isWriting) void this.#drain();
    return this.#isStalled ? Promise.resolve() : new Promise((resolve) => (this.#onSettled = resolve));
  }

  async #drain(): Promise<void> {
    this.#isWriting = true;
    let ticks = 0;
    const watchdog = setInterval(() => ++ticks === STALL_TICKS && this.#setStalled(true), TICK_MS).unref();
    try {
      while (this.#waiting !== '') {
        const file = this.#file ?? (await this.#open());
        const text = this.#waiting;
        this.#waiting = '';
        await file.appendFile(text);
        ticks = 0;
        this.#setStalled(false);
      }
    } catch (cause) {
      this.#fail(messageOf(cause), cause);
    }
    if (this.#isEnding || this.#hasFailed) {
      await this.#file?.close().catch((cause) => this.#fail(messageOf(cause), cause));
      this.#file = null;
    }
    clearInterval(watchdog);
    this.#isWriting = false;
    this.#onSettled?.();
  }

  async #open(): Promise<FileHandle> {
    // Without O_NONBLOCK, opening a named pipe would hold one of Node's four pool threads for good.
    const { O_RDWR, O_APPEND, O_CREAT, O_NONBLOCK } = constants;
    const file = (this.#file = await open(this.#path, O_RDWR | O_APPEND | O_CREAT | O_NONBLOCK));
    const stats = await file.stat();
    if (!stats.isFile()) throw new Error('it is not a regular file');
    if (stats.size === 0) return file;

    const { buffer, bytesRead } = await file.read(Buffer.alloc(HEAD_BYTES), 0, HEAD_BYTES, 0);
    const decoder = decoderFor(buffer);
    const refusal = this.#listener.refusal(decoder.decode(buffer.subarray(0, bytesRead)));
    if (refusal !== null) throw new Error(refusal);
    if (decoder.encoding !== 'utf-8') throw new Error('it is not in UTF-8, so it is left as it is');
    await file.read(buffer, 0, 1, stats.size - 1);
    // A line that a kill tore must not spoil the next one.
    if (buffer[0] !== NEWLINE) this.#waiting = `\n${this.#waiting}`;
    return file;
  }

  #setStalled(isStalled: boolean): void {
    if (isStalled === this.#isStalled || this.#hasFailed) return void (isStalled && this.#onSettled?.());
    this.#isStalled = isStalled;
    this.#listener.onStall(isStalled);
    if (isStalled) this.#onSettled?.();
  }

  #fail(reason: string, cause?: unknown): void {
    this.#waiting = '';
    if (this.#hasFailed) return;
    this.#hasFailed = true;
    this.#listener.onFailure(reason, cause);
  }
}
