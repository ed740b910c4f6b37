import type { WatchEvent } from '../../contract/events';

/** For each type of event that may be dropped. */
const MOST_WAITING = 1000;
const NEVER_DROPPED: readonly WatchEvent['type'][] = ['oom-risk', 'risk-cleared', 'leak', 'leak-cleared'];

/** One `for await` loop's events. A slow loop loses its oldest samples, never a risk. */
export class EventQueue implements AsyncIterableIterator<WatchEvent> {
  readonly #onDone: () => void;
  readonly #waiting = new Map<WatchEvent['type'], { order: number; event: WatchEvent }[]>();
  readonly #readers: ((result: IteratorResult<WatchEvent, undefined>) => void)[] = [];
  #count = 0;
  #hasEnded = false;

  constructor(onDone: () => void) {
    this.#onDone = onDone;
  }

  /** `burst` is how many events come in this tick. No loop could keep up with those, so all of them may wait. */
  push(event: WatchEvent, burst: number): void {
    const reader = this.#readers.shift();
    if (reader) return reader({ value: event, done: false });
    const ofType = this.#waiting.get(event.type) ?? [];
    this.#waiting.set(event.type, ofType);
    ofType.push({ order: this.#count++, event });
    if (ofType.length > Math.max(MOST_WAITING, burst) && !NEVER_DROPPED.includes(event.type)) ofType.shift();
  }

  /** What is waiting is still delivered. */
  end(): void {
    this.#hasEnded = true;
    this.#onDone();
    for (const reader of this.#readers.splice(0)) reader({ value: undefined, done: true });
  }

  next(): Promise<IteratorResult<WatchEvent, undefined>> {
    const queues = [...this.#waiting.values()].filter((queue) => queue.length > 0);
    const oldest = queues.sort((a, b) => a[0]!.order - b[0]!.order)[0]?.shift();
    if (oldest) return Promise.resolve({ value: oldest.event, done: false });
    if (this.#hasEnded) return Promise.resolve({ value: undefined, done: true });
    return new Promise((resolve) => this.#readers.push(resolve));
  }

  return(): Promise<IteratorResult<WatchEvent, undefined>> {
    this.#waiting.clear();
    this.end();
    return this.next();
  }

  [Symbol.asyncIterator](): this {
    return this;
  }
}
