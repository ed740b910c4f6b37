// Passes one of the job's streams on, byte for byte.
import type { Readable } from 'node:stream';
// Not the global one, which a user's test may have faked: the job would then block on its output.
import { setImmediate } from 'node:timers';
import { KiB } from '../contract/units';

type Destination = NodeJS.WritableStream;
/** Gets the error of an `error` event, and something else on `close`. */
type OnBreak = (cause?: unknown) => void;

/** Only a process that could not be ended keeps a pipe open after the tree has gone. */
const DRAIN_PATIENCE_MS = 1000;
const MOST_BYTES_A_TURN = 64 * KiB;
/** A full disk may have room again. */
const MAY_PASS: readonly unknown[] = ['ENOSPC', 'EDQUOT', 'EFBIG'];

const breakListeners = new WeakMap<Destination, { calls: Set<OnBreak>; callAll: OnBreak }>();

/**
 * Returns what to call when the writers are gone. The rest is no more than a pipe holds, so it waits for no reader.
 * `onLoss` is called for output that does not arrive, with the error if there was one.
 */
export function relay(
  source: Readable,
  to: Destination | 'ignore',
  onChunk: (chunk: Buffer) => void,
  onLoss: (error: unknown) => void,
): () => Promise<void> {
  let destination = to === 'ignore' ? null : to;
  let unwritten = 0;
  let failure: unknown;
  let bytesThisTurn = 0;
  let [isBlocked, isDraining, hasEnded] = [false, false, false];

  const unblock = (): void => {
    isBlocked = false;
    if (bytesThisTurn < MOST_BYTES_A_TURN || isDraining) source.resume();
  };

  /** As when piped into `head`. The job goes on, and its output is still read. */
  const drop: OnBreak = (cause) => {
    const error = typeof cause === 'object' ? (cause as NodeJS.ErrnoException | null) : null;
    if (error) onLoss((failure ??= error));
    if (!MAY_PASS.includes(error?.code) || !destination?.writable) destination = null;
    unblock();
  };
  const leave = destination && whenBroken(destination, drop);
  const leaveIfDone = (): void => {
    // A write's error event comes after its callback.
    if (leave && hasEnded && unwritten === 0) setImmediate(leave);
  };
  const write = (chunk: Buffer): void => {
    if (destination === null) return to === 'ignore' ? undefined : onLoss(failure);
    unwritten++;
    const hasRoom = destination.write(chunk, (error) => {
      if (error) drop(error);
      if (--unwritten === 0) unblock();
      leaveIfDone();
    });
    if (hasRoom || isDraining || unwritten === 0) return;
    isBlocked = true;
    source.pause();
  };
  /** Node hands over up to 2 MiB in one turn of the event loop. */
  const restWhenDue = (chunk: Buffer): void => {
    if (bytesThisTurn === 0) setImmediate(endTurn);
    bytesThisTurn += chunk.length;
    if (bytesThisTurn >= MOST_BYTES_A_TURN && !isDraining) source.pause();
  };
  const endTurn = (): void => {
    bytesThisTurn = 0;
    if (!isBlocked) source.resume();
  };

  const closed = new Promise((resolve) => source.on('error', () => {}).once('close', resolve));
  source.on('data', write).on('data', onChunk).on('data', restWhenDue);
  return async () => {
    isDraining = true;
    unblock();
    const timer = setTimeout(() => setImmediate(() => source.destroy()), DRAIN_PATIENCE_MS);
    await closed;
    clearTimeout(timer);
    hasEnded = true;
    leaveIfDone();
  };
}

/** One pair of listeners a destination, however many jobs write to it. Returns what cancels the call. */
function whenBroken(destination: Destination, call: OnBreak): () => void {
  if (!breakListeners.has(destination)) {
    const calls = new Set<OnBreak>();
    breakListeners.set(destination, { calls, callAll: (cause) => calls.forEach((each) => each(cause)) });
  }
  const { calls, callAll } = breakListeners.get(destination)!;
  if (calls.add(call).size === 1) destination.on('error', callAll).on('close', callAll);
  return () => {
    if (calls.delete(call) && calls.size === 0) destination.off('error', callAll).off('close', callAll);
  };
}
