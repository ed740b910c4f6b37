import type { Readable } from 'node:stream';
import * as v from 'valibot';
import { messageOf, WatchGpuError } from '../contract/error';
import type { Gpu } from '../contract/estimate';
import type { Job } from '../contract/job';
import { check, CHECKED_LATER, checkOptions, numberIn, oneOf, outOfRange, PATH, SIGNAL } from '../contract/misuse';
import { MEMORY_UNITS, type MemoryUnit, type Recording } from '../contract/recording';
import { PLATFORMS, type Platform } from '../contract/source';
import { estimate } from '../estimate/estimate';
import { targetOf } from '../estimate/target';
import { columnsNamed } from '../formats/recordings/column-reader';
import { LONGEST_NAME } from '../formats/recordings/exports/record';
import type { Card } from '../formats/recordings/reader';
import { readText } from '../telemetry/text-stream';
import { Player, type PlayOptions } from './player';
import { MOST_DEVICES } from './replay';

export interface RecordingOptions {
  /** For a file with no header: the list that `--query-gpu` was given, or dmon's names. */
  columns?: string | undefined;
  /** Reads any CSV or JSON: the column, key or metric that holds GPU memory. A `*` stands for each GPU's index. */
  memoryColumn?: string | undefined;
  /** Of `memoryColumn`, or of the sizes in a CSV like nvidia-smi's. Default: what the column's name says. */
  memoryUnit?: MemoryUnit | undefined;
  /** With `memoryColumn`, or for W&B: the column of dates, Unix times or seconds. Default: found by its name. */
  timeColumn?: string | undefined;
  /** The time between readings. It overrides the file's clock. */
  intervalMs?: number | undefined;
  /** How many GPUs take turns in rows that have no index. Default: guessed from the rows. */
  gpuCount?: number | undefined;
  /** The card, where the file does not give its size. */
  gpu?: Gpu | undefined;
  /** On Windows and WSL2, a full card spills into system memory. */
  platform?: Platform | undefined;
  /** As for `watchGpu`. These two override what the file says. */
  totalEpochs?: number | undefined;
  job?: Job | undefined;
  /** Of the runs that were appended to a file of ours, the one to replay, from 1. Default: all. */
  run?: number | undefined;
  signal?: AbortSignal | undefined;
}

const COLUMNS = 'names with a figure of the GPU among them, such as "timestamp,index,memory.used"';
const MEASURED_COLUMNS = v.pipe(
  v.string(COLUMNS),
  v.check((names) => columnsNamed(names).hasMeasure, COLUMNS),
);
const NAME = "a column's name";
const COLUMN = v.pipe(
  v.string(NAME),
  v.check((name) => name.trim() !== '' && name.length <= LONGEST_NAME, NAME),
);
const OPTIONS: Record<keyof RecordingOptions, v.GenericSchema> = {
  columns: v.string(COLUMNS),
  memoryColumn: COLUMN,
  memoryUnit: oneOf(MEMORY_UNITS),
  timeColumn: COLUMN,
  intervalMs: numberIn({ min: 1, max: 86_400_000 }),
  gpuCount: numberIn({ min: 1, max: MOST_DEVICES, integer: true }),
  gpu: CHECKED_LATER,
  platform: oneOf(PLATFORMS),
  totalEpochs: numberIn({ min: 1, integer: true }),
  job: CHECKED_LATER,
  run: numberIn({ min: 1, integer: true }),
  signal: SIGNAL,
};
/** How much of the start decides what a file is. */
const OPENING_LENGTH = 4096;
// eslint-disable-next-line no-control-regex
const CONTROL = /[\x01-\x06\x0e-\x1a]/g;
/** Compressed data has twice this share of control characters. */
const BINARY_SHARE = 0.04;

/** Runs a recording through the watcher's judgement. It is streamed; only a tracker's export is held, to be put in order. */
export async function readRecording(
  source: string | NodeJS.ReadableStream,
  options: RecordingOptions = {},
): Promise<Recording> {
  const playOptions = playOptionsOf(source, options);
  const subject = typeof source === 'string' ? source : 'The input';
  const refuse = (problem: string, cause?: unknown): WatchGpuError =>
    new WatchGpuError('bad-recording', `${subject} ${problem}`, { cause });
  const open = (opening: string): Player => {
    if (opening.trim() === '' && opening.length < OPENING_LENGTH) throw refuse('is empty.');
    if ((opening.match(CONTROL)?.length ?? 0) > BINARY_SHARE * opening.length) {
      throw refuse('is binary, not text. Unpack a compressed file, and save a spreadsheet as CSV.');
    }
    const opened = new Player(opening, playOptions);
    opened.push(opening);
    return opened;
  };

  let [opening, player] = ['', null as Player | null];
  for await (const text of piecesOf(source, options.signal, refuse)) {
    if (player) player.push(text);
    else if ((opening += text).length >= OPENING_LENGTH) player = open(opening);
  }
  const result = (player ?? open(opening)).end();
  if (typeof result === 'string') throw refuse(result);
  return result;
}

async function* piecesOf(
  source: string | NodeJS.ReadableStream,
  signal: AbortSignal | undefined,
  refuse: (problem: string, cause: unknown) => WatchGpuError,
): AsyncIterable<string> {
  try {
    signal?.throwIfAborted();
    // A crash, or a log rotated under its writer, leaves runs of NUL. Under tmux, each colour ends with a shift-in.
    for await (const text of readText(source as string | Readable, signal))
      yield text.replaceAll('\0', '').replaceAll('\x0f', '');
  } catch (cause) {
    if (signal?.aborted) throw new WatchGpuError('aborted', 'The replay was aborted.', { cause });
    throw refuse(`cannot be read: ${messageOf(cause)}.`, cause);
  }
}

function playOptionsOf(source: unknown, options: RecordingOptions): PlayOptions {
  if (typeof (Object(source) as Partial<Readable>).pipe !== 'function') check('path', source, PATH);
  checkOptions('readRecording', options, OPTIONS);
  const { columns, memoryColumn, memoryUnit, timeColumn, intervalMs, gpuCount, gpu, platform, totalEpochs, job, run } =
    options;
  if (memoryColumn === undefined) {
    if (columns !== undefined) check('columns', columns, MEASURED_COLUMNS);
    if (memoryUnit === 'percent') throw outOfRange('memoryUnit', 'a size, unless memoryColumn is given', memoryUnit);
  }
  if (job !== undefined) estimate(job);
  const given = { columns, memoryColumn, memoryUnit, timeColumn, intervalMs, gpuCount, card: cardOf(gpu) };
  return { ...given, platform, totalEpochs, job, run };
}

function cardOf(gpu: Gpu | undefined): Card | undefined {
  const { name, availableBytes, takenBytes } = targetOf(gpu);
  return availableBytes === null ? undefined : { name, usableBytes: availableBytes + takenBytes };
}
