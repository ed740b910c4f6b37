import type { Remedy } from './remedy';

export interface SourceLine {
  /** As the job's Python knows it, which is usually an absolute path. */
  file: string;
  line: number;
}

export const LEAK_KINDS = [
  'graph',
  'list',
  'mapping',
  'concatenation',
  'links',
  'metric',
  'memo',
  'hooks',
  'exceptions',
  'context',
  'cycle',
  'unreachable',
  'native',
] as const;

/** May gain members. */
export type LeakKind = (typeof LEAK_KINDS)[number];

/** Something in the job that keeps more and more memory, as the probe found it. */
export interface Leak {
  memory: 'gpu' | 'host';
  kind: LeakKind;
  /** As the user would write it: `history`, `self.meter.values`, `tables._CACHE`. */
  holder: string | null;
  /** The user's line that keeps it. */
  keptAt: SourceLine | null;
  madeAt: SourceLine | null;
  growthBytesPerStep: number | null;
  /** Since it began to grow. */
  keptBytes: number;
  holdsGraph: boolean;
  /** It may be a buffer that is still filling. False once it has grown through the ends of two epochs. */
  mayLevelOff: boolean;
  message: string;
  /** The edit for this kind of leak. */
  remedies: Remedy[];
}

export interface LeakEvent extends Leak {
  /** Milliseconds since the epoch. */
  time: number;
}

/** It has levelled off, or has been emptied. */
export type LeakCleared = Pick<LeakEvent, 'time' | 'memory' | 'holder' | 'keptAt' | 'message'>;

/** A variable of the job, and what it held when memory ran out. */
export interface HeldMemory {
  memory: 'gpu' | 'host';
  holder: string;
  bytes: number;
  holdsGraph: boolean;
  /** For a function's variable, the line that the function had reached. */
  frameAt: SourceLine | null;
}
