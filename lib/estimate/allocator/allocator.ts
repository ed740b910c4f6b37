// The rules of PyTorch's CUDA caching allocator.
import { MiB } from '../../contract/units';
import type { Settings } from '../settings';
import { ExpandableSegment, FixedSegments, LARGE_SEGMENT_BYTES, type Backing } from './backing';
import { cut, Pool, roundUp, type Block } from './pool';

export type AllocatorConfig = Pick<Settings, 'expandableSegments' | 'maxSplitSizeMb'>;

interface SizeClass {
  pool: Pool;
  backing: Backing;
}

const BLOCK_UNIT_BYTES = 512;
const LARGEST_SMALL_BYTES = MiB;

export class CachingAllocator {
  readonly #limitBytes: number;
  readonly #isExpandable: boolean;
  readonly #maxSplitBytes: number;
  /** For each stream, the small and then the large. */
  readonly #classes: SizeClass[] = [];
  #small!: SizeClass;
  #large!: SizeClass;

  allocatedBytes = 0;
  reservedBytes = 0;
  /** What the driver was asked for when it last refused. */
  refusedBytes = 0;

  constructor({ expandableSegments, maxSplitSizeMb }: AllocatorConfig, limitBytes = Infinity) {
    this.#limitBytes = limitBytes;
    this.#isExpandable = expandableSegments;
    this.#maxSplitBytes = (maxSplitSizeMb ?? Infinity) * MiB;
    this.useStream(0);
  }

  /** Reserved, and not allocated. */
  get cachedBytes(): number {
    return this.#classes.flatMap(({ pool }) => pool.free).reduce((sum, block) => sum + block.bytes, 0);
  }

  useStream(stream: number): void {
    while (this.#classes.length < 2 * stream + 2) {
      const pool = new Pool(this.#classes.length % 2 === 0);
      this.#classes.push({ pool, backing: this.#isExpandable ? new ExpandableSegment(pool) : new FixedSegments(pool) });
    }
    [this.#small, this.#large] = [this.#classes[2 * stream]!, this.#classes[2 * stream + 1]!];
  }

  /** Null is out of memory. */
  allocate(requestedBytes: number): Block | null {
    const bytes = roundUp(Math.max(1, requestedBytes), BLOCK_UNIT_BYTES);
    const { pool, backing } = bytes <= LARGEST_SMALL_BYTES ? this.#small : this.#large;
    const block = this.#takeCached(pool, bytes) ?? this.#reserve(backing, bytes);
    if (block === null) return null;
    block.state = 'used';
    if (this.#shouldSplit(block, bytes)) pool.add(cut(block, bytes));
    this.allocatedBytes += block.bytes;
    return block;
  }

  free(block: Block): void {
    this.allocatedBytes -= block.bytes;
    block.pool.add(block);
  }

  emptyCache(): void {
    for (const { pool, backing } of this.#classes) {
      for (const block of pool.free) this.reservedBytes -= backing.release(block);
    }
  }

  #takeCached(pool: Pool, bytes: number): Block | null {
    let block = pool.first(bytes);
    if (block === undefined) return null;
    // A block that could grow is kept for a larger request.
    while (block.next?.state === 'unmapped') {
      const larger = pool.first(block.bytes, block.address + 1);
      if (larger === undefined || reachOf(larger) >= reachOf(block)) break;
      block = larger;
    }
    const tooLargeBytes = bytes < this.#maxSplitBytes ? this.#maxSplitBytes : bytes + LARGE_SEGMENT_BYTES;
    if (block.bytes >= tooLargeBytes) return null;
    pool.remove(block);
    return block;
  }

  #reserve(backing: Backing, bytes: number): Block | null {
    if (this.#isRefused(backing, bytes)) {
      this.#releaseOversize(bytes);
      if (this.#isRefused(backing, bytes)) this.emptyCache();
      if (this.#isRefused(backing, bytes)) return null;
    }
    this.reservedBytes += backing.costOf(bytes);
    return backing.grow(bytes);
  }

  #isRefused(backing: Backing, bytes: number): boolean {
    const costBytes = backing.costOf(bytes);
    if (this.reservedBytes + costBytes <= this.#limitBytes) return false;
    this.refusedBytes = costBytes;
    return true;
  }

  /** The smallest unsplittable block that covers the request, or else the largest ones until they do. */
  #releaseOversize(bytes: number): void {
    const { pool, backing } = this.#large;
    const oversize = pool.free.filter((block) => block.bytes >= this.#maxSplitBytes);
    const covering = oversize.find((block) => block.bytes >= bytes);
    const goalBytes = this.reservedBytes - bytes;
    for (const block of covering ? [covering] : oversize.reverse()) {
      if (this.reservedBytes > goalBytes) this.reservedBytes -= backing.release(block);
    }
  }

  #shouldSplit(block: Block, bytes: number): boolean {
    const spareBytes = block.bytes - bytes;
    if (block.pool.isSmall || this.#isExpandable) return spareBytes >= BLOCK_UNIT_BYTES;
    return bytes < this.#maxSplitBytes && spareBytes > LARGEST_SMALL_BYTES;
  }
}

function reachOf({ bytes, next }: Block): number {
  return bytes + (next?.state === 'unmapped' ? next.bytes : 0);
}
