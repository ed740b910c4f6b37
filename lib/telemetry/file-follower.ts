import { constants, statSync } from 'node:fs';
import { open, type FileHandle } from 'node:fs/promises';
import { pieceDecoder } from '../formats/text';
import { openingOf, tailStart } from './text-stream';

const POLL_MS = 100;
const CHUNK_BYTES = 64 * 1024;
/** Enough of an existing log to tell the trainer and its epoch. */
const BACKLOG_BYTES = 1024 * 1024;
const SIGNATURE_BYTES = 64;

export interface FileListener {
  /** `isBacklog`: it was written before the following began. */
  onText(text: string, isBacklog: boolean): void;
  /** The file was truncated or replaced, and is read again from its start. */
  onRestart(): void;
  onError(error: NodeJS.ErrnoException): void;
}

/** Follows a log by name, as `tail -F` does. It polls, because network file systems send no change events. */
export class FileFollower {
  readonly #path: string;
  readonly #listener: FileListener;
  readonly #timer = setInterval(() => void this.catchUp(), POLL_MS).unref();
  readonly #buffer = Buffer.alloc(SIGNATURE_BYTES + CHUNK_BYTES);
  #backlogEnd: number;
  #position: number;
  /** The bytes before `position`. If they have changed it is another file, whatever its size and inode. */
  #signature = Buffer.alloc(0);
  #decode: ReturnType<typeof pieceDecoder> | null = null;
  #reading: Promise<void> | null = null;
  #isClosed = false;

  /** What lies before the byte `from` is not read, unless the file has been cut since. */
  constructor(path: string, listener: FileListener, from = 0) {
    this.#path = path;
    this.#listener = listener;
    this.#backlogEnd = sizeOf(path);
    this.#position = Math.max(tailStart(this.#backlogEnd, BACKLOG_BYTES), from <= this.#backlogEnd ? from : 0);
  }

  /** Reads to the present end of the file. Never rejects. */
  catchUp(): Promise<void> {
    this.#reading ??= this.#readToEnd()
      .catch((error: NodeJS.ErrnoException) => {
        // The trainer may not have made it yet.
        if (error.code !== 'ENOENT' && !this.#isClosed) this.#listener.onError(error);
      })
      .finally(() => (this.#reading = null));
    return this.#reading;
  }

  /** Stops polling, and reads what has been written up to now. */
  async finish(): Promise<void> {
    clearInterval(this.#timer);
    await this.#reading;
    await this.catchUp();
  }

  close(): void {
    this.#isClosed = true;
    clearInterval(this.#timer);
  }

  async #readToEnd(): Promise<void> {
    // Without O_NONBLOCK, opening a named pipe would hold one of Node's four pool threads for good.
    const file = await open(this.#path, constants.O_RDONLY | constants.O_NONBLOCK);
    try {
      const stats = await file.stat();
      if (!stats.isFile()) throw new Error('it is not a regular file');
      while (!this.#isClosed && (await this.#readChunk(file)) && this.#position < stats.size);
    } finally {
      await file.close();
    }
  }

  async #readChunk(file: FileHandle): Promise<boolean> {
    this.#decode ??= pieceDecoder(this.#position > 0 ? await openingOf(file) : undefined);
    const overlap = this.#signature.length;
    const isBacklog = this.#position < this.#backlogEnd;
    const wanted = isBacklog ? Math.min(CHUNK_BYTES, this.#backlogEnd - this.#position) : CHUNK_BYTES;
    const { bytesRead } = await file.read(this.#buffer, 0, overlap + wanted, this.#position - overlap);
    const bytes = this.#buffer.subarray(0, bytesRead);
    if (this.#isClosed) return false;

    if (!bytes.subarray(0, overlap).equals(this.#signature) || (isBacklog && bytesRead === overlap)) {
      [this.#position, this.#backlogEnd, this.#signature, this.#decode] = [0, 0, Buffer.alloc(0), null];
      this.#listener.onRestart();
      return true;
    }
    this.#position += bytesRead - overlap;
    this.#signature = Buffer.from(bytes.subarray(-SIGNATURE_BYTES));
    this.#listener.onText(this.#decode(bytes.subarray(overlap)), isBacklog);
    return bytesRead > overlap;
  }
}

function sizeOf(path: string): number {
  try {
    return statSync(path).size;
  } catch {
    return 0;
  }
}
