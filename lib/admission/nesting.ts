// A job that has a lease may itself ask for one, as a script under `run` that calls `run`. It then draws on its own.
import { isWaiting, type Entry } from './entry';
import type { Processes } from './processes';

/**
 * The entries as the process `self` is to count them. The leases that it runs under are left out, and so are the waiters outside
 * them, which may be waiting for those very leases. Any other lease counts for what is not leased again inside it.
 */
export function unnested(entries: readonly Entry[], self: number, processes: Processes): Entry[] {
  const leases = entries.filter((entry) => !isWaiting(entry) && entry.job && entry.scope === processes.scope);
  const found = new Map<number, Entry[]>();
  const around = (holder: number): Entry[] => {
    if (!found.has(holder)) {
      const lineage = processes.lineageOf(holder);
      const isAround = ({ job, holder: { pid } }: Entry): boolean =>
        pid !== holder && lineage.includes(job!.pid) && processes.belongsTo(holder, job!);
      found.set(holder, leases.filter(isAround));
    }
    return found.get(holder)!;
  };
  if (leases.length === 0) return [...entries];
  const outerOf = (entry: Entry): Entry[] => (entry.scope === processes.scope ? around(entry.holder.pid) : []);

  const ours = around(self);
  const counted = entries
    .filter((entry) =>
      isWaiting(entry) ? ours.every((lease) => outerOf(entry).includes(lease)) : !ours.includes(entry),
    )
    // The innermost lease comes first, so that a process is taken for that one's.
    .sort((a, b) => outerOf(b).length - outerOf(a).length);
  const inner = counted.filter((entry) => !isWaiting(entry) && outerOf(entry).length > 0);
  const remainders = new Map<Entry, Entry>();
  for (const entry of counted) {
    const within = inner
      .filter((other) => outerOf(other).includes(entry))
      .map((other) => remainders.get(other) ?? other);
    remainders.set(entry, within.length === 0 ? entry : without(entry, within));
  }
  return [...remainders.values()];
}

/** A job may ask before the process that started it has said in the ledger whose job it is. */
export function mayBeNested(entries: readonly Entry[], self: number, processes: Processes): boolean {
  const unattached = entries.filter((entry) => !isWaiting(entry) && !entry.job && entry.scope === processes.scope);
  const lineage = unattached.length > 0 ? processes.lineageOf(self) : [];
  return unattached.some(({ holder }) => lineage.includes(holder.pid));
}

function without(outer: Entry, within: readonly Entry[]): Entry {
  const taken = within.flatMap(({ claims }) => claims);
  const claims = outer.claims.map((claim) => {
    const bytes = taken.reduce((left, { device, bytes }) => left - (device === claim.device ? bytes : 0), claim.bytes);
    return { ...claim, bytes: Math.max(0, bytes) };
  });
  return { ...outer, claims };
}
