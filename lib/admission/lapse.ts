// Which of other processes' entries still count.
import type { GpuSample } from '../contract/sample';
import { isWaiting, type Entry } from './entry';
import { HEARTBEAT_MS, type Page } from './ledger';
import type { Processes } from './processes';

/** A suspended process must not hold up the queue. It has its place again when it resumes. */
const WAITER_SILENCE_MS = 6 * HEARTBEAT_MS;
/** For a holder that cannot be looked up, as in another container. */
const HOLDER_SILENCE_MS = 24 * HEARTBEAT_MS;
const ABANDONED_MS = 24 * 3600_000;

export function sortOut(
  pages: readonly Page[],
  samples: readonly GpuSample[],
  processes: Processes,
): { entries: Entry[]; abandoned: Page[] } {
  const entries: Entry[] = [];
  const abandoned: Page[] = [];
  for (const page of pages) {
    const [first] = page.entries;
    const isHere = first?.scope === processes.scope;
    const holder = isHere ? processes.stateOf(first.holder) : 'unsure';
    const living = page.entries.filter((entry) => {
      if (isWaiting(entry)) return holder !== 'gone' && page.ageMs < WAITER_SILENCE_MS;
      if (holder === 'running' || (holder === 'unsure' && page.ageMs < HOLDER_SILENCE_MS)) return true;
      return isHere && isJobRunning(entry, page, samples, processes);
    });
    entries.push(...living);
    // An owner that is only silent may be writing its page at this moment.
    if (living.length === 0 && (holder === 'gone' || page.ageMs > ABANDONED_MS)) abandoned.push(page);
  }
  return { entries, abandoned };
}

function isJobRunning({ job }: Entry, page: Page, samples: readonly GpuSample[], processes: Processes): boolean {
  if (job === null) return false;
  const state = processes.stateOf(job);
  if (state !== 'gone') return state === 'running' || page.ageMs < ABANDONED_MS;
  // A launcher may end before its workers.
  return samples.some((gpu) => gpu.processes.some(({ pid }) => pid !== job.pid && processes.belongsTo(pid, job)));
}
