import type { WindowsAddon } from '../../types/addon';
import { readKernelFile } from './proc-files';
import { readProcess, windowsAddon } from './windows-processes';

export interface Stat {
  pid: number;
  isZombie: boolean;
  /** A zombie whose other threads are still ending is not dead: it has not yet freed its GPU memory. */
  isDead: boolean;
  parent: number;
  group: number;
  session: number;
  /** In clock ticks since boot; on Windows, microseconds since the epoch. With the PID, it names a process for good. */
  start: number;
}

/** Null if the process is gone, or the system does not tell. */
export function readStat(pid: number): Stat | null {
  const addon = windowsAddon();
  if (addon) return readWindowsStat(addon, pid);
  const line = readKernelFile(`/proc/${pid}/stat`);
  if (line === '') return null;
  // The fields of proc(5) from the third on. The second is a name, which may hold brackets and spaces.
  const words = line.slice(line.lastIndexOf(') ') + 2).split(' ');
  const field = (number: number): number => Number(words[number - 3]);
  const [isZombie, isDead] = [words[0] === 'Z', /[ZX]/.test(words[0]!) && field(20) <= 1];
  return { pid, isZombie, isDead, parent: field(4), group: field(5), session: field(6), start: field(22) };
}

/** Windows has no groups or sessions in this sense, so each process leads its own. */
function readWindowsStat(addon: WindowsAddon, pid: number): Stat | null {
  const found = readProcess(addon, pid);
  if (found === null) return null;
  const { start, hasEnded } = found;
  const isParentReplaced = (readProcess(addon, found.parent)?.start ?? start) > start;
  const parent = isParentReplaced ? 0 : found.parent;
  return { pid, isZombie: hasEnded, isDead: hasEnded, parent, group: pid, session: pid, start };
}
