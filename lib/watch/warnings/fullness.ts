import { MiB } from '../../contract/units';

/** Of one kind of memory, at its latest peak. */
export interface Room {
  freeBytes: number;
  capacityBytes: number;
}

/** An allocator asks for whole segments, so full memory seldom shows 0 bytes free. */
const LEAST_FULL_BYTES = 32 * MiB;
const FULL_SHARE = 0.005;
/** A job that fails to allocate gives a little back, and is no better off. */
const RELIEF_SHARE = 0.05;

export function isFull({ freeBytes, capacityBytes }: Room): boolean {
  return freeBytes <= Math.max(LEAST_FULL_BYTES, FULL_SHARE * capacityBytes);
}

export function hasComeFree(room: Room): boolean {
  return !isFull(room) && room.freeBytes > RELIEF_SHARE * room.capacityBytes;
}
