// What the way a process ended says about it.
import type { DiagnoseOptions } from '../contract/diagnosis';
import type { MessageKind } from '../formats/failures/format';
import type { Message } from '../formats/failures/messages';

export const EXIT_ID = 'exit';

/** By their numbers on Linux. A shell reports 128 more, and Python the negative. */
const SIGNALS = new Map([
  [1, 'SIGHUP'],
  [2, 'SIGINT'],
  [6, 'SIGABRT'],
  [7, 'SIGBUS'],
  [9, 'SIGKILL'],
  [11, 'SIGSEGV'],
  [15, 'SIGTERM'],
]);
const KINDS = new Map<string | undefined, MessageKind>([
  ['SIGKILL', 'killed'],
  ['SIGBUS', 'bus-error'],
]);
/** STATUS_NO_MEMORY and STATUS_COMMITMENT_LIMIT. */
const WINDOWS_OUT_OF_MEMORY = [0xc0000017, 0xc000012d];

/** The exit as a last message of the log, if it was a failure. */
export function exitMessage(options: DiagnoseOptions, index: number): Message | null {
  const { exitCode, exitSignal } = options;
  if (!exitCode && !exitSignal) return null;
  const isWindowsOom = WINDOWS_OUT_OF_MEMORY.includes((exitCode ?? 0) >>> 0);
  const kind = isWindowsOom ? 'host' : (KINDS.get(signalOf(options)) ?? 'aftermath');
  return { id: EXIT_ID, kind, first: index, last: index, sizes: {} };
}

/** By its user, its terminal or its scheduler. */
export function wasStopped(options: DiagnoseOptions): boolean {
  return ['SIGTERM', 'SIGINT', 'SIGHUP'].includes(signalOf(options) ?? '');
}

export function describeExit(options: DiagnoseOptions): string {
  const signal = signalOf(options);
  if (options.exitSignal) return `signal ${signal}`;
  return `exit code ${options.exitCode}${signal ? ` (${signal})` : ''}`;
}

function signalOf({ exitCode, exitSignal }: DiagnoseOptions): string | undefined {
  const code = exitCode ?? 0;
  return exitSignal ?? SIGNALS.get(code < 0 ? -code : code - 128);
}
