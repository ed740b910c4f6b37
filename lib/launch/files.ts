// Finds and opens the files that describe a job.
import { readFile, stat } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, resolve } from 'node:path';
import type { Environment } from '../contract/environment';
import { messageOf, WatchGpuError } from '../contract/error';
import { formatBytes } from '../contract/units';
import { decoderFor } from '../formats/text';

export interface Surroundings {
  /** Where a relative path may start from, in order. */
  folders: readonly string[];
  env: Environment;
  signal: AbortSignal | undefined;
}

/** A trainer takes paths from where it is started, which is most often a folder above its file. */
export function around(file: string, { folders, ...rest }: Surroundings): Surroundings {
  const above = [dirname(file)];
  while (dirname(above.at(-1)!) !== above.at(-1)) above.push(dirname(above.at(-1)!));
  return { ...rest, folders: [...folders, ...above] };
}

export async function findFile(path: string, { folders }: Pick<Surroundings, 'folders'>): Promise<string | null> {
  for (const folder of folders) {
    const whole = absolute(path, folder);
    if ((await stat(whole).catch(() => null))?.isFile()) return whole;
  }
  return null;
}

export function absolute(path: string, folder: string): string {
  return resolve(folder, path.replace(/^~(?=[/\\]|$)/, homedir));
}

export async function readText(path: string, mostBytes: number): Promise<string> {
  try {
    const found = await stat(path);
    if (!found.isFile()) throw new Error('it is not a file');
    if (found.size > mostBytes) throw new Error(`it is over the limit of ${formatBytes(mostBytes)}`);
    const bytes = await readFile(path);
    return decoderFor(bytes).decode(bytes);
  } catch (cause) {
    throw new WatchGpuError('bad-config', `${path} cannot be read: ${messageOf(cause)}.`, { cause });
  }
}

export function stopIfAborted(signal: AbortSignal | undefined): void {
  if (signal?.aborted)
    throw new WatchGpuError('aborted', 'loadJob was aborted by its signal.', { cause: signal.reason });
}
