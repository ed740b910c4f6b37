import { stat } from 'node:fs/promises';
import { basename } from 'node:path';
import { InvalidArgumentError, type Command } from 'commander';
import type { Diagnoser, Diagnosis } from '../contract/diagnosis';
import { messageOf, WatchGpuError } from '../contract/error';
import type { Observation } from '../contract/estimate';
import { createDiagnoser } from '../diagnose/diagnose';
import { cardOf } from '../diagnose/sizing';
import { estimate } from '../estimate/estimate';
import { diagnosisView } from '../report/diagnosis-view';
import { diagnosisPage } from '../report/html/diagnosis-page';
import type { Page } from '../report/html/page';
import { estimable } from '../run/recipe';
import { readText } from '../telemetry/text-stream';
import { readRecording } from '../replay';
import { htmlOption, writeReport } from './html-report';
import { addJobFlags, describedJob, gpuFrom, observation, type JobFlags } from './job-flags';
import { print, printJson } from './output';

interface DiagnoseFlags extends JobFlags {
  model?: string;
  gpu?: string;
  observed?: Observation[];
  exitCode?: number;
  signal?: string;
  json?: boolean;
  html?: string;
}

/** How much of the start is kept, to say what a file is that turns out to be no log. */
const OPENING_LENGTH = 4096;
// eslint-disable-next-line no-control-regex
const NOT_TEXT = /[\0-\x06\x0e-\x1a\ufffd]/g;
const BINARY_SHARE = 0.1;

export function defineDiagnose(program: Command): void {
  const command = program
    .command('diagnose')
    .description('say why a job died, and what to change')
    .argument('[log]', "the job's output; without it, or with -, stdin")
    .option('--exit-code <code>', 'how the job ended', exitCode)
    .option('--signal <name>', 'the signal that ended it, such as KILL', signalName)
    .option('--gpu <name|size>', 'such as T4 or 24GB, if the log does not say')
    .option('--model <model>', 'as for estimate, if the log does not say')
    .option('--observed <batch=result>', 'another run of the job, as for estimate', observation);
  addJobFlags(command)
    .option('--json', 'print what diagnose() returns')
    .addOption(htmlOption())
    .addHelpText(
      'after',
      '\nExamples:\n  watchgpu diagnose train.log\n  kubectl logs trainer | watchgpu diagnose --exit-code 137',
    )
    .action(runDiagnose);
}

async function runDiagnose(log: string | undefined, flags: DiagnoseFlags, command: Command): Promise<void> {
  const { model, gpu, observed, exitCode, signal: exitSignal, json, html, ...jobFlags } = flags;
  if (log === undefined && process.stdin.isTTY) command.error('error: name a log file, or pipe a log in');
  const path = log === '-' ? undefined : log;
  const job = await describedJob(model, jobFlags);
  const diagnoser = createDiagnoser({ job, gpu: await gpuFrom(gpu, undefined), observed, exitCode, exitSignal });
  const opening = await feed(diagnoser, path);

  const diagnosis = diagnoser.end();
  if (diagnosis.cause === 'unknown' && diagnosis.evidence.length === 0) {
    throw new WatchGpuError(
      'bad-log',
      `${path ?? 'The input'} ${whyUnknown(opening) ?? `is no training log. ${diagnosis.summary}`}`,
    );
  }
  if (json ?? command.parent!.opts<DiagnoseFlags>().json) printJson(diagnosis);
  else print(diagnosisView(diagnosis));
  if (html !== undefined) await writeReport(html, await pageOf(diagnosis, path));
}

async function pageOf(diagnosis: Diagnosis, path: string | undefined): Promise<Page> {
  const job = estimable(diagnosis.job);
  const { name = null, totalBytes } = diagnosis.gpu ?? {};
  const gpu = totalBytes ? cardOf(name, totalBytes, 0) : undefined;
  // A pipe can be read only once, and many logs have no memory figures to draw.
  const isFile = path !== undefined && (await stat(path)).isFile();
  const recording = isFile ? await readRecording(path, { gpu }).catch(() => null) : null;
  return diagnosisPage(basename(path ?? 'stdin'), { diagnosis, estimate: job && estimate(job, { gpu }), recording });
}

/** Returns the start of the text. */
async function feed(diagnoser: Diagnoser, path: string | undefined): Promise<string> {
  let opening = '';
  try {
    for await (const text of readText(path ?? process.stdin)) {
      opening += text.slice(0, OPENING_LENGTH - opening.length);
      diagnoser.push(text);
    }
  } catch (cause) {
    throw new WatchGpuError('bad-log', `${path ?? 'The input'} cannot be read: ${messageOf(cause)}.`, { cause });
  }
  return opening;
}

function whyUnknown(opening: string): string | null {
  if (opening.length < OPENING_LENGTH && opening.trim() === '') {
    return 'is empty. Errors go to stderr: save both streams, with 2>&1.';
  }
  const isBinary = (opening.match(NOT_TEXT)?.length ?? 0) > BINARY_SHARE * opening.length;
  return isBinary ? 'is binary, not text. If it is a compressed log, unpack it first.' : null;
}

function exitCode(text: string): number {
  if (/^(?:-?\d+|0x[\da-f]+)$/i.test(text)) return Number(text);
  throw new InvalidArgumentError('It must be a whole number.');
}

function signalName(text: string): string {
  if (/^\d+$/.test(text)) throw new InvalidArgumentError('It must be a name, such as KILL for 9.');
  return `SIG${text.toUpperCase().replace(/^SIG/, '')}`;
}
