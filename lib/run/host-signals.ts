// Ties running jobs to the life of this process. Listeners exist only while a job does.

export interface Dependant {
  /** Left out by a job that does not want this process's signals. */
  onSignal?: ((signal: NodeJS.Signals) => void) | undefined;
  onExit(): void;
}

const SIGNALS: readonly NodeJS.Signals[] = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT'];
/** Each entry point has its own copy of this module. */
const OURS = Symbol.for('watchgpu.signal-listener');

const dependants = new Set<Dependant>();
/** A signal that would have ended this process, had we not been listening. */
let fatal: NodeJS.Signals | null = null;

const onExit = (): void => dependants.forEach((dependant) => dependant.onExit());
const onSignal = Object.assign(
  (signal: NodeJS.Signals): void => {
    if (!isHandledByHost(signal)) fatal ??= signal;
    for (const dependant of listening()) dependant.onSignal!(signal);
  },
  { [OURS]: true },
);

/** Returns what unties it. That ends the process if a signal was only being held back for the jobs. */
export function tieToHost(dependant: Dependant): () => void {
  if (dependants.size === 0) process.on('exit', onExit);
  // First, so that a host's `once` listener is still there to be counted.
  if (dependant.onSignal && listening().length === 0)
    for (const name of SIGNALS) process.prependListener(name, onSignal);
  dependants.add(dependant);
  if (fatal) dependant.onSignal?.(fatal);

  return () => {
    dependants.delete(dependant);
    if (dependants.size === 0) process.off('exit', onExit);
    if (listening().length > 0) return;
    for (const name of SIGNALS) process.off(name, onSignal);
    const signal = fatal;
    fatal = null;
    if (signal === null || process.listeners(signal).some((listener) => OURS in listener)) return;
    onExit();
    // A real signal would reach signal-exit's listener only if the event loop had another turn to run.
    if (!process.emit(signal, signal)) process.kill(process.pid, signal);
  };
}

function listening(): Dependant[] {
  return [...dependants].filter((dependant) => dependant.onSignal);
}

/** The signal-exit package, which many programs load, also listens only to die afterwards, and yields to any other. */
function isHandledByHost(signal: NodeJS.Signals): boolean {
  const emitters: unknown[] = [
    Reflect.get(globalThis, Symbol.for('signal-exit emitter')),
    Reflect.get(process, '__signal_exit_emitter__'),
  ];
  const passive = emitters.reduce<number>((sum, emitter) => sum + ((emitter as { count?: number })?.count ?? 0), 0);
  return process.listeners(signal).filter((listener) => !(OURS in listener)).length > passive;
}
