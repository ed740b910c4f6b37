import type { HeldMemory, Leak } from '../../contract/leak';
import { clearedLeakMessage, describeLeak } from '../../diagnose/leak-wording';
import type { LeakFacts, ProbeReport } from '../../formats/probe';
import type { Emit } from '../warnings/alarm';

const MOST_PROCESSES = 64;

/** The leaks that stand in any of the job's processes. Those of a process that has ended still do. */
export class NamedLeaks {
  readonly #emit: Emit;
  readonly #time: () => number;
  readonly #byProcess = new Map<number, LeakFacts[]>();
  #facts: LeakFacts[] = [];

  /** Largest first. */
  standing: Leak[] = [];
  /** `partial`: the probe is heard, but without the part that names leaks. */
  probe: 'absent' | 'partial' | 'whole' = 'absent';
  holdersAtFailure: HeldMemory[] | null = null;

  constructor(emit: Emit, time: () => number) {
    this.#emit = emit;
    this.#time = time;
  }

  take({ pid, leaks, holders }: ProbeReport): void {
    if (this.probe !== 'whole') this.probe = leaks ? 'whole' : 'partial';
    // Other ranks die of the first one's death.
    this.holdersAtFailure ??= holders ?? null;
    if (leaks?.length) this.#byProcess.set(pid, leaks);
    else if (!this.#byProcess.delete(pid)) return;
    if (this.#byProcess.size > MOST_PROCESSES) this.#byProcess.delete(this.#byProcess.keys().next().value!);

    const [earlierFacts, earlier, time] = [this.#facts, this.standing, this.#time()];
    this.#facts = this.#gather();
    this.standing = this.#facts.map(describeLeak);
    earlier.forEach((leak, i) => {
      if (this.#facts.some((facts) => isSame(facts, earlierFacts[i]!))) return;
      const { memory, holder, keptAt } = leak;
      this.#emit('leak-cleared', { time, memory, holder, keptAt, message: clearedLeakMessage(leak) });
    });
    this.standing.forEach((leak, i) => {
      const told = earlier[earlierFacts.findIndex((facts) => isSame(facts, this.#facts[i]!))];
      if (!told || (leak.keptAt && !told.keptAt) || (told.mayLevelOff && !leak.mayLevelOff))
        this.#emit('leak', { time, ...structuredClone(leak) });
    });
  }

  /** Ranks have the same leak, each on its own GPU, so it is told once and its figures are not added. */
  #gather(): LeakFacts[] {
    const gathered: LeakFacts[] = [];
    const all = [...this.#byProcess.values()].flat();
    // The rank that has seen most speaks for the others.
    for (const facts of all.sort((a, b) => Number(!a.keptAt) - Number(!b.keptAt) || b.epochs - a.epochs)) {
      if (!gathered.some((other) => isSame(facts, other))) gathered.push(facts);
    }
    return gathered.sort((a, b) => b.keptBytes - a.keptBytes);
  }
}

function isSame(a: LeakFacts, b: LeakFacts): boolean {
  if (a.memory !== b.memory) return false;
  return a.keptAt && b.keptAt ? a.keptAt.file === b.keptAt.file && a.keptAt.line === b.keptAt.line : a.key === b.key;
}
