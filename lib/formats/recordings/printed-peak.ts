// The peak that a script prints by itself, most often once at its end. Scripts word it freely, so a line counts only
// if it speaks of a peak and of PyTorch or the GPU: "Max memory" alone may be the card's size, or the host's RAM.
import { memoryOf, type TrainerMemory } from '../../trainers/shared/progress-line';
import { readNumber } from './cells';
import { binaryUnit, UNIT_BYTES } from './sizes';

const MAY_TELL = /peak|max/i;
/** A label, a unit within it or after the figure, and the figure. */
const FIGURE =
  /(?<![a-z])((?:[a-z]{1,12}[ _./]){0,5}[a-z]{1,12})(?:[ _]?[([]([MG]i?B)[)\]])?['"]?(?: ?[:=] {0,20}| was | )(\d{1,3}(?:,\d{3}){1,2}|\d{1,9})(\.\d{1,20})?(?: ?([MG]i?B)\b)?/gi;
const LONGEST_LINE = 400;
const OF_HOST = /\b(?:cpu|host|ram|rss|heap|system|disk|swap)\b/;
/** Unsloth prints the part that training added, after the whole; the others are settings. */
const NOT_A_PEAK = /\b(?:for|limit|total|available|free|estimated?|expected|split)\b/;

/** The first row that fits a label says what its figure is. */
const LABELS: [RegExp, TrainerMemory['kind']][] = [
  [/\b(?:peak|max)\b.*\b(?:reserved|cached)\b|\bmax ca$/, 'reserved'],
  [/\b(?:peak|max)\b.*\balloc(?:ated)?\b|\bmax ma$/, 'allocated'],
  [/\bpeak (?:(?:gpu|cuda) mem|vram|memory consumption)|\b(?:gpu|cuda) peak mem/, 'allocated'],
];

export class PrintedPeak {
  readonly #highest = new Map<TrainerMemory['kind'], TrainerMemory>();

  /** Reserved memory is nearer to what the card held. */
  get peak(): TrainerMemory | null {
    const [reserved, allocated] = [this.#highest.get('reserved'), this.#highest.get('allocated')];
    return (reserved && reserved.bytes >= (allocated?.bytes ?? 0) ? reserved : allocated) ?? null;
  }

  read(line: string): void {
    if (line.length > LONGEST_LINE || !MAY_TELL.test(line)) return;
    // Megatron names the unit once for the line.
    const lineUnit = /\bmemory \(([MG]i?B)\)/.exec(line)?.[1];
    let followsPeak = false;
    for (const [, words, unitBefore, whole, fraction = '', unitAfter] of line.matchAll(FIGURE)) {
      const label = words!.toLowerCase().replace(/[_./]/g, ' ');
      // As in "peak memory allocated: 1 MiB reserved: 2 MiB".
      const fullLabel: string = followsPeak && label === 'reserved' ? 'peak reserved' : label;
      const isOther = OF_HOST.test(label) || NOT_A_PEAK.test(label);
      const kind = isOther ? undefined : LABELS.find(([pattern]) => pattern.test(fullLabel))?.[1];
      const unit = unitAfter ?? unitBefore ?? / ([mg]i?b)$/.exec(label)?.[1] ?? lineUnit;
      followsPeak = kind !== undefined && /\bpeak\b/.test(label);
      if (!kind || !unit) continue;
      const memory = memoryOf(readNumber(whole! + fraction, /,\d{3}$/), UNIT_BYTES[binaryUnit(unit)], kind);
      if (memory) this.see(memory);
    }
  }

  see(memory: TrainerMemory): void {
    if (memory.bytes > (this.#highest.get(memory.kind)?.bytes ?? 0)) this.#highest.set(memory.kind, memory);
  }
}
