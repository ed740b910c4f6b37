import { constants } from 'node:os';
import { InvalidArgumentError, type Command } from 'commander';
import type { Observation } from '../contract/estimate';
import type { JobEvent, JobResult } from '../contract/run';
import type { Notifier } from '../notify/notifier';
import { jobSubject } from '../notify/subject';
import { runEventLines, runResultLines } from '../report/run-view';
import { hasReaderLeft, OUTPUT_LOST } from '../run/destinations';
import type { RunOptions } from '../run/options';
import { runSteeredJob } from '../run/run-job';
import { deviceFlag, wholeNumber } from './flags';
import { addJobFlags, describedJob, gpuFrom, observation, type JobFlags } from './job-flags';
import { jobOutput } from './job-output';
import { JobSignals } from './job-signals';
import { notifyFlag, withNotifier } from './notify';
import { EXIT_BAD_NEWS, printJson, tell } from './output';

interface RunFlags extends Omit<JobFlags, 'batchSize'> {
  batchSize?: number | 'auto';
  name?: string;
  model?: string;
  free?: string;
  retries?: number;
  resumeArg?: string[];
  startOver?: boolean;
  history?: string;
  observed?: Observation[];
  device?: string[];
  wait?: number;
  grace?: number;
  epochs?: number;
  interval?: number;
  record?: string;
  probe?: boolean;
  notify?: string;
  json?: boolean;
}

/** After a signal, a reader that has stalled must not keep us here. */
const FLUSH_PATIENCE_MS = 1000;

export function defineRun(program: Command): void {
  const command = program
    .command('run')
    .description('run a job on a GPU with room, and retry it after a memory failure')
    .argument('<command>', 'the program; no shell is used')
    .argument('[args...]', 'its arguments, which may hold {batch}, {accumulation} and {workers}')
    .passThroughOptions()
    .option('--name <name>', 'what "watchgpu queue" and notifications call the job', notAFlag)
    .option('--retries <count>', 'further attempts after a memory failure (default: 0)', amount)
    .option('--resume-arg <arg>', 'added to continue from a checkpoint; repeat it for each word', collect)
    .option('--start-over', 'allow a retry that begins again after more than half of the work')
    .option('--model <model>', 'as for estimate, if the command line does not say')
    .option('--free <size>', 'or the room to wait for, such as 10GiB')
    .option('--probe', "see PyTorch's own memory figures and steps, with no change to the job")
    .option('--history <file>', 'remember peaks and outcomes, and predict from them')
    .option('--observed <batch=result>', 'another run of the job, as for estimate', observation)
    .addOption(deviceFlag())
    .option('--wait <seconds>', 'the longest wait for a GPU (default: no limit)', amount)
    .option('--grace <seconds>', 'from the signal that stops the job to SIGKILL (default: 10)', amount)
    .option('--epochs <count>', 'how many epochs are planned, if the job does not print it', wholeNumber(1e9))
    .option('-i, --interval <ms>', 'time between samples (default: 1000)', wholeNumber(86_400_000))
    .option('--record <file>', 'append the run to this file, for "watchgpu replay"')
    .addOption(notifyFlag());
  addJobFlags(command, { takesAuto: true })
    .option('--json', "one JSON event a line, then the result; the job's stdout goes to stderr")
    .addHelpText(
      'after',
      '\nExample:\n  watchgpu run --batch-size 8 --retries 3 -- python train.py --batch-size {batch}',
    )
    .action(run);
}

async function run(command: string, args: string[], own: RunFlags, self: Command): Promise<void> {
  const before = self.parent!.opts<RunFlags>();
  const { json: isJson = before.json, notify = before.notify, ...flags } = own;
  const signals = new JobSignals();
  // The job goes on when nobody reads its output any more, and so must we.
  for (const stream of [process.stdout, process.stderr]) stream.removeAllListeners('error').on('error', () => {});
  if (isJson) process.stdout.once('error', noteLostEvents);

  const runAndTell = async (notifier?: Notifier): Promise<void> => {
    const onEvent = (event: JobEvent): void => {
      if (isJson) printJson(event);
      else runEventLines(event).forEach(tell);
      notifier?.event(event);
    };
    const stderr = jobOutput(process.stderr);
    const outputs = { stdout: isJson ? stderr : jobOutput(process.stdout), stderr };
    let result: JobResult;
    try {
      result = await runSteeredJob({ ...(await optionsFrom(flags)), command, args, onEvent, ...outputs }, signals);
    } catch (error) {
      notifier?.error(error);
      throw error;
    }
    if (isJson) printJson({ type: 'result', ...result });
    else runResultLines(result).forEach(tell);
    notifier?.result(result);
    // The bare command would have failed on its write.
    if (result.warnings.some(({ code }) => code === OUTPUT_LOST)) process.exitCode = EXIT_BAD_NEWS;
    process.exitCode = exitCodeOf(result, signals.received) || process.exitCode;
  };
  try {
    await withNotifier(notify, () => jobSubject(flags.name, command, args), runAndTell);
    if (signals.received) setTimeout(() => process.exit(), FLUSH_PATIENCE_MS).unref();
  } finally {
    signals.release();
  }
}

function noteLostEvents(error: Error): void {
  if (hasReaderLeft(error)) return;
  tell(`Events are lost (${error.message}). The job goes on.`);
  process.exitCode ||= EXIT_BAD_NEWS;
}

async function optionsFrom(flags: Omit<RunFlags, 'json' | 'notify'>): Promise<Omit<RunOptions, 'command'>> {
  const { name, model, free, retries, resumeArg, history, observed, device, wait, grace, ...rest } = flags;
  const { startOver, epochs, interval, record, probe, batchSize, workers, ...jobFlags } = rest;
  const room = await gpuFrom(free, undefined);
  if (typeof room === 'string')
    throw new RangeError(`--free must be a size such as 10GiB; got ${JSON.stringify(free)}`);
  return {
    job: await describedJob(model, jobFlags),
    freeBytes: room?.totalBytes ?? undefined,
    resume: resumeArg && { args: resumeArg },
    waitTimeoutMs: wait && wait * 1000,
    graceMs: grace && grace * 1000,
    ...{ name, batchSize, workers, retries, startOver, history, observed, record, probe },
    ...{ devices: device, totalEpochs: epochs, intervalMs: interval },
  };
}

/** The job's own, as a shell would give it. */
function exitCodeOf({ outcome, exitCode, exitSignal, attempts }: JobResult, received: string | undefined): number {
  const isBetweenAttempts = outcome === 'aborted' && attempts.at(-1)?.outcome !== 'aborted';
  const signal = isBetweenAttempts ? received : exitSignal;
  if (signal) return 128 + constants.signals[signal as NodeJS.Signals];
  // A job that was stopped for a restart may have exited with 0, unfinished.
  return outcome === 'failed' ? exitCode || EXIT_BAD_NEWS : (exitCode ?? EXIT_BAD_NEWS);
}

function collect(word: string, earlier: string[] = []): string[] {
  return [...earlier, word];
}

/** After `--name $UNSET`, the next flag would be the name, and its value the command. */
function notAFlag(text: string): string {
  if (!text.startsWith('--')) return text;
  throw new InvalidArgumentError('It must not begin with --.');
}

function amount(text: string): number {
  if (/^\d+(?:\.\d+)?$/.test(text)) return Number(text);
  throw new InvalidArgumentError('It must be a number from 0.');
}
