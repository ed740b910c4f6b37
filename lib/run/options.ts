import type { Observation } from '../contract/estimate';
import type { Job } from '../contract/job';
import { checkArray, checkOneOf, checkOptionalNumber, checkOptionNames, wrongType } from '../contract/misuse';
import type { JobEvent } from '../contract/run';
import { checkObservations } from '../estimate/calibration/observations';
import { checkPartialJob, LARGEST_BATCH } from '../estimate/job-check';
import { findModel } from '../estimate/models';
import { checkPath, checkWatchOptions, type WatchOptions } from '../watch/options';
import type { Environment } from '../admission/options';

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
  /** The first value of `{batch}`. Default: the job's. */
  batchSize?: number | undefined;
  /** The first value of `{accumulation}`. Default: the job's, or 1. */
  accumulation?: number | undefined;
  /** The first value of `{workers}`. Default: the job's. */
  workers?: number | undefined;
  /** Further attempts after a memory failure. Default: 0. */
  retries?: number | undefined;
  /** How to continue from a checkpoint. With it, a job whose memory creeps is restarted. */
  resume?: ResumeOptions | undefined;
  /** Loads the Python probe into the job. Default: only a probe that the job imports is heard; `false` ignores that too. */
  probe?: boolean | undefined;
  /** What other runs of the job showed, as for `estimate`. */
  observed?: readonly Observation[] | undefined;
  /** A file that remembers peaks and outcomes, and predicts the next run from them. */
  history?: string | undefined;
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

const OPTIONS = [
  ...['command', 'args', 'cwd', 'env', 'job', 'freeBytes', 'batchSize', 'accumulation', 'workers', 'retries', 'resume'],
  ...['observed', 'history', 'ledger', 'waitTimeoutMs', 'graceMs', 'forwardSignals', 'stdin', 'stdout', 'stderr'],
  ...['onEvent', 'devices', 'source', 'signal', 'intervalMs', 'totalEpochs', 'record', 'probe'],
];
const MOST_ARGS = 100_000;
const MOST_RETRIES = 1000;

/** Everything is checked before the job starts. The copy is safe from a caller's loop that reuses its objects. */
export function checkedCopy(options: RunOptions): RunOptions {
  checkOptionNames('runJob', options, OPTIONS);
  const { args, env, job, resume, observed, devices, source, signal, intervalMs, totalEpochs, record } = options;
  checkWatchOptions({ devices, source, signal, intervalMs, totalEpochs, record });
  checkPath('command', options.command);
  for (const name of ['cwd', 'history', 'ledger'] as const)
    if (options[name] !== undefined) checkPath(name, options[name]);
  checkWords('args', args, 'env', env);
  if (job !== undefined) checkPartialJob(job, 'job');
  if (job?.model !== undefined) findModel(job.model);
  if (observed !== undefined) checkObservations(observed);
  checkNumbers(options);
  checkStreams(options);
  checkType('onEvent', options.onEvent, 'function');
  for (const name of ['forwardSignals', 'probe'] as const) checkType(name, options[name], 'boolean');
  if (resume !== undefined) {
    checkOptionNames('resume', resume, ['args', 'env', 'confirm']);
    checkWords('resume.args', resume.args, 'resume.env', resume.env);
    checkType('resume.confirm', resume.confirm, 'function');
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

function checkNumbers({
  freeBytes,
  batchSize,
  accumulation,
  workers,
  retries,
  waitTimeoutMs,
  graceMs,
}: RunOptions): void {
  checkOptionalNumber('freeBytes', freeBytes, { min: 0 });
  checkOptionalNumber('batchSize', batchSize, { min: 1, max: LARGEST_BATCH, integer: true });
  checkOptionalNumber('accumulation', accumulation, { min: 1, max: LARGEST_BATCH, integer: true });
  checkPartialJob({ workers }, 'runJob');
  checkOptionalNumber('retries', retries, { min: 0, max: MOST_RETRIES, integer: true });
  if (waitTimeoutMs !== Infinity) checkOptionalNumber('waitTimeoutMs', waitTimeoutMs, { min: 0 });
  checkOptionalNumber('graceMs', graceMs, { min: 0 });
}

function checkStreams(options: RunOptions): void {
  if (options.stdin !== undefined) checkOneOf('stdin', options.stdin, ['inherit', 'ignore']);
  for (const name of ['stdout', 'stderr'] as const) {
    const { write, on } = Object(options[name]) as Partial<NodeJS.WritableStream>;
    if (options[name] === undefined || options[name] === 'ignore' || (write && on)) continue;
    throw wrongType(name, "a writable stream or 'ignore'", options[name]);
  }
}

function checkWords(argsName: string, args: readonly string[] = [], envName: string, env: Environment = {}): void {
  checkArray(argsName, args, { max: MOST_ARGS });
  if (typeof env !== 'object' || env === null || Array.isArray(env)) throw wrongType(envName, 'an object', env);
  const check = (name: string, word: unknown): void => {
    if (typeof word !== 'string' || word.includes('\0')) throw wrongType(name, 'a string with no NUL', word);
  };
  for (const [i, word] of args.entries()) check(`${argsName}[${i}]`, word);
  for (const [name, value] of Object.entries(env)) if (value !== undefined) check(`${envName}.${name}`, value);
}

function checkType(name: string, value: unknown, type: 'function' | 'boolean'): void {
  if (value !== undefined && typeof value !== type) throw wrongType(name, `a ${type}`, value);
}
