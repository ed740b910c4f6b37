// Who holds and who waits for each GPU, for people to read. Nothing here changes the ledger.
import { messageOf, WatchGpuError } from '../contract/error';
import type { ErrorRecord } from '../contract/events';
import type { GpuProcess, GpuSample } from '../contract/sample';
import { selectDevices } from '../watch/device-selection';
import { readGpus } from '../watch/read-gpus';
import { byArrival, isWaiting, LONGEST_NAME, type Entry } from './entry';
import { FolderLedger } from './ledger';
import { liveEntries, readWithHolders } from './live-entries';
import { ledgerFolder } from './machine';
import { machineProcesses, type Processes } from './processes';

export interface ListedJob {
  name: string | null;
  /** The job's, once it has started. Until then, `ownerPid`. */
  pid: number;
  /** The process that asked for the lease. */
  ownerPid: number;
  /** False for another container, whose PIDs mean nothing here. */
  isLocal: boolean;
  /** Leased on this GPU, or asked of it. */
  bytes: number;
  /** How many GPUs the job takes. */
  gpus: number;
  /** When the lease or the wait began, in milliseconds since the epoch. */
  since: number;
}

export interface GpuQueue {
  id: string;
  /** Null for a GPU that only the ledger knows. */
  index: number | null;
  name: string | null;
  holders: ListedJob[];
  /** In order of arrival. A job is listed under every GPU that would do for it. */
  waiters: ListedJob[];
  /** Compute processes that are not known to belong to a lease. */
  others: Pick<GpuProcess, 'pid' | 'name' | 'usedBytes'>[];
}

export interface QueueListing {
  ledger: string;
  /** Why no GPU could be read. The ledger is listed all the same. */
  error: ErrorRecord | null;
  gpus: GpuQueue[];
}

export async function listQueue(devices: readonly string[] | undefined): Promise<QueueListing> {
  const { folder, isDefault } = ledgerFolder(undefined);
  const [ledger, processes] = [new FolderLedger(folder, isDefault), machineProcesses()];
  const reading = await readGpus().catch((error: unknown) => {
    // Only the driver can say which GPU an index means.
    if (devices || !(error instanceof WatchGpuError)) throw error;
    return error;
  });
  const [samples, error] = Array.isArray(reading) ? [reading, null] : [[], reading.toJSON()];
  const files = await readWithHolders(() => ledger.peek(), processes).catch((cause: unknown) => {
    const message = `The ledger ${JSON.stringify(folder)} cannot be read (${messageOf(cause)}). Set WATCHGPU_LEDGER to the folder that the jobs use.`;
    throw new WatchGpuError('ledger-failed', message, { cause });
  });
  const entries = liveEntries(files, samples, processes).entries.sort(byArrival);
  const gpus = idsToList(samples, entries, devices).map((id) => {
    const sample = samples.find((gpu) => gpu.id === id);
    return queueFor(id, sample, entries, processes);
  });
  return { ledger: folder, error, gpus };
}

function idsToList(samples: GpuSample[], entries: Entry[], devices: readonly string[] | undefined): string[] {
  if (devices) {
    const { selected, error } = selectDevices(samples, devices);
    if (error) throw error;
    return selected.map(({ id }) => id);
  }
  const named = entries.flatMap((entry) => (holds(entry) ? entry.claims : entry.needs).map(({ device }) => device));
  return [...new Set([...samples.map(({ id }) => id), ...named])];
}

function queueFor(id: string, sample: GpuSample | undefined, entries: Entry[], processes: Processes): GpuQueue {
  const isLocal = (entry: Entry): boolean => entry.scope === processes.scope;
  const listed = (entry: Entry, bytes: number, since: number): ListedJob => ({
    name: entry.name?.slice(0, LONGEST_NAME) ?? null,
    pid: (entry.job ?? entry.holder).pid,
    ownerPid: entry.holder.pid,
    isLocal: isLocal(entry),
    bytes,
    gpus: entry.gpus,
    since,
  });
  const onThis = <Part extends { device: string }>(parts: Part[]): Part[] => parts.filter((one) => one.device === id);
  const leases = entries.filter((entry) => holds(entry) && onThis(entry.claims).length > 0);
  const isLeased = (pid: number): boolean =>
    leases.some((entry) => isLocal(entry) && processes.belongsTo(pid, entry.job ?? entry.holder));
  return {
    id,
    index: sample?.index ?? null,
    name: sample?.name ?? null,
    holders: leases.map((entry) =>
      listed(entry, onThis(entry.claims)[0]!.bytes, entry.leasedSince ?? entry.job?.since ?? entry.since),
    ),
    waiters: entries.flatMap((entry) =>
      holds(entry) ? [] : onThis(entry.needs).map(({ wantedBytes }) => listed(entry, wantedBytes, entry.since)),
    ),
    others: (sample?.processes ?? []).flatMap(({ pid, name, usedBytes, kind }) =>
      kind === 'graphics' || isLeased(pid) ? [] : { pid, name, usedBytes },
    ),
  };
}

function holds(entry: Entry): boolean {
  return !isWaiting(entry) && !entry.isTentative;
}
