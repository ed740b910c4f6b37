import { constants, createReadStream } from 'node:fs';
import { open, type FileHandle } from 'node:fs/promises';
import { PassThrough, pipeline, type Readable } from 'node:stream';
import { decoderFor, OPENING_BYTES, pieceDecoder } from '../formats/text';

/** A file or stream as pieces of text. Errors are Node's own. */
export async function* readText(source: string | Readable, signal?: AbortSignal): AsyncIterable<string> {
  const bytes = typeof source === 'string' ? createReadStream(source) : source;
  const decode = pieceDecoder();
  // Errors reach the caller through the last stream.
  for await (const piece of pipeline(bytes, new PassThrough({ signal }), () => {})) yield decode(piece as Buffer);
  yield decode();
}

/** The last `mostBytes` of a regular file, as text. Errors are Node's own. */
export async function readTail(path: string, mostBytes: number): Promise<{ text: string; modifiedAt: number }> {
  const file = await open(path, constants.O_RDONLY | constants.O_NONBLOCK);
  try {
    const stats = await file.stat();
    if (!stats.isFile()) throw new Error('it is not a regular file');
    const position = tailStart(stats.size, mostBytes);
    const { buffer, bytesRead } = await file.read({ buffer: Buffer.alloc(stats.size - position), position });
    return { text: decoderFor(await openingOf(file)).decode(buffer.subarray(0, bytesRead)), modifiedAt: stats.mtimeMs };
  } finally {
    await file.close();
  }
}

/** For a reader that begins in the middle of a file. */
export async function openingOf(file: FileHandle): Promise<Uint8Array> {
  return (await file.read(Buffer.alloc(OPENING_BYTES), 0, OPENING_BYTES, 0)).buffer;
}

/** Where the last `mostBytes` of a file begin. It is even, so that UTF-16 is not read out of step. */
export function tailStart(size: number, mostBytes: number): number {
  return 2 * Math.ceil(Math.max(0, size - mostBytes) / 2);
}
