import type { EventEmitter } from 'node:events';
import { messageOf, WatchGpuError } from '../../contract/error';
import type { WatcherEvents, WatchEvent } from '../../contract/events';
import { EventQueue } from './event-queue';

type Listener = (payload: unknown) => unknown;

/** Hands events to listeners and `for await` loops, none of which can harm the watcher or each other. */
export class Dispatcher {
  readonly #emitter: EventEmitter;
  readonly #queues = new Set<EventQueue>();
  readonly #lastComplaint = new WeakMap<Listener, string>();
  #pending: [keyof WatcherEvents, object][] = [];
  #isFlushing = false;
  #hasEnded = false;

  constructor(emitter: EventEmitter) {
    this.#emitter = emitter;
  }

  /** Events wait for `flush`, so that a listener which calls the watcher never finds it half updated. */
  enqueue(type: keyof WatcherEvents, payload: object): void {
    this.#pending.push([type, payload]);
  }

  flush(): void {
    if (this.#isFlushing) return;
    this.#isFlushing = true;
    // Listeners may add to the list as it is walked.
    for (const [type, payload] of this.#pending) if (!this.#hasEnded) this.#deliver(type, payload);
    this.#pending = [];
    this.#isFlushing = false;
  }

  iterate(): AsyncIterableIterator<WatchEvent> {
    const queue = new EventQueue(() => this.#queues.delete(queue));
    this.#queues.add(queue);
    if (this.#hasEnded) queue.end();
    return queue;
  }

  end(): void {
    this.#hasEnded = true;
    for (const queue of this.#queues) queue.end();
  }

  #deliver(type: keyof WatcherEvents, payload: object): void {
    const isError = payload instanceof WatchGpuError;
    const listeners = this.#emitter.rawListeners(type) as Listener[];
    // A watcher that sees nothing must not pass for one that sees no risk.
    if (isError && listeners.length + this.#queues.size === 0)
      process.emitWarning(payload.message, 'WatchGpuWarning', payload.code);
    for (const queue of this.#queues)
      queue.push({ type, ...(isError ? payload.toJSON() : payload) } as WatchEvent, this.#pending.length);
    for (const listener of listeners) {
      try {
        const result = listener.call(this.#emitter, payload) as Partial<Promise<unknown>> | undefined;
        if (typeof result?.catch === 'function') void result.catch((thrown) => this.#complain(type, listener, thrown));
      } catch (thrown) {
        this.#complain(type, listener, thrown);
      }
    }
  }

  // A listener that fails in the same way on every sample is reported once.
  #complain(type: string, listener: Listener, thrown: unknown): void {
    const message = `A listener for '${type}' threw: ${messageOf(thrown)}`;
    if (this.#lastComplaint.get(listener) === message) return;
    this.#lastComplaint.set(listener, message);
    const { stack } = Object(thrown) as { stack?: unknown };
    process.emitWarning(message, {
      type: 'WatchGpuWarning',
      code: 'listener-threw',
      detail: typeof stack === 'string' ? stack : undefined,
    });
  }
}
