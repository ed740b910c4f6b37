import { readlinkSync } from 'node:fs';
import { hostname } from 'node:os';
import { readKernelFile } from '../telemetry/proc-files';
import { readStat } from '../telemetry/process-stat';
import type { ProcessId } from './entry';

export interface Processes {
  readonly scope: string;
  identify(pid: number): ProcessId;
  /** `unsure`: a process has that PID, but it may be a later one. */
  stateOf(process: ProcessId): 'running' | 'gone' | 'unsure';
  /** Whether `pid` is the job, descends from it, or is in the process group that it leads. */
  belongsTo(pid: number, job: ProcessId): boolean;
  /** The process, its ancestors, and the leaders of their groups. */
  lineageOf(pid: number): number[];
}

const DEEPEST_TREE = 64;

export const simulatedProcesses: Processes = {
  scope: 'simulated',
  identify: (pid) => ({ pid, start: null }),
  stateOf: () => 'running',
  belongsTo: (pid, job) => pid === job.pid,
  lineageOf: (pid) => [pid],
};

export function machineProcesses(): Processes {
  return {
    scope: thisScope(),
    identify: (pid) => ({ pid, start: readStat(pid)?.start.toString() ?? null }),

    stateOf({ pid, start }) {
      const stat = readStat(pid);
      if (stat === null) return exists(pid) ? 'unsure' : 'gone';
      if (isUndated(start)) return stat.isZombie ? 'gone' : 'unsure';
      return String(stat.start) === start && !stat.isZombie ? 'running' : 'gone';
    },

    belongsTo(pid, job) {
      const leader = readStat(job.pid);
      const mayBeLeader = leader === null || isUndated(job.start) || String(leader.start) === job.start;
      return mayBeLeader && lineageOf(pid).includes(job.pid);
    },

    lineageOf,
  };
}

/** On Windows, the entry of a process that has no addon. */
function isUndated(start: ProcessId['start']): boolean {
  return start === null && process.platform === 'win32';
}

function lineageOf(pid: number): number[] {
  const lineage: number[] = [];
  for (let depth = 0; pid > 0 && depth < DEEPEST_TREE; depth++) {
    const stat = readStat(pid);
    lineage.push(pid, stat?.group ?? pid);
    pid = stat?.parent ?? 0;
  }
  return lineage;
}

function thisScope(): string {
  try {
    return `${readKernelFile('/proc/sys/kernel/random/boot_id').trim()} ${readlinkSync('/proc/self/ns/pid')}`;
  } catch {
    return hostname();
  }
}

function exists(pid: number): boolean {
  try {
    // Signal 0 sends nothing.
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'EPERM';
  }
}
