import type { Simulation } from './simulation';

/** A job, its earlier runs and a second kind of GPU. A large model's simulation takes tens of megabytes. */
const MOST_KEPT = 8;

let current: SimulationCache | null = null;

/** Lets the questions about one job share its simulation, through however many calls they are asked. */
export class SimulationCache {
  readonly #oldestFirst = new Map<string, Simulation>();

  /** `work` is synchronous. Outside it nothing is kept. */
  during<Result>(work: () => Result): Result {
    const outer = SimulationCache.#replace(this);
    try {
      return work();
    } finally {
      SimulationCache.#replace(outer);
    }
  }

  /** A variation that a search only tries is not kept, since it would push the job itself out. */
  static reuse(keyOf: () => string, simulate: () => Simulation, isKept: boolean): Simulation {
    if (current === null) return simulate();
    const [key, kept] = [keyOf(), current.#oldestFirst];
    const simulation = kept.get(key) ?? simulate();
    if (kept.delete(key) || isKept) kept.set(key, simulation);
    if (kept.size > MOST_KEPT) kept.delete(kept.keys().next().value!);
    return simulation;
  }

  static #replace(cache: SimulationCache | null): SimulationCache | null {
    const outer = current;
    current = cache;
    return outer;
  }
}
