// Who holds and who waits for each GPU, for people to read. Nothing here changes the ledger.
import { messageOf, WatchGpuError } from '../contract/error';
import type { ErrorRecord } from '../contract/events';
import type { GpuProcess, GpuSample } from '../contract/sample';
import { sum } from '../contract/sum';
import { selectDevices } from '../watch/device-selection';
import { readGpus } from '../watch/read-gpus';
import { byArrival, isLabel, isWaiting, LONGEST_NAME, type Entry } from './entry';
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
  hasLease: boolean;
  /** Leased on this GPU, or asked of it. For a job that runs with no lease, what it uses. */
  bytes: number | null;
  /** How many GPUs the job asked for. */
  gpus: number | null;
  /** When the lease, the wait or the job began, in milliseconds since the epoch. */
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
  /** Compute processes that are not known to belong to a holder. */
  others: Pick<GpuProcess, 'pid' | 'name' | 'usedBytes'>[];
}

export interface QueueListing {
  ledger: string;
  /** Why no GPU could be read. The ledger is listed all the same. */
  error: ErrorRecord | null;
  gpus: GpuQueue[];
  /** Named jobs that run with no lease, and show on no GPU. Empty where GPUs were chosen. */
  unplaced: ListedJob[];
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
  const placed = new Set(gpus.flatMap(({ holders }) => holders.flatMap(({ pid, isLocal }) => (isLocal ? pid : []))));
  const labels = devices ? [] : entries.filter(isLabel).map((entry) => listed(entry, processes));
  return { ledger: folder, error, gpus, unplaced: labels.filter(({ pid, isLocal }) => !isLocal || !placed.has(pid)) };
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
  const gpu: GpuQueue = {
    id,
    index: sample?.index ?? null,
    name: sample?.name ?? null,
    holders: [],
    waiters: [],
    others: [],
  };
  const onGpu = sample?.processes.filter(({ kind }) => kind !== 'graphics') ?? [];
  const owned = new Set<GpuProcess>();
  for (const entry of entries) {
    const job = listed(entry, processes);
    const own = onGpu.filter(({ pid }) => job.isLocal && processes.belongsTo(pid, entry.job ?? entry.holder));
    const claim = entry.claims.find(({ device }) => device === id);
    const need = entry.needs.find(({ device }) => device === id);
    if (holds(entry) ? claim : isLabel(entry) && own.length > 0) {
      gpu.holders.push({ ...job, bytes: claim ? claim.bytes : usedBy(own) });
      for (const one of own) owned.add(one);
    } else if (need && !holds(entry)) {
      gpu.waiters.push({ ...job, bytes: need.wantedBytes });
    }
  }
  gpu.others = onGpu.filter((one) => !owned.has(one)).map(({ pid, name, usedBytes }) => ({ pid, name, usedBytes }));
  return gpu;
}

function listed(entry: Entry, processes: Processes): ListedJob {
  const { name, job, holder, scope, gpus, leasedSince, since } = entry;
  return {
    name: name?.slice(0, LONGEST_NAME) ?? null,
    pid: (job ?? holder).pid,
    ownerPid: holder.pid,
    isLocal: scope === processes.scope,
    hasLease: holds(entry),
    bytes: null,
    gpus: isLabel(entry) ? null : gpus,
    since: leasedSince ?? job?.since ?? since,
  };
}

function usedBy(own: readonly GpuProcess[]): number | null {
  return own.some(({ usedBytes }) => usedBytes === null) ? null : sum(own, ({ usedBytes }) => usedBytes!);
}

function holds(entry: Entry): boolean {
  return !isWaiting(entry) && !entry.isTentative;
}
