// The file beside a log by which its jobs are found again. Lines are only ever appended, so its writers need no lock.
import { appendFile } from 'node:fs/promises';
import * as v from 'valibot';
import { PROCESS } from '../admission/entry';
import { messageOf, WatchGpuError } from '../contract/error';
import { AMOUNT, COUNT, FLAG, isRecord, parseJson, TEXT } from '../contract/schemas';
import { MiB } from '../contract/units';
import { readTail } from '../telemetry/text-stream';

export const JOB_FILE_VERSION = 1;

export type StartLine = v.InferOutput<typeof START>;
export type ExitLine = v.InferOutput<typeof EXIT>;

/** One job, as the file has it. */
export interface JobRecord {
  start: StartLine;
  exit: ExitLine | undefined;
  wasStopped: boolean;
  /** The job that had the log after it. */
  next: StartLine | undefined;
  /** When the file was last written to, or touched by a keeper. */
  touchedAt: number;
}

/** Some 2,000 jobs. */
const READ_BYTES = MiB;
const BLANK_OR_TORN = /^(?:\0*|\{.*)$/;

const COMMON = { id: v.pipe(TEXT, v.uuid()), time: AMOUNT };
const START = v.object({
  type: v.literal('start'),
  ...COMMON,
  job: PROCESS,
  keeper: PROCESS,
  /** The boot and the PID namespace in which those numbers hold. */
  scope: TEXT,
  /** The size of the log before the job. */
  logStart: COUNT,
  hasProbe: FLAG,
});
const STOP = v.object({ type: v.literal('stop'), ...COMMON });
const EXIT = v.object({
  type: v.literal('exit'),
  ...COMMON,
  exitCode: v.nullable(v.pipe(v.number(), v.safeInteger())),
  exitSignal: v.nullable(v.pipe(TEXT, v.regex(/^SIG[A-Z\d]{2,10}$/))),
  logEnd: COUNT,
});
const LINE = v.variant('type', [START, STOP, EXIT]);
const VERSIONED = v.object({ version: COUNT });

type Line = v.InferOutput<typeof LINE>;

export const jobFileOf = (log: string): string => `${log}.watchgpu.jsonl`;
export const probeFileOf = (log: string): string => `${log}.probe.jsonl`;

/** A line begins with its line feed, so that one which a crash has torn does not take the next with it. */
export async function appendLine(log: string, line: Line): Promise<void> {
  await appendFile(jobFileOf(log), `\n${JSON.stringify({ version: JOB_FILE_VERSION, ...line })}`);
}

/** The latest job of this log that `matches`, or null. */
export async function readJob(
  log: string,
  matches: (start: StartLine) => boolean = () => true,
): Promise<JobRecord | null> {
  const path = jobFileOf(log);
  try {
    const { text, modifiedAt: touchedAt } = await readTail(path, READ_BYTES);
    const lines = parseLines(text);
    const starts = lines.filter((line) => line.type === 'start');
    const start = starts.findLast(matches);
    if (!start) return null;
    const own = lines.filter(({ id }) => id === start.id);
    const exit = own.find((line) => line.type === 'exit');
    const wasStopped = own.some(({ type, time }) => type === 'stop' && time <= (exit?.time ?? Infinity));
    return { start, exit, wasStopped, next: starts[starts.indexOf(start) + 1], touchedAt };
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).code === 'ENOENT') return null;
    const message = `${JSON.stringify(path)} cannot be read: ${messageOf(cause)}. Deleting it forgets the jobs of this log.`;
    throw new WatchGpuError('bad-job-file', message, { cause });
  }
}

/** A torn line is skipped. To skip a whole one that is not understood could hide a job that is running. */
function parseLines(text: string): Line[] {
  const lines = text.split(/[\r\n]/).flatMap((line) => {
    const value = parseJson(line);
    if (!isRecord(value)) return [];
    if (v.is(VERSIONED, value) && value.version > JOB_FILE_VERSION)
      throw new Error('it is from a newer watchgpu, so upgrade this one');
    if (!v.is(VERSIONED, value) || !v.is(LINE, value)) throw new Error('a line of it is damaged');
    return [value];
  });
  if (lines.length === 0 && !BLANK_OR_TORN.test(text.trim())) throw new Error('it holds something other than jobs');
  return lines;
}
