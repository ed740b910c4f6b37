import type { Remedy } from './remedy';

/** May gain members. */
export type ErrorCode =
  | 'no-driver'
  | 'driver-not-loaded'
  | 'driver-mismatch'
  | 'driver-stalled'
  | 'no-permission'
  | 'no-gpu'
  | 'no-such-device'
  | 'gpu-lost'
  | 'read-failed'
  | 'progress-unreadable'
  | 'probe-unreadable'
  | 'bad-config'
  | 'bad-log'
  | 'bad-recording'
  | 'record-failed'
  | 'report-failed'
  | 'bad-trace'
  | 'trace-failed'
  | 'bad-history'
  | 'never-fits'
  | 'no-visible-device'
  | 'ambiguous-devices'
  | 'ledger-failed'
  | 'spawn-failed'
  | 'log-in-use'
  | 'bad-job-file'
  | 'stop-refused'
  | 'listen-failed'
  | 'prometheus-unreachable'
  | 'prometheus-refused'
  | 'prometheus-failed'
  | 'prometheus-partial'
  | 'stale-reading'
  | 'timed-out'
  | 'aborted';

const BRAND = Symbol.for('watchgpu.error');

/** Every failure that is not misuse. The message says what to do. */
export class WatchGpuError extends Error {
  readonly code: ErrorCode;
  /** With `never-fits`: what `plan` advises. */
  declare readonly remedies?: Remedy[];

  constructor(code: ErrorCode, message: string, options?: { cause?: unknown; remedies?: Remedy[] }) {
    super(message, options);
    this.code = code;
    if (options?.remedies) this.remedies = options.remedies;
  }

  static {
    Object.defineProperties(this.prototype, {
      name: { value: 'WatchGpuError', writable: true, configurable: true },
      [BRAND]: { value: true },
    });
    // A bundler may change a class's name, and Node prints this one with the error.
    Object.defineProperty(this, 'name', { value: 'WatchGpuError' });
    // Each entry point, as CJS and as ESM, has its own copy of this class.
    Object.defineProperty(this, Symbol.hasInstance, { value: (value: unknown) => BRAND in Object(value) });
  }

  toJSON(): { code: ErrorCode; message: string; remedies?: Remedy[] } {
    return { code: this.code, message: this.message, ...(this.remedies && { remedies: this.remedies }) };
  }
}

export function messageOf(thrown: unknown): string {
  const { message } = Object(thrown) as { message?: unknown };
  if (typeof message === 'string') return message;
  return typeof thrown === 'string' ? thrown : 'a value that is not an error was thrown';
}
