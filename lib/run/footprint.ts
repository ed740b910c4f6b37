// Which GPUs an attempt used, and how much of them.
import type { GpuSample } from '../contract/sample';
import { sum } from '../contract/sum';

interface Use {
  /** Before the job. */
  start: GpuSample;
  /** The most that the driver listed for the job's processes. */
  listedBytes: number;
  grownBytes: number;
  neighboursBytes: number;
  newcomers: Set<number>;
}

export class Footprint {
  readonly #uses: Use[];
  readonly #owns: (pid: number) => boolean;

  constructor(devices: readonly GpuSample[], owns: (pid: number) => boolean) {
    this.#owns = owns;
    this.#uses = devices.map((start) => ({
      start,
      listedBytes: 0,
      grownBytes: 0,
      neighboursBytes: start.usedBytes ?? 0,
      newcomers: new Set(),
    }));
  }

  see({ id, processes, peakUsedBytes }: GpuSample): void {
    const use = this.#uses.find(({ start }) => start.id === id);
    if (!use) return;
    const fresh = processes.filter(({ pid }) => !use.start.processes.some((old) => old.pid === pid));
    const ownBytes = sum(fresh, ({ pid, usedBytes }) => (this.#owns(pid) ? usedBytes : 0));
    use.listedBytes = Math.max(use.listedBytes, ownBytes);
    use.grownBytes = Math.max(use.grownBytes, (peakUsedBytes ?? 0) - (use.start.usedBytes ?? Infinity));
    if (ownBytes > 0)
      use.neighboursBytes = Math.max(use.neighboursBytes, sum(processes, (each) => each.usedBytes) - ownBytes);
    for (const { pid } of fresh) if (use.newcomers.size < 2) use.newcomers.add(pid);
  }

  /** The GPU that the job used most, as it was before. */
  get device(): GpuSample | undefined {
    return this.#main()?.start;
  }

  /** On how many GPUs the driver listed the job. */
  get gpus(): number {
    return this.#uses.filter(({ listedBytes }) => listedBytes > 0).length;
  }

  get neighboursBytes(): number {
    return this.#main()?.neighboursBytes ?? 0;
  }

  /** In a container the driver knows the job by another PID, or not at all. Growth is then the job's, if it is alone. */
  get peakBytes(): number | null {
    const use = this.#main();
    if (!use || use.listedBytes > 0) return use?.listedBytes ?? null;
    return this.#uses.length === 1 && use.newcomers.size < 2 && use.grownBytes > 0 ? use.grownBytes : null;
  }

  #main(): Use | undefined {
    return this.#uses.toSorted((a, b) => b.listedBytes - a.listedBytes || b.grownBytes - a.grownBytes)[0];
  }
}
