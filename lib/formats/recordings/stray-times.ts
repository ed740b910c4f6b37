// A clock that is set late, or a torn line, gives a time far from those around it. A pause in the recording differs:
// the times after it stay there.
import { DAY, secondsBetween, type Stamp } from './clock';
import { count, type Sink } from './reader';

/** A stray is known by this many times after it, so fewer than this many in a row are found. */
const WITNESSES = 8;
/** Lines with no time wait in order behind one that has. */
const MOST_WAITING = 4096;
/** In the middle of a file, a stray is this far from the time before it, and this many times further than a later one. */
const LEAP = { seconds: 60, factor: 10 };
/** At either end there is no time to come back to, so it takes more: `factor` is over the steps beside it. */
const LEAP_AT_END = { seconds: DAY / 2, factor: 100 };

/** Passes items on in their order, a little later. One with a stray time gets its neighbour's. */
export class StrayTimes<Item> {
  readonly #release: (item: Item, stamp: Stamp | null) => void;
  readonly #waiting: { item: Item; stamp: Stamp | null }[] = [];
  /** The times of those that wait, and the latest that were let through. */
  readonly #ahead: Stamp[] = [];
  readonly #behind: Stamp[] = [];
  #strays = 0;

  constructor(release: (item: Item, stamp: Stamp | null) => void) {
    this.#release = release;
  }

  add(item: Item, stamp: Stamp | null): void {
    this.#waiting.push({ item, stamp });
    if (stamp) this.#ahead.push(stamp);
    while (this.#waiting[0]?.stamp === null || this.#ahead.length > WITNESSES || this.#waiting.length > MOST_WAITING) {
      this.#releaseFirst();
    }
  }

  end(sink: Sink): void {
    while (this.#waiting.length > 0) this.#releaseFirst();
    if (this.#strays > 0) sink.note(`Ignored ${count(this.#strays, 'timestamp')} far from all those around.`);
  }

  #releaseFirst(): void {
    const { item, stamp } = this.#waiting.shift()!;
    if (stamp === null) return this.#release(item, null);
    this.#ahead.shift();
    if (this.#isStray(stamp)) {
      this.#strays++;
      return this.#release(item, this.#behind.at(-1) ?? this.#ahead[0]!);
    }
    if (this.#behind.push(stamp) > WITNESSES) this.#behind.shift();
    this.#release(item, stamp);
  }

  #isStray(stamp: Stamp): boolean {
    const [previous, next] = [this.#behind.at(-1), this.#ahead[0]];
    if (!previous)
      return next !== undefined && standsApart(distance(stamp, next), this.#ahead.slice(0, 1 + WITNESSES / 2));
    const leap = distance(previous, stamp);
    if (!next) return standsApart(leap, this.#behind);
    // Times with no date come round again by themselves.
    const witnesses = stamp.period > 0 && stamp.period <= DAY ? [next] : this.#ahead;
    return leap > LEAP.seconds && witnesses.some((later) => LEAP.factor * distance(previous, later) < leap);
  }
}

function standsApart(leap: number, others: readonly Stamp[]): boolean {
  const longestStep = Math.max(0, ...others.slice(1).map((stamp, i) => distance(others[i]!, stamp)));
  return longestStep > 0 && leap > Math.max(LEAP_AT_END.seconds, LEAP_AT_END.factor * longestStep);
}

function distance(earlier: Stamp, later: Stamp): number {
  return Math.abs(secondsBetween(earlier, later));
}
