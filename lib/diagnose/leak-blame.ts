// Whether the leaks that the probe named account for a climb, or for a death.
import type { Leak } from '../contract/leak';
import type { Remedy } from '../contract/remedy';
import { memoryName } from './leak-wording';

/** The driver's and the system's figures run well ahead of the tensors, so a small share is enough. */
const LEAST_SHARE = 0.1;

/** Those in `memory`, if together they have kept a fair share of `bytes`. A trickle must not hide the real cause. */
export function leaksBehind(leaks: readonly Leak[], memory: Leak['memory'], bytes: number): Leak[] {
  const same = leaks.filter((leak) => leak.memory === memory && leak.kind !== 'native');
  return keptBy(same) >= LEAST_SHARE * bytes ? same : [];
}

export function keptBy(leaks: readonly Leak[]): number {
  return leaks.reduce((sum, { keptBytes }) => sum + keptBytes, 0);
}

/** The largest of those to blame, or else the largest of all, with a doubt. */
export function leakSentences(leaks: readonly Leak[], blamed: readonly Leak[]): string[] {
  if (blamed[0]) return [blamed[0].message];
  if (!leaks[0]) return [];
  const memory = memoryName(leaks[0].memory);
  return [`The probe found growth in ${memory}, which may not be the cause: ${leaks[0].message}`];
}

/** Once the leak is known, only a restart is left of the checklist. One that may not be the cause comes after it. */
export function withCures(checklist: readonly Remedy[], leaks: readonly Leak[], blamed: readonly Leak[]): Remedy[] {
  const cures = (some: readonly Leak[]): Remedy[] => structuredClone(some.flatMap((leak) => leak.remedies));
  if (leaks.length === 0) return [...checklist];
  const remedies =
    blamed.length > 0
      ? [...cures(blamed), ...checklist.filter(({ id }) => id === 'restart-from-checkpoint')]
      : [...checklist, ...cures(leaks)];
  return remedies.filter((remedy, i) => remedies.findIndex(({ id }) => id === remedy.id) === i);
}
