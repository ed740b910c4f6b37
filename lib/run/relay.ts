// Passes one of the job's streams on, byte for byte.
import type { Readable } from 'node:stream';

type Destination = NodeJS.WritableStream;

/** Only a process that could not be ended keeps a pipe open after the tree has gone. */
const DRAIN_PATIENCE_MS = 1000;

const audiences = new WeakMap<Destination, { members: Set<() => void>; tell: () => void }>();

export class Relay {
  readonly #source: Readable;
  readonly #closed: Promise<unknown>;
  readonly #leave: (() => void) | undefined;
  #destination: Destination | null;
  #unwritten = 0;
  #isDraining = false;
  #hasEnded = false;

  constructor(source: Readable, destination: Destination | 'ignore', onChunk: (chunk: Buffer) => void) {
    this.#source = source;
    this.#destination = destination === 'ignore' ? null : destination;
    if (this.#destination) this.#leave = whenBroken(this.#destination, () => this.#drop());
    this.#closed = new Promise((resolve) => source.on('error', () => {}).once('close', resolve));
    source.on('data', (chunk: Buffer) => {
      this.#write(chunk);
      onChunk(chunk);
    });
  }

  /** Call it when the writers are gone. What is left is no more than a pipe holds, so it does not wait for a reader. */
  async drain(): Promise<void> {
    this.#isDraining = true;
    this.#source.resume();
    const timer = setTimeout(() => setImmediate(() => this.#source.destroy()), DRAIN_PATIENCE_MS);
    await this.#closed;
    clearTimeout(timer);
    this.#hasEnded = true;
    this.#leaveIfDone();
  }

  #write(chunk: Buffer): void {
    if (this.#destination === null) return;
    this.#unwritten++;
    const hasRoom = this.#destination.write(chunk, (error) => {
      if (error) this.#drop();
      if (--this.#unwritten === 0) this.#source.resume();
      this.#leaveIfDone();
    });
    if (!hasRoom && !this.#isDraining && this.#unwritten > 0) this.#source.pause();
  }

  /** As when piped into `head`. The job goes on, and its output is still read. */
  #drop(): void {
    this.#destination = null;
    this.#source.resume();
  }

  #leaveIfDone(): void {
    // A write's error event comes after its callback.
    if (this.#leave && this.#hasEnded && this.#unwritten === 0) setImmediate(this.#leave);
  }
}

/** One pair of listeners a destination, however many jobs write to it. Returns what cancels the call. */
function whenBroken(destination: Destination, call: () => void): () => void {
  if (!audiences.has(destination)) {
    const members = new Set<() => void>();
    audiences.set(destination, { members, tell: () => members.forEach((member) => member()) });
  }
  const { members, tell } = audiences.get(destination)!;
  if (members.add(call).size === 1) destination.on('error', tell).on('close', tell);
  return () => {
    if (members.delete(call) && members.size === 0) destination.off('error', tell).off('close', tell);
  };
}
