// The checkpoint that the words of `resume` name, as it is on the disk.
import { readdir, stat } from 'node:fs/promises';
import { dirname, isAbsolute, join, resolve } from 'node:path';

export interface Saved {
  /** Milliseconds since the epoch. */
  writtenAt: number;
  bytes: number;
}

export interface Named {
  /** The newest file. */
  saved: Saved | null;
  /** A word that can only be a path, where nothing that is named exists. With no folder, it may be a container's. */
  missing: { name: string; hasFolder: boolean } | null;
}

const CHECKPOINT_FILE = /\.(?:pt|pth|ckpt|safetensors|bin|distcp|h5|keras|pkl|npz|msgpack|tar)$/i;
/** These may change all the time, or never, whatever is saved. */
const OTHER_FILE = /\.(?:log|out|err|csv|jsonl|ya?ml|toml|py)$/i;
const URL_SCHEME = /^\w{2,}:\/\//;
/** As from `runs` to `runs/train/exp/weights/last.pt`. */
const DEEPEST = 4;
/** A word such as `.` may hold a whole data set. */
const MOST_ENTRIES = 10_000;

export async function lookAt(words: readonly string[], cwd = '.'): Promise<Named> {
  const values = words.map((word) => word.replace(/^[\w.+-]+=/, ''));
  const names = values.filter((name) => /^[^-]/.test(name) && !URL_SCHEME.test(name) && !OTHER_FILE.test(name));
  const found = await Promise.all(names.map((name) => filesAt(resolve(cwd, name))));
  const isPath = (name: string): boolean => CHECKPOINT_FILE.test(name) || isAbsolute(name);
  const name = found.every((files) => files === null) ? names.find(isPath) : undefined;
  const hasFolder = name !== undefined && (await stat(dirname(resolve(cwd, name))).then(Boolean, () => false));
  return {
    saved: found.flatMap((files) => files ?? []).sort((a, b) => b.writtenAt - a.writtenAt)[0] ?? null,
    missing: name === undefined ? null : { name, hasFolder },
  };
}

/** Null where there is nothing. A folder holds logs too, so there only the usual kinds of file count. */
async function filesAt(path: string): Promise<Saved[] | null> {
  const stats = await stat(path).catch(() => null);
  if (!stats?.isDirectory()) return stats && [{ writtenAt: stats.mtimeMs, bytes: stats.size }];
  const files: Saved[] = [];
  const folders = [{ path, depth: 1 }];
  let entriesLeft = MOST_ENTRIES;
  for (const folder of folders) {
    for (const entry of await readdir(folder.path, { withFileTypes: true }).catch(() => [])) {
      if (entriesLeft-- === 0) return files;
      const inner = join(folder.path, entry.name);
      if (entry.isDirectory() && folder.depth < DEEPEST) folders.push({ path: inner, depth: folder.depth + 1 });
      if (entry.isFile() && CHECKPOINT_FILE.test(entry.name)) files.push(...((await filesAt(inner)) ?? []));
    }
  }
  return files;
}
