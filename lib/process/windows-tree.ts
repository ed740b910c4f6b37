// The processes that one attempt started on Windows, which has no signal that asks a process to stop.
import { spawn, type ChildProcess } from 'node:child_process';
import type { JobObject, RawProcess, WindowsAddon } from '../../types/addon';
import { familyIn, LISTING_MS, listMachine, readProcess, windowsAddon } from '../telemetry/windows-processes';
import type { ProcessTree } from './process-tree';
import { systemProgram } from './windows-command';

/** These come from the console, which has sent them to the job as well. It has its grace period to act on them. */
const CONSOLE_EVENTS: readonly NodeJS.Signals[] = ['SIGINT', 'SIGBREAK', 'SIGHUP'];

export function windowsTree(leader: number, isReaped: () => boolean, spawned?: ChildProcess): ProcessTree {
  const addon = windowsAddon();
  const first = addon && readProcess(addon, leader);
  return first && !isReaped() ? new JobObjectTree(addon, first, spawned) : taskkillTree(leader, isReaped, spawned);
}

/** A member is in the Job Object, or descends from a member: a child can start before its parent is added, or opt out. */
class JobObjectTree implements ProcessTree {
  readonly #addon: WindowsAddon;
  readonly #spawned: ChildProcess | undefined;
  readonly #job: JobObject;
  #members: RawProcess[];
  #listedAt = -Infinity;

  constructor(addon: WindowsAddon, first: RawProcess, spawned: ChildProcess | undefined) {
    this.#addon = addon;
    this.#spawned = spawned;
    this.#job = addon.openJob();
    this.#members = [first];
    addon.addToJob(this.#job, first.pid, first.start);
    // Until the event loop turns, Node holds the PID of a child that has ended.
    this.#findDescendants(spawned && first);
  }

  scan(isThorough = false): number[] {
    const inJob = JSON.parse(this.#addon.listJob(this.#job)) as RawProcess[];
    const outside = this.#members
      .filter(({ pid }) => !inJob.some((member) => member.pid === pid))
      .flatMap(({ pid, start }) => {
        const now = readProcess(this.#addon, pid);
        return now?.start === start ? now : [];
      });
    this.#members = [...inJob, ...outside].filter(({ hasEnded }) => !hasEnded);
    if (isThorough || performance.now() - this.#listedAt >= LISTING_MS) this.#findDescendants();
    return this.#members.map(({ pid }) => pid);
  }

  signal(signal: NodeJS.Signals): void {
    if (CONSOLE_EVENTS.includes(signal)) return;
    this.scan(true);
    // Through Node, so that the exit is told as that signal's.
    this.#spawned?.kill(signal);
    for (const { pid, start } of this.#members) this.#addon.endProcess(pid, start);
  }

  close(): void {
    this.#addon.closeJob(this.#job);
  }

  #findDescendants(held?: RawProcess): void {
    const known = new Set(this.#members.map(({ pid }) => pid));
    const found = familyIn(listMachine(this.#addon), this.#members, held).filter(({ pid }) => !known.has(pid));
    for (const { pid, start } of found) this.#addon.addToJob(this.#job, pid, start);
    this.#members.push(...found);
    this.#listedAt = performance.now();
  }
}

/** Without the addon only the leader is known, and taskkill finds what still hangs from it. */
function taskkillTree(leader: number, isReaped: () => boolean, spawned: ChildProcess | undefined): ProcessTree {
  let isEnding = false;
  return {
    scan: () => (isReaped() ? [] : [leader]),
    signal(signal) {
      if (CONSOLE_EVENTS.includes(signal) || isEnding || isReaped()) return;
      isEnding = true;
      const endLeader = (): void => void spawned?.kill(signal);
      // Detached, so that it finishes even if this process is exiting.
      spawn(systemProgram('taskkill'), ['/pid', `${leader}`, '/t', '/f'], { stdio: 'ignore', detached: true })
        .on('error', endLeader)
        .on('exit', endLeader);
    },
  };
}
