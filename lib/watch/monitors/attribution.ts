import type { Holder } from '../../contract/events';
import type { GpuProcess, GpuSample } from '../../contract/sample';
import { History } from '../trend/history';

interface Snapshot {
  seconds: number;
  deviceBytes: number;
  bytesByPid: Map<number, number>;
}

export interface Growers {
  /** The process that accounts for most of the growth, if one does. */
  process: Holder | null;
  isNeighbours: boolean;
}

const TIER_SIZE = 8;
const LARGEST_PROCESSES = 16;

/** Tells the job's processes from its neighbours. */
export class Ownership {
  #jobPids: ReadonlySet<number> = new Set();
  /** In a container the driver may give the host's PIDs. Only a match shows that its numbers are ours. */
  #hasMatched = false;

  update(jobPids: ReadonlySet<number> | undefined, samples: readonly GpuSample[]): void {
    if (jobPids) this.#jobPids = jobPids;
    this.#hasMatched ||= samples.some((sample) => this.isOn(sample));
  }

  isOn(sample: GpuSample): boolean {
    return sample.processes.some((process) => this.#jobPids.has(process.pid));
  }

  /** Largest first. */
  holders(processes: readonly GpuProcess[]): Holder[] {
    const ownerOf = (pid: number): Holder['owner'] =>
      this.#jobPids.has(pid) ? 'job' : this.#hasMatched ? 'neighbour' : null;
    return largestFirst(processes).map((process) => ({ ...process, owner: ownerOf(process.pid) }));
  }
}

/** What the processes on one device have held, and so whose memory grew. */
export class ProcessHistory {
  readonly #snapshots = new History<Snapshot>(TIER_SIZE, (older) => older);

  /** Returns true when the process that held most of the memory has given way to another. */
  record(seconds: number, { processes, usedBytes }: GpuSample): boolean {
    if (usedBytes === null) return false;
    const sized = largestFirst(processes).filter((process) => process.usedBytes !== null);
    const bytesByPid = new Map(sized.slice(0, LARGEST_PROCESSES).map((process) => [process.pid, process.usedBytes!]));
    const previous = this.#snapshots.latest;
    if (bytesByPid.size === 0 || (previous && isSame(previous.bytesByPid, bytesByPid))) return false;

    const [mainPid, mainBytes] = previous?.bytesByPid.entries().next().value ?? [0, 0];
    const isReplaced = previous !== undefined && mainBytes > previous.deviceBytes / 2 && !bytesByPid.has(mainPid);
    if (isReplaced) this.#snapshots.clear();
    this.#snapshots.add({ seconds, deviceBytes: usedBytes, bytesByPid });
    return isReplaced;
  }

  growers(since: number, holders: readonly Holder[]): Growers {
    const marks = this.#marks(since);
    // The lesser rise of the two halves, so that a process which only arrived or jumped is not taken for the leak.
    const growth = (bytesIn: (snapshot: Snapshot) => number): number =>
      Math.min(...marks.slice(1).map((mark, i) => bytesIn(mark) - bytesIn(marks[i]!)));
    const growthOf = (group: readonly Holder[]): number =>
      growth(({ bytesByPid }) => group.reduce((bytes, { pid }) => bytes + (bytesByPid.get(pid) ?? 0), 0));
    if (marks.length < 2) return { process: null, isNeighbours: false };

    const half =
      Math.max(
        0,
        growth(({ deviceBytes }) => deviceBytes),
      ) / 2;
    return {
      process: holders.find((holder) => growthOf([holder]) > half) ?? null,
      isNeighbours: growthOf(holders.filter((holder) => holder.owner === 'neighbour')) > half,
    };
  }

  /** The snapshots at the start, middle and end of the time since `since`, as far as there are any. */
  #marks(since: number): Snapshot[] {
    const snapshots = this.#snapshots.entries();
    const first = snapshots.findIndex((snapshot) => snapshot.seconds > since);
    if (first < 0) return [];
    const recent = snapshots.slice(Math.max(0, Math.min(first, snapshots.length - 3)));
    const midway = (recent[0]!.seconds + recent.at(-1)!.seconds) / 2;
    const inner = recent.slice(1, -1);
    const middle = inner.find((snapshot) => snapshot.seconds >= midway) ?? inner.at(-1);
    return [...new Set([recent[0], middle, recent.at(-1)])].filter((snapshot) => snapshot !== undefined);
  }
}

function largestFirst(processes: readonly GpuProcess[]): GpuProcess[] {
  return processes.toSorted((a, b) => (b.usedBytes ?? 0) - (a.usedBytes ?? 0));
}

function isSame(before: Map<number, number>, after: Map<number, number>): boolean {
  return before.size === after.size && [...after].every(([pid, bytes]) => before.get(pid) === bytes);
}
