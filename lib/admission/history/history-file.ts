import { mkdir } from 'node:fs/promises';
import { dirname } from 'node:path';
import { awaitedCalculator, type Calculator } from '../../background/calculator';
import { messageOf, WatchGpuError } from '../../contract/error';
import type { Observation } from '../../contract/estimate';
import type { Job } from '../../contract/job';
import { check, PATH } from '../../contract/misuse';
import { MiB } from '../../contract/units';
import { checkJob } from '../../estimate/job-check';
import { findModel } from '../../estimate/models';
import { LineAppender } from '../../telemetry/line-appender';
import { readTail } from '../../telemetry/text-stream';
import { findingsOf, LINE_START, modelKey, parseRun, runLine, type Findings, type PastRun } from './run-line';
import { recollect, type Recollection } from './selection';

/** Over ten thousand runs. */
const TAIL_BYTES = 4 * MiB;
/** In any order of keys, since tools such as jq sort them. */
const OUR_LINE = /^\s*\{.*"watchgpu"\s*:\s*"history"/;
/** A line may follow one that a kill tore, with no line end between them. */
const BETWEEN_LINES = /[\r\n]+|(?=\{"watchgpu":)/;

export interface FinishedRun extends Findings {
  job: Job;
  /** As it was without the job, such as a lease's `device`. */
  gpu: PastRun['gpu'];
}

/** What a history file knows of the job's model, latest first, for `estimate`. A file that does not exist is empty. */
export function readHistory(path: string, job: Job): Promise<Observation[]> {
  check('path', path, PATH);
  checkJob(job);
  findModel(job.model);
  return recallRuns(path, job, awaitedCalculator()).then(({ observed }) => observed);
}

/** Rejects with `bad-history` if the run was not written. One that showed nothing, or on a GPU of unknown size, is left out. */
export async function appendRun(path: string, run: FinishedRun): Promise<void> {
  const { model, ...job } = run.job;
  const { name, totalBytes, freeBytes } = run.gpu;
  const findings = findingsOf(run);
  if (Object.keys(findings).length === 0 || totalBytes === null || freeBytes === null) return;
  const line = runLine(await modelKey(model), { job, gpu: { name, totalBytes, freeBytes }, ...findings }, new Date());
  await readLatestLines(path);
  try {
    await mkdir(dirname(path), { recursive: true });
    await new Promise<void>((resolve, reject) => {
      const lines = new LineAppender(path, {
        // The file was judged above, and not by its first line alone, which may be the damaged one.
        refusal: () => null,
        onFailure: (reason) => reject(new Error(reason)),
        onStall: () => reject(new Error('its disk does not answer')),
      });
      lines.append(line);
      void lines.finish().then(resolve);
    });
  } catch (cause) {
    throw historyError(path, 'written', cause);
  }
}

export async function recallRuns(path: string, job: Job, calculator: Calculator): Promise<Recollection> {
  const model = await modelKey(job.model);
  return recollect(job, runsOf(model, await readLatestLines(path)), calculator);
}

function* runsOf(model: string, lines: Iterable<string>): Iterable<PastRun> {
  const quoted = JSON.stringify(model);
  for (const line of lines) {
    const run = line.includes(quoted) ? parseRun(line, model) : null;
    if (run) yield run;
  }
}

async function readLatestLines(path: string): Promise<Iterable<string>> {
  try {
    const { text } = await readTail(path, TAIL_BYTES);
    if (!isHistory(text)) throw new Error('it is not a watchgpu history in UTF-8, so it is left as it is');
    return latestFirst(text);
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).code === 'ENOENT') return [];
    throw historyError(path, 'used', cause);
  }
}

function isHistory(text: string): boolean {
  let isOnlyTorn = true;
  for (const line of latestFirst(text)) {
    if (OUR_LINE.test(line)) return true;
    isOnlyTorn &&= LINE_START.startsWith(line.trim());
  }
  return isOnlyTorn;
}

/** One at a time, since the last few are often enough. */
function* latestFirst(text: string): Iterable<string> {
  for (let end = text.length; end > 0;) {
    const start = text.lastIndexOf('\n', end - 1);
    yield* text
      .slice(start + 1, end)
      .split(BETWEEN_LINES)
      .reverse();
    end = start;
  }
}

function historyError(path: string, verb: string, cause: unknown): WatchGpuError {
  const message = `The history ${JSON.stringify(path)} cannot be ${verb} (${messageOf(cause)}). Choose another file.`;
  return new WatchGpuError('bad-history', message, { cause });
}
