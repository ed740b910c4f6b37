// What a reader of one format is given, and what it tells.
import type { MemoryUnit, Recording } from '../../contract/recording';
import type { RunInput, RunSettings } from './run-input';

export interface RunStart extends RunSettings, Pick<Recording, 'format' | 'axis' | 'memory' | 'startTime'> {
  /** The order in which the file names its machines or runs, where that is not the order of their readings. */
  hosts?: readonly string[] | undefined;
}

export interface RunSink {
  /** `seconds` is the watcher's clock, and `at` the place on the recording's axis. Both count from the run's start. */
  take(seconds: number, input: RunInput, at?: number): void;
  /** A figure that counts for the peak and says nothing of the trend. */
  showPeak(id: string, bytes: number): void;
  /** Corrects what the sizes measure, where the first of them comes after the run's start. */
  measure(memory: Recording['memory']): void;
  /** Nothing more comes for this run. */
  close(): void;
}

export interface Sink {
  beginRun(start: RunStart): RunSink;
  note(sentence: string): void;
}

/** What the user knows and the file may not. */
export interface Given {
  columns?: string | undefined;
  memoryColumn?: string | undefined;
  memoryUnit?: MemoryUnit | undefined;
  timeColumn?: string | undefined;
  intervalMs?: number | undefined;
  gpuCount?: number | undefined;
  card?: Card | undefined;
}

export interface Card {
  name: string | null;
  usableBytes: number;
}

export interface LineReader {
  /** True if the line is of this format, and so of no other. */
  read(line: string): boolean;
  /** Says what is wrong, if the file looks like this format and cannot be replayed: the rest of "The file ...". */
  end(): string | null;
}

const QUOTED_LENGTH = 120;

export function quote(text: string): string {
  return JSON.stringify(text.length > QUOTED_LENGTH ? `${text.slice(0, QUOTED_LENGTH)}...` : text);
}

export function count(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? '' : 's'}`;
}
