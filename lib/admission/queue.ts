// Who gets which GPU. Every process works this out alike from the ledger, and acts only for its own entries.
import type { WaitReason } from '../contract/lease';
import { sum } from '../contract/sum';
import { byArrival, isWaiting, type Claim, type Entry, type Need } from './entry';
import type { Room } from './room';

export type Decision = Claim[] | WaitReason;

/** After this long, a waiter also closes the GPUs on which it has been overtaken. */
const OVERTAKING_PATIENCE_MS = 5 * 60_000;

/** A GPU as it is left by the waiters ahead. */
interface Stock {
  room: Room;
  leftBytes: number;
  isShared: boolean;
}

interface Option {
  need: Need;
  stock: Stock;
}

export function decide(entries: readonly Entry[], rooms: Map<string, Room>, time: number): Map<Entry, Decision> {
  const stocks = new Map([...rooms].map(([id, room]) => [id, untouched(room)]));
  const waiters = entries.filter(isWaiting).sort(byArrival);
  return new Map(waiters.map((waiter) => [waiter, serve(waiter, stocks, time)]));
}

export function neededBytes(need: Need, room: Room, isShared = room.leases.length > 0): number {
  if (isShared) return need.besideLeasesBytes;
  return room.wouldBeEmpty ? need.onEmptyBytes : need.besideOthersBytes;
}

function serve(waiter: Entry, stocks: Map<string, Stock>, time: number): Decision {
  const options = waiter.needs
    .flatMap((need) => (stocks.has(need.device) ? { need, stock: stocks.get(need.device)! } : []))
    .sort((a, b) => b.stock.leftBytes - a.stock.leftBytes);
  const { gpus } = waiter;
  const ready = options.filter(fits);
  if (ready.length >= gpus) return ready.slice(0, gpus).map(take);

  // Holding others back is of use only where leases are what is in the way.
  const hopeful = options.filter(({ need, stock: { room } }) => room.clearedBytes >= neededBytes(need, room, false));
  // GPUs that cannot be read here may be in another container's view.
  if (hopeful.length + waiter.needs.length - options.length < gpus) return 'other-processes';
  const isImpatient = time - waiter.since >= OVERTAKING_PATIENCE_MS;
  const kept = hopeful.filter((option, rank) => rank < gpus || (isImpatient && isOvertaken(waiter, option)));
  for (const { need, stock } of kept) {
    stock.leftBytes -= need.wantedBytes;
    stock.isShared = true;
  }
  if (hopeful.length < gpus) return 'driver';
  return options.filter(({ need, stock }) => fits({ need, stock: untouched(stock.room) })).length >= gpus
    ? 'queue'
    : 'leases';
}

function untouched(room: Room): Stock {
  return { room, leftBytes: room.bytes, isShared: room.leases.length > 0 };
}

function fits({ need, stock }: Option): boolean {
  return stock.leftBytes >= neededBytes(need, stock.room, stock.isShared);
}

function take({ need, stock }: Option): Claim {
  const bytes = Math.min(need.wantedBytes, stock.leftBytes);
  stock.leftBytes -= bytes;
  stock.isShared = true;
  return { device: need.device, bytes, ...stock.room.baseline };
}

/** It would fit here but for the leases of those who came later. */
function isOvertaken(waiter: Entry, { need, stock: { room } }: Option): boolean {
  const seniors = room.leases.filter(({ entry }) => byArrival(entry, waiter) < 0);
  return room.clearedBytes - sum(seniors, ({ claim }) => claim.bytes) >= neededBytes(need, room, seniors.length > 0);
}

/** The GPUs whose room does not cover the claims that were made since it was worked out. */
export function overclaimed(rooms: Map<string, Room>, entries: readonly Entry[]): Set<string> {
  const left = new Map([...rooms].map(([id, room]) => [id, room.bytes]));
  for (const { id, claims } of entries) {
    for (const { device, bytes } of claims) {
      const counted = rooms.get(device)?.leases.find(({ entry }) => entry.id === id)?.claim.bytes ?? 0;
      left.set(device, (left.get(device) ?? 0) - Math.max(0, bytes - counted));
    }
  }
  return new Set([...left].flatMap(([id, bytes]) => (bytes < 0 ? id : [])));
}
