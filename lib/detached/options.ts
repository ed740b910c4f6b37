import * as v from 'valibot';
import { check, CHECKED_LATER, checkOptions, numberIn, PATH } from '../contract/misuse';
import { checkOptions as checkDiagnoseOptions } from '../diagnose/options';
import { checkWords, type RunOptions } from '../run/options';
import { checkWatchOptions, type WatchOptions } from '../watch/options';

export interface DetachOptions extends Pick<RunOptions, 'command' | 'cwd'> {
  args?: readonly string[] | undefined;
  /** Added to `process.env`; `undefined` removes a variable. */
  env?: RunOptions['env'];
  /** The file to which stdout and stderr are appended. `attachJob` finds the job by it. */
  log: string;
  /** Loads the Python probe into the job, so that its leaks are named. */
  probe?: boolean | undefined;
}

export interface AttachOptions extends Omit<WatchOptions, 'pid' | 'progress' | 'probe'> {
  /** The file that takes the job's stdout and stderr. */
  log: string;
  /** For a job that you spawned yourself. Default: the latest that `startDetached` started with this log. */
  pid?: number | undefined;
  /** For a job that you spawned yourself: the path in its `WATCHGPU_PROBE`. */
  probe?: string | undefined;
}

const LARGEST_PID = 2 ** 31 - 1;

export function checkDetachOptions(options: DetachOptions): void {
  const later = v.entriesFromList(['command', 'args', 'env', 'log'], CHECKED_LATER);
  checkOptions('startDetached', options, { ...later, cwd: PATH, probe: v.boolean('a boolean') });
  check('command', options.command, PATH);
  check('log', options.log, PATH);
  checkWords('args', options.args, 'env', options.env);
}

export function checkAttachOptions(options: AttachOptions): void {
  const names = ['log', 'devices', 'intervalMs', 'totalEpochs', 'job', 'record', 'source', 'signal'];
  const pid = numberIn({ min: 1, max: LARGEST_PID, integer: true });
  checkOptions('attachJob', options, { ...v.entriesFromList(names, CHECKED_LATER), pid, probe: PATH });
  const { log, ...watching } = options;
  check('log', log, PATH);
  checkWatchOptions({ ...watching, progress: log });
  if (options.job !== undefined) checkDiagnoseOptions({ job: options.job });
}
