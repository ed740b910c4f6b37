import { driverError } from '../contract/driver-errors';
import {
  checkNumber,
  checkOneOf,
  checkOptionalNumber,
  checkOptionNames,
  outOfRange,
  wrongType,
} from '../contract/misuse';
import { blankSample, type GpuProcess, type GpuSample } from '../contract/sample';
import { GiB } from '../contract/units';
import { checkLoad, LOAD_OPTIONS, type LoadScript, type MockLoad } from './mock-load';
import { ScriptedMemory, type MockMemory } from './mock-memory';

export interface MockGpuOptions extends MockLoad {
  /** Default: `Simulated GPU`. */
  name?: string;
  /** Default: 16 GiB. */
  totalBytes?: number;
  /** Memory that belongs to no listed process. Default: 0. */
  usedBytes?: number;
}

/** Scripting the GPU itself changes memory that belongs to no listed process, as in a container. */
export interface MockGpu extends MockMemory {
  /** `GPU-simulated-<index>`. */
  readonly id: string;
  /** The scripts ask for more than the card has: a real job would have died. */
  readonly isOutOfMemory: boolean;
  /** The job, if `pid` is the watcher's; otherwise a neighbour. */
  addProcess(process: { pid: number; usedBytes: number; name?: string; kind?: GpuProcess['kind'] }): MockMemory;
  removeProcess(pid: number): void;
  /** Replaces the utilization, temperature, power and throttle reasons. */
  setLoad(load: LoadScript): void;
  /** The GPU falls off the bus, until `recover`. */
  lose(): void;
  recover(): void;
}

export class SimulatedGpu extends ScriptedMemory implements MockGpu {
  readonly id: string;
  readonly #index: number;
  readonly #options: MockGpuOptions;
  readonly #totalBytes: number;
  readonly #now: () => number;
  readonly #processes = new Map<number, { name: string | null; kind: GpuProcess['kind']; memory: MockMemory }>();
  #readLoad: () => MockLoad;
  #isLost = false;

  constructor(now: () => number, index: number, options: MockGpuOptions) {
    checkOptionNames(`gpus[${index}]`, options, ['name', 'totalBytes', 'usedBytes', ...Object.keys(LOAD_OPTIONS)]);
    super(now, options.usedBytes ?? 0);
    checkName(options.name);
    checkOptionalNumber('totalBytes', options.totalBytes, { min: 1 });
    const { utilizationPercent, temperatureC, powerWatts, throttleReasons } = options;
    const load = checkLoad({ utilizationPercent, temperatureC, powerWatts, throttleReasons });
    this.#readLoad = () => load;
    this.id = `GPU-simulated-${index}`;
    this.#index = index;
    this.#options = { ...options };
    this.#totalBytes = options.totalBytes ?? 16 * GiB;
    this.#now = now;
  }

  get isOutOfMemory(): boolean {
    return this.#demandBytes() > this.#totalBytes;
  }

  addProcess(process: { pid: number; usedBytes: number; name?: string; kind?: GpuProcess['kind'] }): MockMemory {
    checkOptionNames('addProcess', process, ['pid', 'usedBytes', 'name', 'kind']);
    const { kind = 'compute' } = process;
    checkOneOf('kind', kind, ['compute', 'graphics', 'mps']);
    checkNumber('pid', process.pid, { min: 1, integer: true });
    checkName(process.name);
    const memory = new ScriptedMemory(this.#now, process.usedBytes);
    this.#processes.set(process.pid, { name: process.name ?? null, kind, memory });
    return memory;
  }

  removeProcess(pid: number): void {
    if (!this.#processes.delete(pid)) throw outOfRange('pid', 'that of a process on this GPU', pid);
  }

  setLoad(script: LoadScript): void {
    const setAt = this.#now();
    if (typeof script === 'function') {
      this.#readLoad = () => checkLoad(script(this.#now() - setAt));
    } else {
      const load = checkLoad(script);
      this.#readLoad = () => load;
    }
  }

  lose(): void {
    this.#isLost = true;
  }

  recover(): void {
    this.#isLost = false;
  }

  /** What the driver would show as used. */
  readMemory(): number | null {
    return this.#isLost ? null : Math.min(this.#totalBytes, this.#demandBytes());
  }

  readSample(time: number): GpuSample {
    const sample = blankSample('simulated', time, this.#index, this.id);
    sample.name = this.#options.name ?? 'Simulated GPU';
    const [usedBytes, totalBytes] = [this.readMemory(), this.#totalBytes];
    if (usedBytes === null) return { ...sample, error: driverError('gpu-lost').toJSON() };
    const processes = [...this.#processes].map(([pid, { name, kind, memory }]): GpuProcess => ({
      pid,
      name,
      kind,
      usedBytes: Math.min(totalBytes, memory.usedBytes),
    }));
    const { utilizationPercent = null, temperatureC = null, powerWatts = null, throttleReasons } = this.#readLoad();
    return Object.assign(sample, {
      totalBytes,
      usedBytes,
      freeBytes: totalBytes - usedBytes,
      peakUsedBytes: usedBytes,
      utilizationPercent,
      temperatureC,
      powerWatts,
      throttleReasons: throttleReasons ? [...throttleReasons] : null,
      processes,
    });
  }

  #demandBytes(): number {
    let bytes = this.usedBytes;
    for (const { memory } of this.#processes.values()) bytes += memory.usedBytes;
    return bytes;
  }
}

function checkName(name: unknown): void {
  if (name !== undefined && typeof name !== 'string') throw wrongType('name', 'a string', name);
}
