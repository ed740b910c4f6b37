// A model that is being loaded climbs as steeply and as steadily as any leak. All of this is for the `seconds` axis.
import { sum } from 'simple-statistics';
import { LARGEST_CONTEXT_BYTES, MiB } from '../contract/units';
import { LEAST_RISE_BYTES } from './growth';
import { sumOfSquares } from './line';
import { changes, first, last, since, span, type Series } from './series';

/** A job loads its model and fills its caches within about this long. */
export const SETTLING_SECONDS = 300;

/** A desktop or a waiting context holds a card at one level for at least this many readings. */
const LEAST_IDLE_POINTS = 3;
/** On a card that was never empty, a slower climb is more likely a small job's leak. */
const LEAST_LOADING_BYTES_PER_SECOND = 100 * MiB;
/** Growth is more of the load if this share of the load came in rises of up to twice its own. */
const LEAST_SHARE_OF_LOAD = 0.2;
const STAGE_SHARE_OF_CARD = 0.1;
/** How many times its own length brief growth is carried forward. The lesser still warns with half the time left. */
const REACH = { afterStage: 1.5, otherwise: 10 };

/** What is known of a job's start, and what follows from it for growth over a given window. */
export class StartUp {
  readonly #run: Series;
  /** The points since the card last held no model, from that one on. Null if it was never seen so. */
  readonly #load: Series | null;
  readonly #trainingSince: number;

  constructor(run: Series, wasEmpty: boolean, trainingSince: number) {
    this.#trainingSince = trainingSince;
    this.#run = wasEmpty ? [{ at: first(run).at, bytes: 0 }, ...run] : run;
    const bare = this.#run.findLastIndex(({ bytes }) => bytes <= LARGEST_CONTEXT_BYTES);
    this.#load = wasEmpty || leavesIdle(run, bare) ? this.#run.slice(bare) : null;
  }

  /** When uneven rises stop being stages. `mayHaveBegun` takes the first point for a start, if none was seen. */
  endsAt(mayHaveBegun: boolean): number {
    const load = this.#load ?? (mayHaveBegun ? this.#run : null);
    if (load === null) return -Infinity;
    // However far apart the readings are, the first rise is the load.
    return Math.max(first(load).at + SETTLING_SECONDS, load[1]?.at ?? -Infinity);
  }

  /** The growth starts from a bare context, or goes on in rises like those that led up to it. */
  isLoading(window: Series): boolean {
    if (this.#load === null || span(window) >= SETTLING_SECONDS) return false;
    if (last(window).at - this.#trainingSince >= span(window) / 2) return false;
    if (first(window).at <= first(this.#load).at && first(window).bytes <= LARGEST_CONTEXT_BYTES) return true;
    if (span(this.#load) >= SETTLING_SECONDS) return false;
    const earlier = risesOf(this.#load.filter(({ at }) => at <= first(window).at));
    const largestAlike = 2 * usualRise(window);
    return sum(earlier.filter((rise) => rise <= largestAlike)) > LEAST_SHARE_OF_LOAD * sum(earlier);
  }

  /** How far ahead the growth is believed. Each stage of a start-up is followed by a little more, which soon stops. */
  reachOf(window: Series, capacityBytes: number): number {
    if (span(window) >= SETTLING_SECONDS) return Infinity;
    const recent = since(this.#run, last(this.#run).at - SETTLING_SECONDS);
    const isAfterStage = first(window).bytes - first(recent).bytes >= STAGE_SHARE_OF_CARD * capacityBytes;
    return span(window) * (isAfterStage ? REACH.afterStage : REACH.otherwise);
  }
}

/** The card lay at one low level, and left it at the pace of a load. */
function leavesIdle(run: Series, bare: number): boolean {
  if (bare < 0 || bare === run.length - 1) return false;
  const crossing = run.slice(bare, bare + 2);
  if (changes(crossing)[0]! < LEAST_LOADING_BYTES_PER_SECOND * span(crossing)) return false;
  const from = run.findLastIndex(({ bytes }, i) => i < bare && bytes > LARGEST_CONTEXT_BYTES) + 1;
  const idle = run.slice(from, from + LEAST_IDLE_POINTS);
  return bare + 1 - from >= LEAST_IDLE_POINTS && changes(idle).every((change) => Math.abs(change) < LEAST_RISE_BYTES);
}

/** Weighted by size, so that pauses and small steps add little. */
function usualRise(series: Series): number {
  const rises = risesOf(series);
  return sumOfSquares(rises) / sum(rises);
}

function risesOf(series: Series): number[] {
  return changes(series).filter((change) => change > 0);
}
