// Our own recordings: JSON Lines, with a header for each run and then one input a line.
import * as v from 'valibot';
import { WatchGpuError, type ErrorCode } from '../../contract/error';
import type { Job } from '../../contract/job';
import { blankSample, type GpuSample, type MemoryRange } from '../../contract/sample';
import { AMOUNT, COUNT, FLAG, parseJson, POSITIVE_COUNT, TEXT } from '../../contract/schemas';
import { PLATFORMS, type HostLoad, type HostRam } from '../../contract/source';
import { PROBE_REPORT } from '../probe';
import type { Ranges, RunInput, RunSettings } from './run-input';

export const RECORDING_VERSION = 1;
const SIGNATURE = /^\{\s?"type":\s?"watchgpu-recording",\s?"version":\s?(\d{1,9})\b/;
const TYPE_AND_VERSION = v.object({ type: v.literal('watchgpu-recording'), version: COUNT });

export interface RunHeader extends RunSettings {
  /** Tells this run's lines from those of another watcher that writes to the same file. */
  run: string;
  startTime: number;
}

/** Null unless the text begins with a header. */
export function versionOf(text: string): number | null {
  const version = SIGNATURE.exec(text)?.[1];
  if (version !== undefined) return Number(version);
  // A tool such as jq may have sorted the keys, or spread them over lines.
  if (!text.includes('"watchgpu-recording"')) return null;
  const header = parseJson(text) ?? parseJson(text.split('\n', 1)[0]!);
  return v.is(TYPE_AND_VERSION, header) ? header.version : null;
}

export function headerLine(header: RunHeader): string {
  return `${JSON.stringify({ type: 'watchgpu-recording', version: RECORDING_VERSION, ...header })}\n`;
}

export function inputLine(run: string, seconds: number, input: RunInput): string {
  const line: Record<string, unknown> = Object.assign({ type: input.type, run, seconds }, input as object);
  if ('ranges' in input)
    line.ranges = [...input.ranges].map(([id, { floorBytes, peakBytes }]) => ({ id, floorBytes, peakBytes }));
  if (input.type === 'samples' && input.job) line.job = { pids: [...input.job.pids], ram: input.job.ram };
  return `${JSON.stringify(line)}\n`;
}

const READING = v.nullable(AMOUNT);
const ERROR = v.nullable(v.object({ code: TEXT, message: TEXT }));
const RANGES = v.array(v.object({ id: TEXT, floorBytes: AMOUNT, peakBytes: AMOUNT }));
/** Up to the last moment that a `Date` can hold. */
const TIME = v.pipe(v.number(), v.minValue(0), v.maxValue(8.64e15));

const SAMPLE = v.object({
  time: TIME,
  id: TEXT,
  index: COUNT,
  name: v.nullable(TEXT),
  source: TEXT,
  totalBytes: READING,
  usedBytes: READING,
  freeBytes: READING,
  peakUsedBytes: READING,
  utilizationPercent: READING,
  temperatureC: v.nullable(v.pipe(v.number(), v.finite())),
  powerWatts: READING,
  throttleReasons: v.nullable(v.array(TEXT)),
  processes: v.array(v.object({ pid: COUNT, name: v.nullable(TEXT), kind: TEXT, usedBytes: READING })),
  error: ERROR,
});

const HEADER = v.object({
  run: TEXT,
  startTime: TIME,
  totalEpochs: v.optional(POSITIVE_COUNT),
  hasProgress: FLAG,
  platform: v.nullable(v.picklist(PLATFORMS)),
});

const RAM = v.object({ usedBytes: AMOUNT, freeBytes: AMOUNT });
const INPUTS = new Map<unknown, v.GenericSchema>(
  Object.entries({
    samples: v.object({
      samples: v.array(SAMPLE),
      ranges: RANGES,
      job: v.nullable(v.object({ pids: v.array(COUNT), ram: v.nullable(RAM) })),
      host: v.nullable(v.object({ cpuPercent: AMOUNT, ioWaitPercent: AMOUNT })),
    }),
    epoch: v.object({ completed: COUNT, ranges: RANGES }),
    start: v.object({ completed: v.nullable(COUNT), isRestart: FLAG, isBacklog: v.optional(FLAG) }),
    step: v.object({
      completed: COUNT,
      totalSteps: v.nullable(POSITIVE_COUNT),
      stepsPerEpoch: v.nullable(POSITIVE_COUNT),
      isRestart: FLAG,
      isBacklog: FLAG,
    }),
    total: v.object({ totalEpochs: POSITIVE_COUNT }),
    eta: v.object({ secondsLeft: AMOUNT }),
    memory: v.object({ memory: v.object({ bytes: AMOUNT, kind: v.picklist(['reserved', 'allocated']) }) }),
    probe: v.object({ report: PROBE_REPORT }),
    fault: v.object({ subject: v.picklist(['source', 'selection', 'progress', 'probe']), error: ERROR }),
    end: v.object({ ranges: RANGES }),
  } satisfies Record<RunInput['type'], v.GenericSchema>),
);
const STAMP = v.object({ run: TEXT, seconds: AMOUNT });

/** The fields that are not stored as the watcher holds them. */
interface StoredInput {
  type: string;
  run: string;
  seconds: number;
  samples?: GpuSample[];
  ranges?: (MemoryRange & { id: string })[];
  job?: { pids: number[]; ram: HostRam | null } | null;
  host?: HostLoad | null;
  error?: { code: ErrorCode; message: string } | null;
}

/** Null for a line that is torn or damaged. */
export function parseHeader(line: string): RunHeader | null {
  const value = parseJson(line);
  if (!v.is(HEADER, value)) return null;
  const { run, startTime, totalEpochs, hasProgress, platform, job } = value as RunHeader & { job?: Job };
  return { run, startTime, totalEpochs, hasProgress, platform, job };
}

/** Null for a line that is torn or damaged. */
export function parseInput(line: string): { run: string; seconds: number; input: RunInput } | null {
  const stored = parseJson(line) as StoredInput;
  if (!v.is(STAMP, stored) || !v.is(INPUTS.get(stored.type) ?? v.never(), stored)) return null;
  const { run, seconds, type, samples, job, error } = stored;
  const input: Record<string, unknown> = { ...stored };
  if (type === 'samples' || type === 'epoch' || type === 'end') {
    input.ranges = new Map(stored.ranges!.map((range) => [range.id, range])) satisfies Ranges;
  }
  if (type === 'samples') {
    input.samples = samples!.map((sample) =>
      Object.assign(blankSample(sample.source, sample.time, sample.index), sample),
    );
    input.job = job && { pids: new Set(job.pids), ram: job.ram };
  }
  if (type === 'fault') input.error = error && new WatchGpuError(error.code, error.message);
  return { run, seconds, input: input as RunInput };
}
