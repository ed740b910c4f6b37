// Which of other processes' entries still count.
import type { GpuSample } from '../contract/sample';
import { isWaiting, type Entry } from './entry';
import { HEARTBEAT_MS, type Ledger, type LedgerFile } from './ledger';
import type { Processes } from './processes';

/** A suspended process must not hold up the queue. It has its place again when it resumes. */
const WAITER_SILENCE_MS = 6 * HEARTBEAT_MS;
/** For a holder that cannot be looked up, as in another container. */
const HOLDER_SILENCE_MS = 24 * HEARTBEAT_MS;
const ABANDONED_MS = 24 * 3600_000;

export interface OwnedFile extends LedgerFile {
  holder: ReturnType<Processes['stateOf']>;
}

/** A holder may write and then die while its file is being read. So it counts as gone only if it was gone beforehand. */
export async function readWithHolders(read: Ledger['read'], processes: Processes): Promise<OwnedFile[]> {
  const withHolder = (file: LedgerFile): OwnedFile => {
    const [first] = file.entries;
    return { ...file, holder: first?.scope === processes.scope ? processes.stateOf(first.holder) : 'unsure' };
  };
  const files = (await read()).map(withHolder);
  const gone = new Set(files.filter(({ holder }) => holder === 'gone').map(({ name }) => name));
  if (gone.size === 0) return files;
  return (await read())
    .map(withHolder)
    .map((file) => (file.holder === 'gone' && !gone.has(file.name) ? { ...file, holder: 'running' } : file));
}

export function liveEntries(
  files: readonly OwnedFile[],
  samples: readonly GpuSample[],
  processes: Processes,
): { entries: Entry[]; abandoned: LedgerFile[] } {
  const entries: Entry[] = [];
  const abandoned: LedgerFile[] = [];
  for (const file of files) {
    const { holder } = file;
    const isHere = file.entries[0]?.scope === processes.scope;
    const living = file.entries.filter((entry) => {
      if (isWaiting(entry)) return holder !== 'gone' && file.ageMs < WAITER_SILENCE_MS;
      if (holder === 'running' || (holder === 'unsure' && file.ageMs < HOLDER_SILENCE_MS)) return true;
      return isHere && isJobRunning(entry, file, samples, processes);
    });
    entries.push(...living);
    // An owner that is only silent may be writing its file at this moment.
    if (living.length === 0 && (holder === 'gone' || file.ageMs > ABANDONED_MS)) abandoned.push(file);
  }
  return { entries, abandoned };
}

function isJobRunning({ job }: Entry, file: LedgerFile, samples: readonly GpuSample[], processes: Processes): boolean {
  if (job === null) return false;
  const state = processes.stateOf(job);
  if (state !== 'gone') return state === 'running' || file.ageMs < ABANDONED_MS;
  // A launcher may end before its workers.
  return samples.some((gpu) => gpu.processes.some(({ pid }) => pid !== job.pid && processes.belongsTo(pid, job)));
}
