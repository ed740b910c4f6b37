/** Enough for a sample a second for years. */
const MOST_TIERS = 24;

/**
 * A series of bounded size. Its latest entries are exact; each older tier holds entries that span twice as much, so a
 * leak of the last minute and a leak of the last month both show.
 */
export class History<Entry> {
  readonly #tierSize: number;
  readonly #merge: (older: Entry, newer: Entry) => Entry;
  /** Newest tier first. */
  #tiers: Entry[][] = [];

  constructor(tierSize: number, merge: (older: Entry, newer: Entry) => Entry) {
    this.#tierSize = tierSize;
    this.#merge = merge;
  }

  add(entry: Entry): void {
    for (let depth = 0, carried = entry; depth < MOST_TIERS; depth++) {
      const tier = (this.#tiers[depth] ??= []);
      if (tier.push(carried) <= this.#tierSize) return;
      carried = this.#merge(tier.shift()!, tier.shift()!);
    }
  }

  get latest(): Entry | undefined {
    return this.#tiers[0]?.at(-1);
  }

  /** Oldest first. */
  entries(): Entry[] {
    return this.#tiers.reduce((newer, tier) => tier.concat(newer), []);
  }

  clear(): void {
    this.#tiers = [];
  }
}
