// What /proc tells on Linux, from the addon.
import { freemem } from 'node:os';
import type { RawProcess, WindowsAddon } from '../../types/addon';
import type { JobReading } from '../contract/source';
import { sum } from '../contract/sum';
import { loadAddon } from './addon-loader';

/** Windows lists every thread of the machine along with the processes, so it is asked no more often than this. */
export const LISTING_MS = 500;

/** Null on other systems, and where the addon cannot load. */
export function windowsAddon(): WindowsAddon | null {
  return process.platform === 'win32' ? (loadAddon().addon as WindowsAddon | null) : null;
}

export function readProcess(addon: WindowsAddon, pid: number): RawProcess | null {
  const found = JSON.parse(addon.readProcess(pid)) as RawProcess | null;
  // Windows ignores the lowest two bits of a PID.
  return found?.pid === pid ? found : null;
}

export function listMachine(addon: WindowsAddon): RawProcess[] {
  return JSON.parse(addon.listProcesses()) as RawProcess[];
}

/** Those of `machine` that are among `known` or descend from one. A parent that has gone counts only if `held`. */
export function familyIn(machine: RawProcess[], known: readonly RawProcess[], held?: RawProcess): RawProcess[] {
  const knownStarts = new Map(known.map(({ pid, start }) => [pid, start]));
  const parentStarts = new Map(held && [[held.pid, held.start]]);
  const family: RawProcess[] = [];
  // Parents come before their children, so an orphan is not taken for the child of whoever has its parent's PID now.
  for (const each of machine.toSorted((a, b) => a.start - b.start)) {
    const isChild = (parentStarts.get(each.parent) ?? Infinity) <= each.start;
    if (!isChild && knownStarts.get(each.pid) !== each.start) continue;
    parentStarts.set(each.pid, each.start);
    if (!each.hasEnded) family.push(each);
  }
  return family;
}

/** Follows a process and its descendants. One whose parent has died stays the job's. */
export function windowsJobProbe(addon: WindowsAddon, leader: number): () => JobReading | null {
  let family: RawProcess[] | undefined;
  let listedAt = -Infinity;
  return () => {
    if (family?.length !== 0 && performance.now() - listedAt >= LISTING_MS) {
      const machine = listMachine(addon);
      if (machine.length === 0) return { pids: new Set([leader]), ram: null };
      family = familyIn(machine, family ?? machine.filter(({ pid }) => pid === leader));
      listedAt = performance.now();
    }
    if (!family?.length) return null;
    const usedBytes = sum(family, ({ privateBytes }) => privateBytes);
    return { pids: new Set(family.map(({ pid }) => pid)), ram: { usedBytes, freeBytes: freemem(), limit: 'machine' } };
  };
}
