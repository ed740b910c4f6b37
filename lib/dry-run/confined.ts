// Runs a user's command so that it leaves nothing behind: no changed file, tracked run, process or folder.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { WatchGpuError } from '../contract/error';
import { pieceDecoder } from '../formats/text';
import { startChild, type Child } from '../process/child';
import { tieToHost } from '../process/host-signals';
import { pythonOutputEnv } from '../telemetry/environment';
import { warn } from '../telemetry/warn';
import { checkStaysHere, pathWithRefusals } from './handing-off';
import { harmlessEnvironment } from './harmless-environment';
import { checkStarted, findSandbox } from './sandbox';
import { Scratch } from './scratch';

export interface ConfinedOptions {
  command: string;
  args: readonly string[];
  cwd?: string | undefined;
  /** Variables to add to this process's. Those that keep the run harmless win over them. */
  env?: ((scratch: string) => Readonly<NodeJS.ProcessEnv>) | undefined;
  signal?: AbortSignal | undefined;
  timeoutMs?: number | undefined;
  /** Gets stdout and stderr, merged. */
  onOutput?: ((text: string) => void) | undefined;
  /** Told, before the command starts, what cannot be guaranteed here. Default: a process warning. */
  onWarning?: ((message: string) => void) | undefined;
}

export interface ConfinedEnd {
  scratch: string;
  exitCode: number | null;
  exitSignal: string | null;
  isTimedOut: boolean;
  /** The last of the output. */
  tail: string;
}

const TAIL_LENGTH = 8000;
/** Enough for Python's resource tracker to give back shared memory. Nothing else is worth waiting for. */
const GRACE_MS = 1000;
const LAST_OUTPUT_MS = 500;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** `use` is called once every process of the command is gone, and before the scratch folder is. */
export async function runConfined<T>(options: ConfinedOptions, use: (end: ConfinedEnd) => T | Promise<T>): Promise<T> {
  const { command, args, cwd, signal, onWarning = (message) => warn(message, 'unconfined') } = options;
  checkStaysHere(command, args);
  const sandbox = await findSandbox(options);
  for (const gap of sandbox.gaps) onWarning(gap);

  const interrupted = new AbortController();
  const stop = signal ? AbortSignal.any([signal, interrupted.signal]) : interrupted.signal;
  let scratch: Scratch | undefined;
  let child: Child | undefined;
  const untie = tieToHost({
    // A host that listens for a signal decides what it means, and has `signal` to say so.
    onSignal: (name, isFatal) => isFatal && interrupted.abort(name),
    onExit() {
      child?.stopNow();
      scratch?.removeNow();
    },
  });
  try {
    throwIfStopped(stop);
    scratch = new Scratch();
    const { path } = scratch;
    const env = {
      ...process.env,
      ...pythonOutputEnv(process.env),
      ...options.env?.(path),
      ...harmlessEnvironment(path),
    };
    if (env.PATH !== undefined) env.PATH = await pathWithRefusals(env.PATH, path);
    const launch = { ...sandbox.around(command, args, path), cwd, env };
    child = await startChild({ ...launch, stdin: 'ignore', isMerged: true, graceMs: GRACE_MS });
    const end = await follow(child, stop, options);
    throwIfStopped(stop);
    await checkStarted(command, path);
    return await use({ scratch: path, ...end });
  } finally {
    await scratch?.remove();
    untie();
  }
}

async function follow(
  child: Child,
  stop: AbortSignal,
  options: ConfinedOptions,
): Promise<Omit<ConfinedEnd, 'scratch'>> {
  const { timeoutMs = Infinity, onOutput } = options;
  const end = (): void => child.stop('SIGTERM');
  const thrown: unknown[] = [];
  let [tail, isTimedOut] = ['', false];

  const streams = child.stderr ? [child.stdout, child.stderr] : [child.stdout];
  const closings = streams.map((stream) => {
    const decode = pieceDecoder();
    stream.on('data', (chunk: Buffer) => {
      const text = decode(chunk);
      tail = (tail + text).slice(-TAIL_LENGTH);
      try {
        if (text && thrown.length === 0) onOutput?.(text);
      } catch (error) {
        thrown.push(error);
        end();
      }
    });
    return once(stream, 'close').catch(() => {});
  });
  const onTimeout = (): void => {
    isTimedOut = child.isRunning;
    end();
  };
  const timer = setTimeout(onTimeout, Math.min(timeoutMs, LONGEST_TIMER_MS));
  stop.addEventListener('abort', end);
  if (stop.aborted) end();

  const { exitCode, exitSignal } = await child.exit;
  clearTimeout(timer);
  stop.removeEventListener('abort', end);
  await Promise.race([Promise.all(closings), sleep(LAST_OUTPUT_MS, null, { ref: false })]);
  for (const stream of streams) stream.destroy();
  if (thrown.length > 0) throw thrown[0];
  return { exitCode, exitSignal, isTimedOut, tail };
}

function throwIfStopped(stop: AbortSignal): void {
  if (stop.aborted) throw new WatchGpuError('aborted', 'The dry run was stopped.', { cause: stop.reason });
}
