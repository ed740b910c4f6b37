// Whether RAM was short as a job died. SIGKILL alone does not say: people and schedulers send it too.
import type { Attempt } from '../contract/run';
import { countOomKills } from '../telemetry/host-memory';
import type { Watcher } from '../watch/watcher';

const COUNT_MS = 1000;
/** A launcher may take half a minute to give up after one of its workers was killed. */
const RECENT_MS = 60_000;
/** Killers outside the kernel, such as earlyoom, step in before the last byte has gone. */
const SHORT_SHARE = 0.1;
const KILLED_CODE = 128 + 9;
const SAYS_SO = /out.of.memory/i;

export class RamWitness {
  #kills = countOomKills();
  #shortAt = -Infinity;

  /** Keeps count until `ended`. */
  follow(ended: Promise<unknown>, watcher: Watcher | undefined): void {
    const timer = setInterval(() => this.#count(), COUNT_MS).unref();
    void ended.then(() => clearInterval(timer));
    let judgedTime: number | undefined;
    watcher?.on('sample', ({ time }) => {
      if (time !== judgedTime) this.#judge(watcher);
      judgedTime = time;
    });
  }

  get wasShort(): boolean {
    this.#count();
    return performance.now() - this.#shortAt < RECENT_MS;
  }

  #count(): void {
    const kills = countOomKills();
    if (kills !== null && kills > (this.#kills ?? Infinity)) this.#shortAt = performance.now();
    this.#kills = kills ?? this.#kills;
  }

  #judge(watcher: Watcher): void {
    const ram = watcher.status().find(({ hostRam }) => hostRam)?.hostRam;
    if (ram && (ram.level === 'critical' || ram.freeBytes < SHORT_SHARE * (ram.usedBytes + ram.freeBytes)))
      this.#shortAt = performance.now();
  }
}

/** Whether the diagnosis has only a kill to go by: no line of the log blames memory. */
export function restsOnKill({ diagnosis, exitCode, exitSignal }: Attempt): boolean {
  if (diagnosis?.cause !== 'host-ram') return false;
  if (!diagnosis.isCertain) return !diagnosis.evidence.some(({ text }) => SAYS_SO.test(text));
  // A warning that RAM will run out in some hours is a good reason to kill a job by hand.
  return diagnosis.evidence.length === 0 && (exitSignal === 'SIGKILL' || exitCode === KILLED_CODE);
}
