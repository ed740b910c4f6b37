// The processes that one attempt started, and nothing else.
import type { ChildProcess } from 'node:child_process';
import { listProcesses, readKernelFile } from '../telemetry/proc-files';
import { readStat, type Stat } from '../telemetry/process-stat';
import { windowsTree } from './windows-tree';

export interface ProcessTree {
  /** The living members. `isThorough` looks again at those that were taken for strangers. */
  scan(isThorough?: boolean): number[];
  signal(signal: NodeJS.Signals): void;
  /** For when the members are gone, or given up on. */
  close?(): void;
}

/** `leader` has a session of its own and `mark` in its environment. `isReaped`: its PID is no longer ours. */
export function processTree(
  leader: number,
  mark: string,
  isReaped: () => boolean,
  spawned?: ChildProcess,
): ProcessTree {
  if (process.platform === 'win32') return windowsTree(leader, isReaped, spawned);
  const stat = readStat(leader);
  if (stat) return new LinuxTree(stat, mark, isReaped);
  return { scan: () => (send(-leader, 0) ? [leader] : []), signal: (signal) => void send(-leader, signal) };
}

/** A member is in the leader's session, descends from a member, or has inherited the mark. */
class LinuxTree implements ProcessTree {
  readonly #leader: Stat;
  readonly #mark: string;
  readonly #isReaped: () => boolean;
  #members = new Map<number, Stat>();
  #strangers = new Set<number>();
  /** Once the session is empty, its number may be given to another. */
  #hasSession = true;

  constructor(leader: Stat, mark: string, isReaped: () => boolean) {
    this.#leader = leader;
    this.#isReaped = isReaped;
    this.#mark = mark;
  }

  scan(isThorough = false): number[] {
    const pids = listProcesses() ?? [...this.#members.keys()];
    const unsure = pids.filter((pid) => isThorough || !this.#strangers.has(pid));
    const stats = unsure.flatMap((pid) => readStat(pid) ?? []).filter(({ start }) => start >= this.#leader.start);
    this.#hasSession &&= !stats.some(({ pid, start }) => pid === this.#leader.pid && start !== this.#leader.start);
    const members = new Map<number, Stat>();
    // Parents come before their children.
    for (const stat of stats.sort((a, b) => a.start - b.start || a.pid - b.pid)) {
      if (members.has(stat.parent) || this.#belongs(stat)) members.set(stat.pid, stat);
    }
    this.#members = members;
    this.#strangers = new Set(pids.filter((pid) => !members.has(pid)));
    this.#hasSession &&= !this.#isReaped() || [...members.values()].some(({ session }) => session === this.#leader.pid);
    return [...members.values()].flatMap(({ pid, isDead }) => (isDead ? [] : pid));
  }

  signal(signal: NodeJS.Signals): void {
    const living = this.scan(true).map((pid) => this.#members.get(pid)!);
    const group = this.#leader.pid;
    // Each gets it once: a second SIGINT would break off a trainer's clean-up.
    const targets = new Set(living.map((stat) => (stat.group === group ? -group : stat.pid)));
    if (!this.#isReaped()) targets.add(-group);
    for (const target of targets) send(target, signal);
  }

  #belongs({ pid, start, session }: Stat): boolean {
    if (this.#members.get(pid)?.start === start || (this.#hasSession && session === this.#leader.pid)) return true;
    return readKernelFile(`/proc/${pid}/environ`).includes(this.#mark);
  }
}

function send(target: number, signal: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(target, signal);
  } catch {
    // It has ended, or has become another user's.
    return false;
  }
}
