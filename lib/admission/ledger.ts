// A folder with one file for each process. Only its owner writes a file, by renaming, so there is no lock to leave behind.
import { constants } from 'node:fs';
import { lstat, mkdir, open, readdir, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { MiB } from '../contract/units';
import { entryLine, parseEntry, type Entry } from './entry';

export interface LedgerFile {
  name: string;
  /** Since its owner last wrote it. */
  ageMs: number;
  entries: Entry[];
}

export interface Ledger {
  /** The files of the other processes. */
  read(): Promise<LedgerFile[]>;
  /** Replaces this process's file. One call at a time. */
  write(entries: readonly Entry[]): Promise<void>;
  discard(file: LedgerFile): Promise<void>;
}

/** For leases that no other process can share. */
export const noLedger: Ledger = {
  read: () => Promise.resolve([]),
  write: () => Promise.resolve(),
  discard: () => Promise.resolve(),
};

/** An unchanged file is written again this often, as a sign of life and in case it was damaged or removed. */
export const HEARTBEAT_MS = 5000;

const FILE_NAME = /^leases-[\da-f-]{36}\.(jsonl|next)$/;
const LARGEST_FILE_BYTES = 64 * MiB;
/** What makes one file unreadable. Any other fault, such as too many open files, must not hide a lease. */
const FILE_FAULTS = ['ENOENT', 'EACCES', 'EPERM', 'ELOOP', 'EISDIR', 'ENXIO'];
const RENAME_TRIES = 10;
const RENAME_PAUSE_MS = 10;

export class FolderLedger implements Ledger {
  readonly #folder: string;
  readonly #isPrivate: boolean;
  readonly #name = `leases-${crypto.randomUUID()}`;
  #written = { text: '', at: -Infinity };

  constructor(folder: string, isPrivate: boolean) {
    this.#folder = folder;
    this.#isPrivate = isPrivate;
  }

  async read(): Promise<LedgerFile[]> {
    return this.#readFiles(await this.#inFolder(() => readdir(this.#folder)));
  }

  /** As `read`, but a folder that is missing is not made. */
  async peek(): Promise<LedgerFile[]> {
    try {
      await this.#checkOwner();
      return await this.#readFiles(await readdir(this.#folder));
    } catch (error) {
      if (codeOf(error) === 'ENOENT') return [];
      throw error;
    }
  }

  async write(entries: readonly Entry[]): Promise<void> {
    const [text, at] = [entries.map(entryLine).join(''), performance.now()];
    if (text === this.#written.text && at - this.#written.at < HEARTBEAT_MS / 2) return;
    const [file, draft] = [join(this.#folder, `${this.#name}.jsonl`), join(this.#folder, `${this.#name}.next`)];
    if (text === '') {
      await rm(file, { force: true });
    } else {
      await this.#inFolder(async () => {
        try {
          await writeNew(draft, text);
          await replace(draft, file);
        } catch (error) {
          await rm(draft, { force: true });
          throw error;
        }
      });
    }
    this.#written = { text, at };
  }

  discard({ name }: LedgerFile): Promise<void> {
    // In a shared folder it may be another user's, and is then only ignored.
    return rm(join(this.#folder, name)).catch(() => {});
  }

  /** Cleaners of temporary files remove folders, at any moment. */
  async #inFolder<Result>(work: () => Promise<Result>): Promise<Result> {
    const attempt = (): Promise<Result> => this.#prepare().then(work);
    try {
      return await attempt();
    } catch (error) {
      if (codeOf(error) !== 'ENOENT') throw error;
      return attempt();
    }
  }

  async #prepare(): Promise<void> {
    await mkdir(this.#folder, { recursive: true, mode: this.#isPrivate ? 0o700 : 0o777 });
    await this.#checkOwner();
  }

  async #checkOwner(): Promise<void> {
    if (!this.#isPrivate || process.geteuid === undefined) return;
    const stats = await lstat(this.#folder);
    if (!stats.isDirectory() || stats.uid !== process.geteuid() || stats.mode & 0o022) {
      throw new Error("it is not this user's alone");
    }
  }

  async #readFiles(names: readonly string[]): Promise<LedgerFile[]> {
    const files: LedgerFile[] = [];
    for (const name of new Set(names)) {
      if (!FILE_NAME.test(name) || name.startsWith(this.#name)) continue;
      try {
        files.push(await this.#readFile(name));
      } catch (error) {
        if (!FILE_FAULTS.includes(codeOf(error))) throw error;
      }
    }
    return files;
  }

  async #readFile(name: string): Promise<LedgerFile> {
    const handle = await open(
      join(this.#folder, name),
      constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOFOLLOW,
    );
    try {
      const stats = await handle.stat();
      const isLegible = name.endsWith('.jsonl') && stats.isFile() && stats.size <= LARGEST_FILE_BYTES;
      const lines = isLegible ? (await handle.readFile('utf8')).split('\n').filter(Boolean) : [];
      return { name, ageMs: Date.now() - stats.mtimeMs, entries: lines.flatMap((line) => parseEntry(line) ?? []) };
    } finally {
      await handle.close();
    }
  }
}

async function writeNew(path: string, text: string): Promise<void> {
  const handle = await open(path, 'wx');
  try {
    // Whatever the umask: the folder decides who may look.
    await handle.chmod(0o644);
    await handle.writeFile(text);
  } finally {
    await handle.close();
  }
}

async function replace(draft: string, file: string): Promise<void> {
  for (let tries = 1; ; tries++) {
    try {
      return await rename(draft, file);
    } catch (error) {
      // Windows refuses while another process is reading the file.
      if (codeOf(error) !== 'EPERM' || tries === RENAME_TRIES) throw error;
      await sleep(RENAME_PAUSE_MS);
    }
  }
}

function codeOf(error: unknown): string {
  return (error as NodeJS.ErrnoException).code ?? '';
}
