// How each allocation of a run grows with the batch, judged by a run at another size.
import { Event, type Run } from './format';

/** Nearest to these powers of the batch: weights, activations, and a matrix of each sample against each. */
const LEAST_LINEAR = 0.25;
const LEAST_QUADRATIC = 1.75;

/** By site, then by stretch of the run: the rows of `allocations` that were made, and their places among all. */
type Made = Map<string, Map<string, { rows: number[]; places: number[] }>>;

/**
 * The power of the batch for each allocation, in their order. It is a whole one, so that a batch of longer sequences
 * in one run does not tilt the line.
 */
export function powersOf(run: Run, other: Run): number[] {
  const ratio = other.batchSize / run.batchSize;
  const others = madeIn(other);
  const powers: number[] = [];
  for (const [site, stretches] of madeIn(run)) {
    const twins = others.get(site);
    const sizes = new Set(
      [...(twins?.values() ?? [])].flatMap(({ rows }) => rows.map((row) => other.allocations[row]![0])),
    );
    const judged = new Map<number, number>();
    for (const [stretch, { rows, places }] of stretches) {
      const twin = twins?.get(stretch)?.rows;
      rows.forEach((row, i) => {
        const [bytes, use] = run.allocations[row]!;
        let power = judged.get(row) ?? Number(use === 'activations' && !sizes.has(bytes));
        if (twin?.length === rows.length) {
          const exact = Math.log((other.allocations[twin[i]!]![0] || 1) / (bytes || 1)) / Math.log(ratio);
          power = exact >= LEAST_QUADRATIC ? 2 : Number(Math.abs(exact) >= LEAST_LINEAR);
          judged.set(row, power);
        }
        powers[places[i]!] = power;
      });
    }
  }
  return powers;
}

/** Two runs may differ in their number of passes, so each phase is paired off with its twin. */
function madeIn({ events, allocations, sites }: Run): Made {
  const made: Made = new Map();
  for (const site of sites) made.set(site.join(), new Map());
  const bySite = sites.map((site) => made.get(site.join())!);
  const counts: number[] = [];
  let stretch = '';
  for (let i = 0, place = 0; i < events.length; i += 2) {
    const [event, operand] = [events[i] as Event, events[i + 1]!];
    if (event === Event.Begin) stretch = `${operand} ${(counts[operand] = (counts[operand] ?? 0) + 1)}`;
    if (event !== Event.Allocate) continue;
    const stretches = bySite[allocations[operand]![2]]!;
    const { rows, places } = stretches.get(stretch) ?? stretches.set(stretch, { rows: [], places: [] }).get(stretch)!;
    rows.push(operand);
    places.push(place++);
  }
  return made;
}
