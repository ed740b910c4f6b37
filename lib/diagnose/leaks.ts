// What the probe's findings add to the diagnosis of a job that ran out of memory.
import type { Cause } from '../contract/diagnosis';
import type { HeldMemory, Leak } from '../contract/leak';
import { formatBytes } from '../contract/units';
import { standingRisk } from './cause';
import { certain, likely, type Finding } from './finding';
import { keptBy, leaksBehind, leakSentences } from './leak-blame';
import type { Run } from './run';

export interface Probed {
  finding: Finding;
  leaks: Leak[];
  holders: HeldMemory[];
}

/** What a leak looks like in the figures of the last moment. */
const FULL_CARD: readonly Cause[] = ['capacity', 'fragmentation', 'device-oom-unspecified'];
/** With less than this share of the memory, a leak is to blame only if the request would have fitted without it. */
const SURE_SHARE = 0.1;

export function withProbe(finding: Finding, run: Run): Probed {
  // A report that was stored by an earlier release has neither.
  const { leaks = [], holdersAtFailure = null } = run.options.report ?? {};
  if (finding.cause === 'not-memory' || finding.cause === 'unknown') return { finding, leaks: [], holders: [] };
  const holders = holdersAtFailure ?? [];
  const blamed = blamedFor(finding, run, leaks, holders);
  const isOverruled = blamed.length > 0 && FULL_CARD.includes(finding.cause);
  const base = isOverruled ? byLeak(blamed, run, holders) : finding;
  // The watcher's warning may have said it already.
  const isTold = standingRisk(run, ['creep', 'host-ram'])?.leaks?.some(({ message }) => base.summary.includes(message));
  const sentences = isTold ? [] : leakSentences(leaks, blamed);
  return { finding: { ...base, summary: [base.summary, ...sentences].join(' '), leaks: blamed }, leaks, holders };
}

function blamedFor({ cause }: Finding, run: Run, leaks: Leak[], holders: HeldMemory[]): Leak[] {
  if (cause === 'host-ram')
    return leaksBehind(leaks, 'host', run.options.report?.peakHostRamBytes ?? heldIn('host', holders));
  if (cause === 'creep') return leaksBehind(leaks, 'gpu', SURE_SHARE * gpuBytes(run, holders));
  if (!FULL_CARD.includes(cause)) return [];
  const onGpu = leaksBehind(leaks, 'gpu', 0);
  const isInTheWay = keptBy(onGpu) >= (run.sizes.requested ?? Infinity) && onGpu.some((leak) => !leak.mayLevelOff);
  return isInTheWay ? onGpu : leaksBehind(leaks, 'gpu', gpuBytes(run, holders));
}

function byLeak(blamed: Leak[], run: Run, holders: HeldMemory[]): Finding {
  const [kept, all] = [keptBy(blamed), gpuBytes(run, holders)];
  const summary = `The GPU ran out of memory after the job had piled up ${formatBytes(kept)} from step to step.`;
  return (all > 0 && kept >= SURE_SHARE * all ? certain : likely)('creep', summary);
}

function gpuBytes({ sizes, gpu }: Run, holders: HeldMemory[]): number {
  return sizes.allocated ?? gpu?.totalBytes ?? heldIn('gpu', holders);
}

function heldIn(memory: HeldMemory['memory'], holders: HeldMemory[]): number {
  return holders.reduce((sum, holder) => sum + (holder.memory === memory ? holder.bytes : 0), 0);
}
