import { posix } from 'node:path';
import type { GpuSample } from '../contract/sample';
import type { HostRam } from '../contract/source';
import { KiB } from '../contract/units';
import { numberAfter, readKernelFile } from './proc-files';

const CGROUP_VERSIONS = [
  {
    line: /^0::(.*)$/m,
    mount: '',
    limit: 'memory.max',
    usage: 'memory.current',
    statPrefix: '',
    events: 'memory.events',
  },
  {
    line: /^\d+:(?:\w+,)*memory(?:,\w+)*:(.*)$/m,
    mount: '/memory',
    limit: 'memory.limit_in_bytes',
    usage: 'memory.usage_in_bytes',
    statPrefix: 'total_',
    events: 'memory.oom_control',
  },
];

function readMachineMemory(root: string): { totalBytes: number; freeBytes: number } | null {
  const meminfo = readKernelFile(`${root}/proc/meminfo`);
  // MemFree would count the page cache as taken.
  const [total, available] = [numberAfter('MemTotal', meminfo), numberAfter('MemAvailable', meminfo)];
  return total === null || available === null ? null : { totalBytes: total * KiB, freeBytes: available * KiB };
}

/** For a GPU that has no memory of its own. */
export function withUnifiedMemory(sample: GpuSample): GpuSample {
  const memory = readMachineMemory('');
  if (memory === null) return sample;
  const usedBytes = memory.totalBytes - memory.freeBytes;
  return { ...sample, ...memory, usedBytes, peakUsedBytes: usedBytes, unifiedMemory: true };
}

/** What a process could still take before the tightest of its limits. */
export function readHeadroom(pid: number, root: string): Omit<HostRam, 'usedBytes'> | null {
  const machine = readMachineMemory(root);
  if (machine === null) return null;
  const cgroupFree = readCgroupHeadroom(pid, root, machine.totalBytes);
  return cgroupFree < machine.freeBytes
    ? { freeBytes: cgroupFree, limit: 'cgroup' }
    : { freeBytes: machine.freeBytes, limit: 'machine' };
}

function readCgroupHeadroom(pid: number, root: string, machineBytes: number): number {
  const membership = readKernelFile(`${root}/proc/${pid}/cgroup`);
  let least = Infinity;
  for (const version of CGROUP_VERSIONS) {
    // The limit may be on any ancestor; in a container, on the root of the mount.
    for (const group of ancestry(version.line.exec(membership)?.[1])) {
      const read = (name: string): string => readKernelFile(`${root}/sys/fs/cgroup${version.mount}${group}/${name}`);
      const limit = parseInt(read(version.limit));
      if (!(limit < machineBytes)) continue;
      const stat = read('memory.stat');
      const cache = (list: string): number => numberAfter(`${version.statPrefix}${list}_file`, stat) ?? 0;
      const free = limit - parseInt(read(version.usage)) + cache('active') + cache('inactive');
      if (free < least) least = Math.max(0, free);
    }
  }
  return least;
}

/** How many processes the kernel has killed for memory: in our cgroup, which a job inherits, or else on the machine. */
export function countOomKills(root = ''): number | null {
  const membership = readKernelFile(`${root}/proc/self/cgroup`);
  const files = CGROUP_VERSIONS.flatMap(({ line, mount, events }) =>
    ancestry(line.exec(membership)?.[1]).map((group) => `/sys/fs/cgroup${mount}${group}/${events}`),
  );
  for (const file of [...files, '/proc/vmstat']) {
    const count = numberAfter('oom_kill', readKernelFile(root + file));
    if (count !== null) return count;
  }
  return null;
}

function ancestry(group: string | undefined): string[] {
  if (!group?.startsWith('/')) return [];
  return group === '/' ? [''] : [group, ...ancestry(posix.dirname(group))];
}
