// Reads of /proc and /sys. They are synchronous: these files are made in memory, and a trip through the thread pool
// costs several times the read.
import { readdirSync, readFileSync } from 'node:fs';

/** Empty when the file is gone or not ours to read, as happens to any process at any time. */
export function readKernelFile(path: string): string {
  try {
    return readFileSync(path, 'utf8');
  } catch {
    return '';
  }
}

/** The number on the line that begins with `key`. */
export function numberAfter(key: string, text: string): number | null {
  const match = new RegExp(`^${key}:?\\s+(\\d+)`, 'm').exec(text);
  return match ? Number(match[1]) : null;
}

/** Null where there is no /proc, or this process is out of file descriptors. */
export function listProcesses(root = ''): number[] | null {
  try {
    return readdirSync(`${root}/proc`).map(Number).filter(Number.isInteger);
  } catch {
    return null;
  }
}
