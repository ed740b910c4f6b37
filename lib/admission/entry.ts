// What the ledger holds: one entry for each call of waitForGpu that waits or has its lease.
import { isAmount, isCount, isFlag, isText, listOf, orNull, parseJson, shape, type Check } from '../contract/shape';

export const LEDGER_VERSION = 1;

/** `start` tells a process from a later one with the same PID. It is null where the system does not say. */
export interface ProcessId {
  pid: number;
  start: string | null;
}

/** What a job asks of one GPU. The less company it has, the less room it will start in. */
export interface Need {
  device: string;
  /** Leased, if there is that much. */
  wantedBytes: number;
  besideLeasesBytes: number;
  besideOthersBytes: number;
  onEmptyBytes: number;
}

/** What was on the GPU when a lease began, and so is not its job's. */
export interface Baseline {
  pids: number[];
  /** Held by listed processes that have no lease. */
  listedBytes: number;
  /** Held by no listed process and no lease. */
  unlistedBytes: number;
}

export interface Claim extends Baseline {
  device: string;
  bytes: number;
}

export interface Entry {
  id: string;
  /** Its place in the queue: milliseconds since the epoch, and then `id`. */
  since: number;
  holder: ProcessId;
  /** PIDs mean the same only within one scope: one boot of one machine, and one PID namespace. */
  scope: string;
  gpus: number;
  needs: Need[];
  /** Empty while it waits. */
  claims: Claim[];
  /** Its claims have yet to be checked against those of other processes, and may be withdrawn. */
  isTentative: boolean;
  job: (ProcessId & { since: number }) | null;
}

export const isWaiting = (entry: Entry): boolean => entry.claims.length === 0;

export function byArrival(a: Entry, b: Entry): number {
  return a.since - b.since || Number(a.id > b.id) - Number(a.id < b.id);
}

export function entryLine(entry: Entry): string {
  return `${JSON.stringify({ version: LEDGER_VERSION, ...entry })}\n`;
}

const isPositive: Check = (value) => isCount(value) && value !== 0;
const PROCESS = { pid: isPositive, start: orNull(isText) };
const isEntry = shape({
  version: (value) => value === LEDGER_VERSION,
  id: isText,
  since: isAmount,
  holder: shape(PROCESS),
  scope: isText,
  gpus: isPositive,
  needs: listOf(
    shape({
      device: isText,
      wantedBytes: isAmount,
      besideLeasesBytes: isAmount,
      besideOthersBytes: isAmount,
      onEmptyBytes: isAmount,
    }),
  ),
  claims: listOf(
    shape({ device: isText, bytes: isAmount, pids: listOf(isAmount), listedBytes: isAmount, unlistedBytes: isAmount }),
  ),
  isTentative: isFlag,
  job: orNull(shape({ ...PROCESS, since: isAmount })),
});

/** Null for a line that is damaged, or of another version. */
export function parseEntry(line: string): Entry | null {
  const value = parseJson(line);
  return isEntry(value) ? (value as Entry) : null;
}
