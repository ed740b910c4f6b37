import type { JobReading } from '../contract/source';
import { sum } from '../contract/sum';
import { KiB } from '../contract/units';
import { readHeadroom } from './host-memory';
import { listProcesses, numberAfter, readKernelFile } from './proc-files';
import { windowsAddon, windowsJobProbe } from './windows-processes';

/** Whether `jobProbe` can tell that a job has ended. */
export function canFollowJobs(): boolean {
  return process.platform === 'linux' || windowsAddon() !== null;
}

/** Follows a process and its descendants. `root` is where /proc and /sys are. */
export function jobProbe(leader: number, root = ''): () => JobReading | null {
  const addon = windowsAddon();
  if (addon) return windowsJobProbe(addon, leader);

  /** Each process is looked at once, so one whose parent has died stays the job's. */
  let isJobs = new Map<number, boolean>();
  let hasEnded = false;
  const statusOf = (pid: number): string => readKernelFile(`${root}/proc/${pid}/status`);

  const belongs = (pid: number): boolean => {
    if (!isJobs.has(pid)) {
      // Set first, so that a reused PID cannot send the walk round in a circle.
      isJobs.set(pid, pid === leader);
      const parent = pid === leader ? null : numberAfter('PPid', statusOf(pid));
      if (parent) isJobs.set(pid, belongs(parent));
    }
    return isJobs.get(pid)!;
  };

  return () => {
    if (hasEnded) return null;
    const living = listProcesses(root);
    if (living === null) return { pids: new Set([leader]), ram: null };
    isJobs = new Map(living.map((pid) => [pid, belongs(pid)]));
    const pids = living.filter((pid) => isJobs.get(pid));
    // Its PID may be given to a stranger from now on.
    hasEnded = pids.length === 0;
    if (hasEnded) return null;

    const headroom = readHeadroom(pids.includes(leader) ? leader : pids[0]!, root);
    const usedBytes = sum(pids, (pid) => residentBytes(statusOf(pid)));
    return { pids: new Set(pids), ram: headroom && { usedBytes, ...headroom } };
  };
}

/** Mapped files are left out: the kernel can drop them, and a mapped data set would look like a leak. */
function residentBytes(status: string): number {
  return sum(['RssAnon', 'RssShmem'], (name) => numberAfter(name, status)) * KiB;
}
