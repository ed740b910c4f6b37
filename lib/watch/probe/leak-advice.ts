// What the watcher's events say once the probe has named a leak, and before.
import type { RiskCause } from '../../contract/events';
import type { Leak } from '../../contract/leak';
import type { Remedy } from '../../contract/remedy';
import { leaksBehind, leakSentences, withCures } from '../../diagnose/leak-blame';
import type { NamedLeaks } from './named-leaks';

export interface LeakAdvice {
  /** Those that account for the growth. */
  leaks: Leak[];
  sentences: string[];
  remedies(checklist: Remedy[]): Remedy[];
}

const HINTS: Readonly<Record<NamedLeaks['probe'], string[]>> = {
  absent: ['If the job uses PyTorch, the probe would name the line that leaks: watchgpu run --probe.'],
  partial: ['The probe would name the line that leaks, with PyTorch 2 and its folder watchgpu_leaks beside it.'],
  whole: [],
};

export function leakAdvice(named: NamedLeaks, cause: RiskCause, grownBytes: number): LeakAdvice {
  const standing = cause === 'other-process' ? [] : named.standing;
  const leaks = leaksBehind(standing, cause === 'host-ram' ? 'host' : 'gpu', grownBytes);
  return {
    leaks,
    sentences: leakSentences(standing, leaks),
    remedies: (checklist) => withCures(checklist, standing, leaks),
  };
}

export function probeHint(named: NamedLeaks, cause: RiskCause): string[] {
  return cause === 'other-process' ? [] : HINTS[named.probe];
}
