// What ties a process to a file, on Linux.
import type { Stats } from 'node:fs';
import { constants, lstat, readdir, stat } from 'node:fs/promises';
import { uptime } from 'node:os';
import { readStat } from './process-stat';

/** USER_HZ is 100 wherever Node runs. */
const TICK_MS = 10;
/** A log is among the first files that a job opens. */
const MOST_DESCRIPTORS = 64;

/** Null if the process is gone, or this is not Linux. */
export function ageMs(pid: number): number | null {
  const start = process.platform === 'linux' ? readStat(pid)?.start : undefined;
  return start === undefined ? null : 1000 * uptime() - TICK_MS * start;
}

/** False also where the process is not ours to look at. */
export async function writesTo(pid: number, file: Stats): Promise<boolean> {
  const folder = `/proc/${pid}/fd`;
  const descriptors = (await readdir(folder).catch(() => [])).map(Number).sort((a, b) => a - b);
  for (const fd of descriptors.slice(0, MOST_DESCRIPTORS)) {
    const target = await stat(`${folder}/${fd}`).catch(() => null);
    if (target?.ino !== file.ino || target.dev !== file.dev) continue;
    // The link's own mode says how the file was opened.
    const link = await lstat(`${folder}/${fd}`).catch(() => null);
    if (link && link.mode & constants.S_IWUSR) return true;
  }
  return false;
}
