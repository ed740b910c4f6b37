// A job's own part of its log, in bounded time and memory.
import { constants } from 'node:fs';
import { open } from 'node:fs/promises';
import { messageOf } from '../contract/error';
import { MiB } from '../contract/units';
import { LogSieve, type Piece } from '../formats/failures/sieve';
import { pieceDecoder } from '../formats/text';
import { tailStart } from '../telemetry/text-stream';
import type { Remains } from './found-job';

/** The banner is at the start, and the death at the end. */
const HEAD_BYTES = MiB;
const TAIL_BYTES = 16 * MiB;
/** Enough to tell the epoch. */
const LAST_BYTES = MiB;

export interface LogReading {
  pieces: Piece[];
  lastText: string;
  /** Why there is no text. */
  fault: string | null;
}

export async function readLog(path: string, remains: Remains): Promise<LogReading> {
  try {
    return await sift(path, remains);
  } catch (error) {
    const isMissing = (error as NodeJS.ErrnoException).code === 'ENOENT';
    return {
      pieces: [],
      lastText: '',
      fault: isMissing ? 'Its log is missing.' : `Its log cannot be used: ${messageOf(error)}.`,
    };
  }
}

async function sift(path: string, { logStart, logEnd }: Remains): Promise<LogReading> {
  const file = await open(path, constants.O_RDONLY | constants.O_NONBLOCK);
  try {
    const stats = await file.stat();
    if (!stats.isFile()) throw new Error('it is not a regular file');
    const end = logEnd ?? stats.size;
    if (stats.size < end) throw new Error('it has been cut or replaced since');
    // A log that is shorter than it was at the start has been rotated, and is all the job's.
    const start = logStart <= end ? logStart : 0;
    const [tail, last] = [start + tailStart(end - start, TAIL_BYTES), start + tailStart(end - start, LAST_BYTES)];
    const [sieve, decode] = [new LogSieve(), pieceDecoder()];
    let lastText = '';
    const read = async (from: number, to: number): Promise<void> => {
      if (from >= to) return;
      for await (const bytes of file.createReadStream({ start: from, end: to - 1, autoClose: false })) {
        const text = decode(bytes as Buffer);
        sieve.push(text);
        if (from === last) lastText += text;
      }
    };
    await read(start, Math.min(tail, start + HEAD_BYTES));
    await read(tail, last);
    await read(last, end);
    return { pieces: sieve.end(), lastText, fault: null };
  } finally {
    await file.close();
  }
}
