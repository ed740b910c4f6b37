// The units of memory, and which sizes can be true of a GPU.
import type { MemoryUnit } from '../../contract/recording';
import { formatBytes, GiB, KiB, MiB } from '../../contract/units';
import { count, type Sink } from './reader';

export type SizeUnit = Exclude<MemoryUnit, 'percent'>;
export const UNIT_BYTES: Record<SizeUnit, number> = { bytes: 1, KiB, MiB, GiB, KB: 1e3, MB: 1e6, GB: 1e9 };

/** The least that a CUDA context takes. PyTorch's figures leave it out. */
export const CONTEXT_BYTES = 256 * MiB;
export const UNKNOWN_CARD = "The card's size is unknown, so nothing says when it fills. Give it with --gpu.";

const LARGEST_CARD_BYTES = 1024 * GiB;
const SMALLEST_CARD_BYTES = 200 * MiB;
/** The driver counts in MiB, and PyTorch reserves two at a time. */
const SMALLEST_PEAK_BYTES = MiB;
/** Up to this share of sizes, the impossible ones are torn lines. Past it, the unit is wrong. */
const TORN_SHARE = 0.01;

/** nvidia-smi, gpustat and most scripts write MB for a MiB. */
export function binaryUnit(written: string): SizeUnit {
  return ({ k: 'KiB', m: 'MiB', g: 'GiB' } as const)[written.charAt(0).toLowerCase()] ?? 'bytes';
}

export class SizeCheck {
  readonly #impossible = { count: 0, highestBytes: 0 };
  #possible = 0;
  #highestBytes = 0;
  #largestCardBytes = 0;

  accepts(usedBytes: number, totalBytes: number | null = null): boolean {
    const bytes = Math.max(usedBytes, totalBytes ?? 0);
    if (bytes > LARGEST_CARD_BYTES) {
      this.#impossible.count++;
      this.#impossible.highestBytes = Math.max(this.#impossible.highestBytes, bytes);
      return false;
    }
    this.#possible++;
    this.#highestBytes = Math.max(this.#highestBytes, bytes);
    this.#largestCardBytes = Math.max(this.#largestCardBytes, totalBytes ?? 0);
    return true;
  }

  /** Says what is wrong, if anything is. `unit` is what sizes were read in, where the user can name another. */
  end(sink: Sink, unit?: SizeUnit): string | null {
    const { count: impossible, highestBytes } = this.#impossible;
    const cause =
      unit === undefined
        ? 'The file is damaged, or its unit is not the one that it names.'
        : `Its figures were read as ${unit}: give their unit with --memory-unit (the option \`memoryUnit\`).`;
    if (impossible > TORN_SHARE * this.#possible)
      return `has a size of ${formatBytes(highestBytes)}, which no card has. ${cause}`;
    if (impossible > 0) sink.note(`Skipped ${count(impossible, 'size')} that no card has.`);
    if (unit === undefined || this.#highestBytes === 0) return null;
    if (this.#highestBytes < SMALLEST_PEAK_BYTES)
      return `has no size over ${this.#highestBytes} bytes, which is too little for a GPU. ${cause}`;
    const isCardTiny = this.#largestCardBytes === this.#highestBytes && this.#largestCardBytes < SMALLEST_CARD_BYTES;
    return isCardTiny ? `has a total of ${formatBytes(this.#largestCardBytes)}, which no card has. ${cause}` : null;
  }
}
