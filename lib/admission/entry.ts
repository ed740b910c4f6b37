// What the ledger holds: one entry for each call of waitForGpu that waits or has its lease.
import * as v from 'valibot';
import { AMOUNT, FLAG, parseJson, POSITIVE_COUNT, TEXT } from '../contract/schemas';

/** A reader skips other versions, and so would miss their leases. It ignores unknown fields, so add those instead. */
export const LEDGER_VERSION = 1;
export const LONGEST_NAME = 200;

export type ProcessId = v.InferOutput<typeof PROCESS>;
export type Need = v.InferOutput<typeof NEED>;
export type Baseline = v.InferOutput<typeof BASELINE>;
export type Entry = v.InferOutput<typeof ENTRY>;
export type Claim = Entry['claims'][number];

/** `start` tells a process from a later one with the same PID. It is null where the system does not say. */
export const PROCESS = v.object({ pid: POSITIVE_COUNT, start: v.nullable(TEXT) });

/** What a job asks of one GPU. The less company it has, the less room it will start in. */
const NEED = v.object({
  device: TEXT,
  /** Leased, if there is that much. */
  wantedBytes: AMOUNT,
  besideLeasesBytes: AMOUNT,
  besideOthersBytes: AMOUNT,
  onEmptyBytes: AMOUNT,
});

/** What was on the GPU when a lease began, and so is not its job's. */
const BASELINE = v.object({
  pids: v.array(AMOUNT),
  /** Held by listed processes that have no lease. */
  listedBytes: AMOUNT,
  /** Held by no listed process and no lease. */
  unlistedBytes: AMOUNT,
});

const ENTRY = v.object({
  id: TEXT,
  /** Its place in the queue: milliseconds since the epoch, and then `id`. */
  since: AMOUNT,
  holder: PROCESS,
  /** PIDs mean the same only within one scope: one boot of one machine, and one PID namespace. */
  scope: TEXT,
  gpus: POSITIVE_COUNT,
  needs: v.array(NEED),
  /** Empty while it waits. */
  claims: v.array(v.object({ device: TEXT, bytes: AMOUNT, ...BASELINE.entries })),
  /** Its claims have yet to be checked against those of other processes, and may be withdrawn. */
  isTentative: FLAG,
  job: v.nullable(v.object({ ...PROCESS.entries, since: AMOUNT })),
  // These are only for people to read. Older writers leave them out, and damage to them must not hide a lease.
  name: v.fallback(v.optional(TEXT), undefined),
  leasedSince: v.fallback(v.optional(AMOUNT), undefined),
});
const LINE = v.object({ version: v.literal(LEDGER_VERSION), ...ENTRY.entries });

export const isWaiting = (entry: Entry): boolean => entry.claims.length === 0;

/** It only names a job that runs with no lease. To every reader it is a waiter that asks for nothing, and holds nobody back. */
export const isLabel = (entry: Entry): boolean => entry.needs.length === 0 && entry.job !== null;

export function byArrival(a: Entry, b: Entry): number {
  return a.since - b.since || Number(a.id > b.id) - Number(a.id < b.id);
}

export function entryLine(entry: Entry): string {
  return `${JSON.stringify({ version: LEDGER_VERSION, ...entry })}\n`;
}

/** Null for a line that is damaged, or of another version. */
export function parseEntry(line: string): Entry | null {
  const { success, output } = v.safeParse(LINE, parseJson(line));
  return success ? output : null;
}
