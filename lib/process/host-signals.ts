// Ties running jobs to the life of this process. Listeners exist only while a job does.
import { EventEmitter } from 'node:events';
import { signals as exitSignals } from 'signal-exit/signals';

export interface TiedJob {
  /** Left out by a job that does not want this process's signals. `isFatal`: the host has no use of its own for it. */
  onSignal?: ((signal: NodeJS.Signals, isFatal: boolean) => void) | undefined;
  onExit(): void;
}

const IS_WINDOWS = process.platform === 'win32';
export const STOPPING: readonly NodeJS.Signals[] = ['SIGINT', 'SIGTERM', 'SIGHUP', IS_WINDOWS ? 'SIGBREAK' : 'SIGQUIT'];
/** Each entry point has its own copy of this module. */
const OURS = Symbol.for('watchgpu.signal-listener');

const jobs = new Set<TiedJob>();
/** A signal that would have ended this process, had we not been listening. */
let fatal: NodeJS.Signals | null = null;

const onExit = (): void => jobs.forEach((job) => job.onExit());
const onSignal = Object.assign(
  (signal: NodeJS.Signals): void => {
    if (!isHandledByHost(signal)) fatal ??= signal;
    for (const job of listening()) job.onSignal!(signal, fatal !== null);
  },
  { [OURS]: true },
);

/** Returns what unties it. That ends the process if a signal was only being held back for the jobs. */
export function tieToHost(job: TiedJob): () => void {
  if (jobs.size === 0) process.on('exit', onExit);
  // First, so that a host's `once` listener is still there to be counted.
  if (job.onSignal && listening().length === 0) for (const name of STOPPING) process.prependListener(name, onSignal);
  jobs.add(job);
  if (fatal) job.onSignal?.(fatal, true);

  return () => {
    jobs.delete(job);
    if (jobs.size === 0) process.off('exit', onExit);
    if (listening().length > 0) return;
    for (const name of STOPPING) process.off(name, onSignal);
    const signal = fatal;
    fatal = null;
    if (signal === null || process.listeners(signal).some((listener) => OURS in listener)) return;
    onExit();
    // A real signal would reach signal-exit's listener only if the event loop had another turn to run.
    if (process.emit(signal, signal)) return;
    // Windows cannot raise SIGHUP or SIGBREAK.
    process.kill(process.pid, IS_WINDOWS ? 'SIGKILL' : signal);
  };
}

function listening(): TiedJob[] {
  return [...jobs].filter((job) => job.onSignal);
}

/**
 * The signal-exit package, which many programs load, also listens only to die afterwards, and yields to any other.
 * Each loaded copy wraps `process.emit`, and has one listener on every signal of its list.
 */
function isHandledByHost(signal: NodeJS.Signals): boolean {
  const listenersOn = (name: NodeJS.Signals): number =>
    process.listeners(name).filter((each) => !(OURS in each)).length;
  const isShared = process.emit !== EventEmitter.prototype.emit && exitSignals.includes(signal);
  const copies = isShared ? Math.min(...exitSignals.map(listenersOn)) : 0;
  return listenersOn(signal) > copies;
}
