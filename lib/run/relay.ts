// Passes one of the job's streams on, byte for byte.
import type { Readable } from 'node:stream';

type Destination = NodeJS.WritableStream;

/** Only a process that could not be ended keeps a pipe open after the tree has gone. */
const DRAIN_PATIENCE_MS = 1000;

const breakListeners = new WeakMap<Destination, { calls: Set<() => void>; callAll: () => void }>();

/** Returns what to call when the writers are gone. The rest is no more than a pipe holds, so it waits for no reader. */
export function relay(
  source: Readable,
  to: Destination | 'ignore',
  onChunk: (chunk: Buffer) => void,
): () => Promise<void> {
  let destination = to === 'ignore' ? null : to;
  let unwritten = 0;
  let [isDraining, hasEnded] = [false, false];

  /** As when piped into `head`. The job goes on, and its output is still read. */
  const drop = (): void => {
    destination = null;
    source.resume();
  };
  const leave = destination && whenBroken(destination, drop);
  const leaveIfDone = (): void => {
    // A write's error event comes after its callback.
    if (leave && hasEnded && unwritten === 0) setImmediate(leave);
  };
  const write = (chunk: Buffer): void => {
    if (destination === null) return;
    unwritten++;
    const hasRoom = destination.write(chunk, (error) => {
      if (error) drop();
      if (--unwritten === 0) source.resume();
      leaveIfDone();
    });
    if (!hasRoom && !isDraining && unwritten > 0) source.pause();
  };

  const closed = new Promise((resolve) => source.on('error', () => {}).once('close', resolve));
  source.on('data', write).on('data', onChunk);
  return async () => {
    isDraining = true;
    source.resume();
    const timer = setTimeout(() => setImmediate(() => source.destroy()), DRAIN_PATIENCE_MS);
    await closed;
    clearTimeout(timer);
    hasEnded = true;
    leaveIfDone();
  };
}

/** One pair of listeners a destination, however many jobs write to it. Returns what cancels the call. */
function whenBroken(destination: Destination, call: () => void): () => void {
  if (!breakListeners.has(destination)) {
    const calls = new Set<() => void>();
    breakListeners.set(destination, { calls, callAll: () => calls.forEach((each) => each()) });
  }
  const { calls, callAll } = breakListeners.get(destination)!;
  if (calls.add(call).size === 1) destination.on('error', callAll).on('close', callAll);
  return () => {
    if (calls.delete(call) && calls.size === 0) destination.off('error', callAll).off('close', callAll);
  };
}
