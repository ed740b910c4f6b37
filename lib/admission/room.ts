// How much of a GPU is neither in use nor promised. A lease counts for what its job is not holding at the moment.
import type { GpuProcess, GpuSample } from '../contract/sample';
import { sum } from '../contract/sum';
import type { Baseline, Claim, Entry } from './entry';
import type { Processes } from './processes';

export interface Room {
  sample: GpuSample;
  /** Negative when more is promised than is free. */
  bytes: number;
  /** The most that there could be if every lease ended. */
  clearedBytes: number;
  /** Nothing but a display would be left then. */
  wouldBeEmpty: boolean;
  /** What would be left. */
  unleased: { processes: GpuProcess[]; unlistedBytes: number };
  leases: Held[];
  /** For a lease that begins now. */
  baseline: Baseline;
  /** The leases whose jobs the driver does not show, and the memory that may be theirs. */
  unseen: { ids: string; bytes: number };
}

interface Held {
  entry: Entry;
  claim: Claim;
}

/** When a job's PID has not shown for this long, the driver is taken to know it by another, as under Docker. */
const PID_PATIENCE_MS = 2 * 60_000;
/** Unlisted memory up to this share of a card is taken for a display's or the driver's. */
const DISPLAY_SHARE = 0.1;

export const isReadable = (gpu: GpuSample): boolean => gpu.usedBytes !== null && gpu.freeBytes !== null;

export function roomsOf(
  samples: readonly GpuSample[],
  entries: readonly Entry[],
  processes: Processes,
  time: number,
): Map<string, Room> {
  const held = entries.flatMap((entry) => entry.claims.map((claim) => ({ entry, claim })));
  const rooms = samples.filter(isReadable).map((sample) => {
    const leases = held.filter(({ claim }) => claim.device === sample.id);
    return roomOf(sample, leases, processes, time);
  });
  return new Map(rooms.map((room) => [room.sample.id, room]));
}

function roomOf(sample: GpuSample, leases: Held[], processes: Processes, time: number): Room {
  const [usedBytes, freeBytes] = [sample.usedBytes!, sample.freeBytes!];
  const isHere = ({ entry }: Held): boolean => entry.scope === processes.scope;
  const unclaimed = new Set(sample.processes);
  const unseen: Held[] = [];
  let [seenBytes, untakenBytes] = [0, 0];
  for (const lease of leases) {
    const { job } = lease.entry;
    const own = job && isHere(lease) ? [...unclaimed].filter(({ pid }) => processes.belongsTo(pid, job)) : [];
    for (const process of own) unclaimed.delete(process);
    const takenBytes = sum(own, (process) => process.usedBytes);
    seenBytes += takenBytes;
    if (own.some((process) => process.usedBytes !== null)) untakenBytes += Math.max(0, lease.claim.bytes - takenBytes);
    else unseen.push(lease);
  }

  // Jobs that cannot be seen are credited together with whatever has appeared since their leases began.
  const suspects = unseen.filter(isHere);
  const strangers = [...unclaimed].filter((process) => !suspects.some((lease) => mayBeOf(lease, process, time)));
  const listedBytes = sum(strangers, (process) => process.usedBytes);
  const restBytes = Math.max(0, usedBytes - seenBytes - listedBytes);
  const earlier = unseen.map((lease) => {
    const { claim } = lease;
    return claim.unlistedBytes + (isHere(lease) ? 0 : claim.listedBytes - listedBytes);
  });
  const promisedBytes = sum(unseen, ({ claim }) => claim.bytes);
  const grownBytes = unseen.length === 0 ? 0 : Math.max(0, restBytes - Math.max(0, ...earlier));
  const creditedBytes = Math.min(promisedBytes, grownBytes);
  const returnableBytes = Math.max(grownBytes, Math.min(restBytes, promisedBytes));
  return {
    sample,
    bytes: freeBytes - untakenBytes - (promisedBytes - creditedBytes),
    clearedBytes: freeBytes + seenBytes + returnableBytes,
    wouldBeEmpty:
      // Windows gives no sizes, and lists the desktop's programs among those that compute.
      strangers.every(({ kind, usedBytes }) => kind === 'graphics' || !usedBytes) &&
      restBytes - returnableBytes <= DISPLAY_SHARE * (usedBytes + freeBytes),
    unleased: { processes: strangers, unlistedBytes: restBytes - returnableBytes },
    leases,
    baseline: { pids: sample.processes.map(({ pid }) => pid), listedBytes, unlistedBytes: restBytes - creditedBytes },
    unseen: {
      ids: unseen
        .map(({ entry }) => entry.id)
        .sort()
        .join(),
      bytes: restBytes,
    },
  };
}

function mayBeOf({ entry, claim }: Held, { pid, kind }: GpuProcess, time: number): boolean {
  if (kind === 'graphics' || claim.pids.includes(pid)) return false;
  return entry.job === null || time - entry.job.since >= PID_PATIENCE_MS;
}

/**
 * The driver gives a GPU's memory and its processes at different moments, so a job that allocates in between would
 * seem to have taken its lease out of nothing. The worse of two readings never shows that.
 */
export function worseOf(earlier: readonly GpuSample[], later: readonly GpuSample[]): GpuSample[] {
  return later.map((sample) => {
    const before = earlier.find(({ id }) => id === sample.id);
    if (before === undefined || !isReadable(before) || !isReadable(sample)) return sample;
    const processes = sample.processes.map((process) => {
      const had = before.processes.find(({ pid }) => pid === process.pid)?.usedBytes ?? 0;
      return { ...process, usedBytes: process.usedBytes && Math.min(process.usedBytes, had) };
    });
    return { ...(before.freeBytes! < sample.freeBytes! ? before : sample), processes };
  });
}
