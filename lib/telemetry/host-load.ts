import { release } from 'node:os';
import type { HostLoad, Platform } from '../contract/source';
import { readKernelFile } from './proc-files';

/** The kernel counts in hundredths of a second, and a bottleneck takes minutes to tell. */
const PERIOD_MS = 10_000;

export function thisPlatform(): Platform | null {
  if (process.platform === 'win32') return 'windows';
  if (process.platform !== 'linux') return null;
  return /microsoft/i.test(release()) ? 'wsl2' : 'linux';
}

/** The whole machine's CPU over the latest period. It is null during the first, and where there is no /proc. */
export function hostLoadProbe(): () => HostLoad | null {
  let [readAt, earlier] = [-Infinity, [] as number[]];
  let load: HostLoad | null = null;
  return () => {
    const now = performance.now();
    if (now - readAt < PERIOD_MS) return load;
    // user, nice, system, idle, iowait, irq, softirq, steal
    const ticks = /^cpu +(.*)/.exec(readKernelFile('/proc/stat'))?.[1]!.split(' ', 8).map(Number) ?? [];
    // The kernel's count of I/O wait can go back.
    const spent = ticks.map((count, i) => Math.max(0, count - (earlier[i] ?? NaN)));
    const total = spent.reduce((sum, count) => sum + count, 0);
    const [idle = 0, ioWait = 0] = spent.slice(3);
    const percent = (count: number): number => Math.round((100 * count) / total);
    [readAt, earlier] = [now, ticks];
    load = total > 0 ? { cpuPercent: percent(total - idle - ioWait), ioWaitPercent: percent(ioWait) } : null;
    return load;
  };
}
