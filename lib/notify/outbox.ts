// Sends messages one at a time and in order, so that whoever adds one never waits for the receiver.
import type { Failure, Post } from './webhook';

const MOST_QUEUED = 100;
/** Slack takes one message a second, and short bursts. */
const INTERVAL_MS = 1000;
const BURST = 5;
const RETRY_PAUSES_MS = [1000, 4000, 15_000];
const LONGEST_RETRY_AFTER_MS = 60_000;
const CLOSING_MS = 3000;
const CLOSING_PAUSE_MS = 250;

export class Outbox {
  readonly #post: Post;
  readonly #warn: (problem: string) => void;
  /** Without the one that is being sent. */
  readonly #queue: string[] = [];
  #sending: Promise<void> | null = null;
  #current = new AbortController();
  #allowance = { messages: BURST, at: 0 };
  /** As the receiver asked. */
  #quietUntil = 0;
  #isClosing = false;
  #hasWarned = false;
  #wake = (): void => {};

  /** `warn` is called once at most. */
  constructor(post: Post, warn: (problem: string) => void) {
    this.#post = post;
    this.#warn = warn;
  }

  add(body: string): void {
    if (this.#isClosing) return;
    if (this.#queue.push(body) > MOST_QUEUED) this.#drop(1, `over ${MOST_QUEUED} were waiting`);
    this.#sending ??= this.#sendAll();
  }

  /** The last message says how it all ended, so half of the short time that is left is kept for it. */
  async close(cutShort: AbortSignal): Promise<void> {
    const keepLast = (count: number): void => {
      if (this.#sending === null || this.#queue.length < count) return;
      this.#drop(this.#queue.length - count, 'the receiver had not taken it by the end');
      this.#current.abort();
      this.#wake();
    };
    const timers = [setTimeout(keepLast, CLOSING_MS / 2, 1), setTimeout(keepLast, CLOSING_MS, 0)];
    cutShort.addEventListener('abort', () => keepLast(0));
    this.#isClosing = true;
    this.#wake();
    await this.#sending;
    timers.forEach(clearTimeout);
  }

  async #sendAll(): Promise<void> {
    while (this.#queue.length > 0) {
      this.#current = new AbortController();
      const failure = await this.#send(this.#queue.shift()!, this.#current.signal);
      if (failure) this.#lose(failure.problem);
    }
    this.#sending = null;
  }

  async #send(body: string, signal: AbortSignal): Promise<Failure | null> {
    const turn = this.#takeTurn();
    await this.#waitUntil(() => (this.#isClosing && this.#queue.length === 0 ? 0 : turn), signal);
    for (let retries = 0; !signal.aborted; retries++) {
      const failure = await this.#post(body, signal);
      const [now, pauseMs] = [performance.now(), RETRY_PAUSES_MS[retries]];
      this.#quietUntil = now + Math.min(failure?.retryAfterMs ?? 0, LONGEST_RETRY_AFTER_MS);
      if (!failure?.mayPass || pauseMs === undefined) return failure;
      await this.#waitUntil(() => now + (this.#isClosing ? CLOSING_PAUSE_MS : pauseMs), signal);
    }
    return null;
  }

  /** Returns when the next message may go. */
  #takeTurn(): number {
    const now = performance.now();
    const messages = Math.min(BURST, this.#allowance.messages + (now - this.#allowance.at) / INTERVAL_MS) - 1;
    this.#allowance = { messages, at: now };
    return now + Math.max(0, -messages) * INTERVAL_MS;
  }

  /** `time` is asked again when closing begins. */
  async #waitUntil(time: () => number, signal: AbortSignal): Promise<void> {
    const leftMs = (): number => Math.max(time(), this.#quietUntil) - performance.now();
    while (!signal.aborted && leftMs() > 0) {
      await new Promise<void>((resolve) => {
        const timer = setTimeout(resolve, Math.ceil(leftMs()));
        this.#wake = () => (clearTimeout(timer), resolve());
      });
    }
  }

  #drop(count: number, problem: string): void {
    this.#queue.splice(0, count);
    this.#lose(problem);
  }

  #lose(problem: string): void {
    if (!this.#hasWarned) this.#warn(problem);
    this.#hasWarned = true;
  }
}
