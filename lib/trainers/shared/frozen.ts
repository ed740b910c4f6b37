import type { Job } from '../../contract/job';
import type { Outline } from './draft';

/** Freezes the rest, by the shortest paths that do. Null if nothing would be trained. */
export function trainOnly({ modules }: Outline, isTrained: (path: string) => boolean): Partial<Job> | null {
  const kept = new Set(modules.filter(isTrained).flatMap(lineage));
  const frozen = new Set(modules.flatMap((path) => lineage(path).find((part) => !kept.has(part)) ?? []));
  return kept.size > 0 ? { frozen: [...frozen] } : null;
}

/** `a`, `a.b`, `a.b.c`. */
function lineage(path: string): string[] {
  return path.split('.').map((_, depth, parts) => parts.slice(0, depth + 1).join('.'));
}
