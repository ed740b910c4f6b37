// Our own recordings: JSON Lines, with a header for each run and then one input a line.
import { WatchGpuError, type ErrorCode } from '../../contract/error';
import type { Job } from '../../contract/job';
import { blankSample, type GpuSample, type MemoryRange } from '../../contract/sample';
import {
  isAmount,
  isCount,
  isFlag,
  isText,
  listOf,
  oneOf,
  optional,
  orNull,
  parseJson,
  shape,
  type Check,
} from '../../contract/shape';
import { PLATFORMS, type HostLoad, type HostRam } from '../../contract/source';
import { isProbeReport } from '../probe';
import type { Ranges, RunInput, RunSettings } from './run-input';

export const RECORDING_VERSION = 1;
const SIGNATURE = /^\{\s?"type":\s?"watchgpu-recording",\s?"version":\s?(\d{1,9})\b/;

export interface RunHeader extends RunSettings {
  /** Tells this run's lines from those of another watcher that writes to the same file. */
  run: string;
  startTime: number;
}

/** Null unless the text begins with a header. */
export function versionOf(text: string): number | null {
  const version = SIGNATURE.exec(text)?.[1];
  return version === undefined ? null : Number(version);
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

const isReading = orNull(isAmount);
const isError = orNull(shape({ code: isText, message: isText }));
const areRanges = listOf(shape({ id: isText, floorBytes: isAmount, peakBytes: isAmount }));
const isTotal: Check = (value) => isCount(value) && value !== 0;
/** The last moment that a `Date` can hold. */
const isTime: Check = (value) => isAmount(value) && (value as number) <= 8.64e15;

const isSample = shape({
  time: isTime,
  id: isText,
  index: isCount,
  name: orNull(isText),
  source: isText,
  totalBytes: isReading,
  usedBytes: isReading,
  freeBytes: isReading,
  peakUsedBytes: isReading,
  utilizationPercent: isReading,
  temperatureC: orNull(Number.isFinite),
  powerWatts: isReading,
  throttleReasons: orNull(listOf(isText)),
  processes: listOf(shape({ pid: isCount, name: orNull(isText), kind: isText, usedBytes: isReading })),
  error: isError,
});

const isHeader = shape({
  run: isText,
  startTime: isTime,
  totalEpochs: optional(isTotal),
  hasProgress: isFlag,
  platform: oneOf(null, ...PLATFORMS),
});

const INPUTS = new Map<unknown, Check>(
  Object.entries({
    samples: shape({
      samples: listOf(isSample),
      ranges: areRanges,
      job: orNull(shape({ pids: listOf(isCount), ram: orNull(shape({ usedBytes: isAmount, freeBytes: isAmount })) })),
      host: orNull(shape({ cpuPercent: isAmount, ioWaitPercent: isAmount })),
    }),
    epoch: shape({ completed: isCount, ranges: areRanges }),
    start: shape({ completed: orNull(isCount), isRestart: isFlag }),
    step: shape({
      completed: isCount,
      totalSteps: orNull(isTotal),
      stepsPerEpoch: orNull(isTotal),
      isRestart: isFlag,
      isBacklog: isFlag,
    }),
    total: shape({ totalEpochs: isTotal }),
    eta: shape({ secondsLeft: isAmount }),
    memory: shape({ memory: shape({ bytes: isAmount, kind: oneOf('reserved', 'allocated') }) }),
    probe: shape({ report: isProbeReport }),
    fault: shape({ subject: oneOf('source', 'selection', 'progress', 'probe'), error: isError }),
    end: shape({ ranges: areRanges }),
  } satisfies Record<RunInput['type'], Check>),
);
const isStamped = shape({ run: isText, seconds: isAmount });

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
  if (!isHeader(value)) return null;
  const { run, startTime, totalEpochs, hasProgress, platform, job } = value as RunHeader & { job?: Job };
  return { run, startTime, totalEpochs, hasProgress, platform, job };
}

/** Null for a line that is torn or damaged. */
export function parseInput(line: string): { run: string; seconds: number; input: RunInput } | null {
  const stored = parseJson(line) as StoredInput;
  if (!isStamped(stored) || !INPUTS.get(stored.type)?.(stored)) return null;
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
