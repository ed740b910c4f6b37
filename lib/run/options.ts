import * as v from 'valibot';
import type { Environment } from '../contract/environment';
import type { Observation } from '../contract/estimate';
import type { Job } from '../contract/job';
import {
  CALLBACK,
  check,
  checkArray,
  CHECKED_LATER,
  checkOptionNames,
  checkOptions,
  numberIn,
  oneOf,
  PATH,
  TIME_LIMIT,
} from '../contract/misuse';
import type { JobEvent } from '../contract/run';
import { isRecord } from '../contract/schemas';
import { checkObservations } from '../estimate/calibration/observations';
import { checkPartialJob, LARGEST_BATCH } from '../estimate/job-check';
import { findModel } from '../estimate/models';
import { checkWatchOptions, type WatchOptions } from '../watch/options';
import { JOB_NAME } from '../admission/options';

export interface ResumeOptions {
  /** Added to `args` to continue from the latest checkpoint. `{epoch}` is the count of epochs that it holds. */
  args?: readonly string[] | undefined;
  env?: Readonly<Record<string, string>> | undefined;
  /** Asked while a restart is due. True says that a checkpoint is complete, and that the job may be stopped now. */
  confirm?: ((state: { epochsCompleted: number; pid: number }) => boolean | Promise<boolean>) | undefined;
}

export interface RunOptions extends Omit<WatchOptions, 'pid' | 'progress' | 'probe' | 'job'> {
  /** A program, not a shell's command line. */
  command: string;
  /** They may hold `{batch}`, `{accumulation}` and `{workers}`. */
  args?: readonly string[] | undefined;
  cwd?: string | undefined;
  /** Added to `process.env`; `undefined` removes a variable. Values may hold placeholders. */
  env?: Environment | undefined;
  /** What is trained. It adds to what is recognised from the command line. */
  job?: Partial<Job> | undefined;
  /** What the job will take of each GPU, for one that `estimate` does not know. */
  freeBytes?: number | undefined;
  /** The first value of `{batch}`. Default: the job's. `'auto'`: the largest that fits, which may take a dry run. */
  batchSize?: number | 'auto' | undefined;
  /** The first value of `{accumulation}`. Default: the job's, or 1. */
  accumulation?: number | undefined;
  /** The first value of `{workers}`. Default: the job's. */
  workers?: number | undefined;
  /** Further attempts after a memory failure. Default: 0. */
  retries?: number | undefined;
  /** How to continue from a checkpoint. With it, a job whose memory creeps is restarted. */
  resume?: ResumeOptions | undefined;
  /** Allows a retry that begins again after more than half of the planned work. Default: false. */
  startOver?: boolean | undefined;
  /** Loads the Python probe into the job. Default: only a probe that the job imports is heard; `false` ignores that too. */
  probe?: boolean | undefined;
  /** What other runs of the job showed, as for `estimate`. */
  observed?: readonly Observation[] | undefined;
  /** A file that remembers peaks and outcomes, and predicts the next run from them. */
  history?: string | undefined;
  /** What `watchgpu queue` calls the job: up to 200 characters. */
  name?: string | undefined;
  /** As for `waitForGpu`. */
  ledger?: string | undefined;
  /** The longest wait for a GPU, each attempt. Default: no limit. */
  waitTimeoutMs?: number | undefined;
  /** From the signal that stops the job to SIGKILL. Default: 10,000. */
  graceMs?: number | undefined;
  /** Whether this process's SIGINT, SIGTERM, SIGHUP and SIGQUIT stop the job. Default: true. */
  forwardSignals?: boolean | undefined;
  /** Default: `'inherit'`. */
  stdin?: 'inherit' | 'ignore' | undefined;
  /** Default: `process.stdout`. A stream is never ended. */
  stdout?: NodeJS.WritableStream | 'ignore' | undefined;
  stderr?: NodeJS.WritableStream | 'ignore' | undefined;
  /** Without it, warnings and changes are process warnings. */
  onEvent?: ((event: JobEvent) => unknown) | undefined;
}

const MOST_ARGS = 100_000;
const MOST_RETRIES = 1000;

const COUNT = numberIn({ min: 1, max: LARGEST_BATCH, integer: true });
const SWITCH = v.boolean('a boolean');
const WORD = v.custom((word) => typeof word === 'string' && !word.includes('\0'), 'a string with no NUL');
const OUTPUT = v.custom((output) => {
  const { write, on } = Object(output) as Partial<NodeJS.WritableStream>;
  return output === 'ignore' || Boolean(write && on);
}, "a writable stream or 'ignore'");

const OPTIONS: Record<keyof RunOptions, v.GenericSchema> = {
  ...v.entriesFromList(['command', 'args'], CHECKED_LATER),
  cwd: PATH,
  ...v.entriesFromList(['env', 'job'], CHECKED_LATER),
  freeBytes: numberIn({ min: 0 }),
  batchSize: v.lazy((size) => (size === 'auto' ? v.any() : COUNT)),
  accumulation: COUNT,
  workers: CHECKED_LATER,
  retries: numberIn({ min: 0, max: MOST_RETRIES, integer: true }),
  ...v.entriesFromList(['resume', 'observed'], CHECKED_LATER),
  startOver: SWITCH,
  history: PATH,
  name: v.lazy(() => JOB_NAME),
  ledger: PATH,
  waitTimeoutMs: TIME_LIMIT,
  graceMs: numberIn({ min: 0 }),
  forwardSignals: SWITCH,
  stdin: oneOf(['inherit', 'ignore']),
  stdout: OUTPUT,
  stderr: OUTPUT,
  onEvent: CALLBACK,
  ...v.entriesFromList(['devices', 'source', 'signal', 'intervalMs', 'totalEpochs', 'record'], CHECKED_LATER),
  probe: SWITCH,
};

/** Everything is checked before the job starts. The copy is safe from a caller's loop that reuses its objects. */
export function checkedCopy(options: RunOptions): RunOptions {
  checkOptions('runJob', options, OPTIONS);
  const { args, env, job, resume, observed, devices, source, signal, intervalMs, totalEpochs, record } = options;
  checkWatchOptions({ devices, source, signal, intervalMs, totalEpochs, record });
  check('command', options.command, PATH);
  checkWords('args', args, 'env', env);
  if (job !== undefined) checkPartialJob(job, 'job');
  if (job?.model !== undefined) findModel(job.model);
  if (observed !== undefined) checkObservations(observed);
  checkPartialJob({ workers: options.workers }, 'runJob');
  if (resume !== undefined) {
    checkOptionNames('resume', resume, ['args', 'env', 'confirm']);
    checkWords('resume.args', resume.args, 'resume.env', resume.env);
    check('resume.confirm', resume.confirm, v.optional(CALLBACK));
  }
  return {
    ...options,
    args: args?.slice(),
    env: { ...env },
    job: job && { ...job },
    devices: devices?.slice(),
    observed: observed?.slice(),
    resume: resume && { ...resume, args: resume.args?.slice(), env: { ...resume.env } },
  };
}

export function checkWords(
  argsName: string,
  args: readonly string[] = [],
  envName: string,
  env: Environment = {},
): void {
  checkArray(argsName, args, { max: MOST_ARGS });
  check(envName, env, v.custom(isRecord, 'an object'));
  check(argsName, args, v.array(WORD));
  for (const [name, value] of Object.entries(env)) check(`${envName}.${name}`, value, v.optional(WORD));
}
