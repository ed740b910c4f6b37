import type { RecordedPoint } from '../contract/recording';

export const MOST_POINTS = 2000;
/** A power of two, under a millisecond. */
const FIRST_WIDTH = 2 ** -10;

interface Bin {
  at: number;
  usedBytes: number | null;
  utilization: number;
  utilizationReadings: number;
}

/** Readings in bins of one width, which doubles whenever there are too many. */
export class PeakSeries {
  #bins = new Map<number, Bin>();
  #width = FIRST_WIDTH;

  add({ at, usedBytes, utilizationPercent }: RecordedPoint): void {
    const utilizationReadings = Number(utilizationPercent !== null);
    this.#merge({ at, usedBytes, utilization: utilizationPercent ?? 0, utilizationReadings });
    while (this.#bins.size > MOST_POINTS) {
      const bins = this.#bins.values();
      [this.#bins, this.#width] = [new Map<number, Bin>(), 2 * this.#width];
      for (const bin of bins) this.#merge(bin);
    }
  }

  points(): RecordedPoint[] {
    return [...this.#bins.values()]
      .sort((a, b) => a.at - b.at)
      .map(({ at, usedBytes, utilization, utilizationReadings: readings }) => ({
        at,
        usedBytes,
        utilizationPercent: readings === 0 ? null : Math.round((10 * utilization) / readings) / 10,
      }));
  }

  #merge(bin: Bin): void {
    const place = Math.floor(bin.at / this.#width);
    const held = this.#bins.get(place);
    if (!held) return void this.#bins.set(place, bin);
    if ((bin.usedBytes ?? -1) > (held.usedBytes ?? -1)) [held.at, held.usedBytes] = [bin.at, bin.usedBytes];
    held.utilization += bin.utilization;
    held.utilizationReadings += bin.utilizationReadings;
  }
}

/** Every item while there are few; then every second, every fourth, and so on. */
export class ThinnedList<Item> {
  items: Item[] = [];
  #stride = 1;
  #seen = 0;

  add(item: Item): void {
    if (this.#seen++ % this.#stride !== 0 || this.items.push(item) <= MOST_POINTS) return;
    this.items = this.items.filter((_item, i) => i % 2 === 0);
    this.#stride *= 2;
  }
}
