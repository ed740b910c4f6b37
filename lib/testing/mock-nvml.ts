import { DRIVER_FAULTS, driverError, type DriverFault } from '../contract/driver-errors';
import { checkArray, checkNumber, checkOneOf, checkOptionNames, outOfRange } from '../contract/misuse';
import { rangeOf, widen, type GpuSample, type MemoryRange } from '../contract/sample';
import {
  asSource,
  PLATFORMS,
  type Feed,
  type GpuSource,
  type HostLoad,
  type JobReading,
  type Platform,
  type Subscriber,
  type Subscription,
} from '../contract/source';
import { GiB } from '../contract/units';
import { SimulatedGpu, type MockGpu, type MockGpuOptions } from './mock-gpu';
import { ScriptedMemory, type MockMemory } from './mock-memory';

export interface MockNvmlOptions {
  /** Default: one GPU of 16 GiB. */
  gpus?: readonly MockGpuOptions[];
  /** The RAM that the job may take. Default: 64 GiB. */
  hostRamBytes?: number;
  /** Where the clock starts, in milliseconds since the epoch. Default: 0. */
  startTime?: number;
  /** Default: `'linux'`. On the other two, a full card spills into system memory. */
  platform?: Platform;
}

/** A source of simulated readings. Its clock moves only when `advance` is called. */
export interface MockNvml extends GpuSource {
  gpu(index?: number): MockGpu;
  /** The host RAM of whichever `pid` is watched. It starts at 1 GiB. */
  readonly hostRam: MockMemory;
  /** The host's CPU. It is unknown until this is called. */
  setHostLoad(load: { cpuPercent: number; ioWaitPercent?: number }): void;
  /** Moves the clock, and emits every event that falls due before it returns. */
  advance(ms: number): void;
  /** The driver fails in this way, until `recover`. */
  fail(code: DriverFault): void;
  recover(): void;
}

interface Client {
  subscriber: Subscriber;
  dueAt: number;
  ranges: Map<string, MemoryRange>;
}

const MOST_GPUS = 1024;
const MOST_SAMPLES_AN_ADVANCE = 10_000_000;

export function mockNvml(options: MockNvmlOptions = {}): MockNvml {
  checkOptionNames('mockNvml', options, ['gpus', 'hostRamBytes', 'startTime', 'platform']);
  const { gpus = [{}], hostRamBytes = 64 * GiB, startTime = 0, platform = 'linux' } = options;
  checkArray('gpus', gpus, { min: 1, max: MOST_GPUS });
  checkNumber('hostRamBytes', hostRamBytes, { min: 1 });
  checkNumber('startTime', startTime, { min: 0 });
  checkOneOf('platform', platform, PLATFORMS);

  const driver = new SimulatedDriver(gpus, hostRamBytes, startTime, platform);
  const controls = {
    hostRam: driver.hostRam,
    gpu(index = 0): MockGpu {
      checkNumber('index', index, { min: 0, max: gpus.length - 1, integer: true });
      return driver.gpus[index]!;
    },
    setHostLoad(load: { cpuPercent: number; ioWaitPercent?: number }): void {
      checkOptionNames('setHostLoad', load, ['cpuPercent', 'ioWaitPercent']);
      const { cpuPercent, ioWaitPercent = 0 } = load;
      checkNumber('cpuPercent', cpuPercent, { min: 0, max: 100 });
      checkNumber('ioWaitPercent', ioWaitPercent, { min: 0, max: 100 });
      driver.hostLoad = { cpuPercent, ioWaitPercent };
    },
    advance: (ms: number) => driver.advance(ms),
    fail(code: DriverFault): void {
      checkOneOf('code', code, DRIVER_FAULTS);
      driver.fault = code;
    },
    recover(): void {
      driver.fault = null;
    },
  };
  return asSource(controls, driver);
}

class SimulatedDriver implements Feed {
  readonly isSimulated = true;
  readonly gpus: SimulatedGpu[];
  readonly hostRam: MockMemory;
  fault: DriverFault | null = null;
  hostLoad: HostLoad | null = null;
  readonly platform: () => Platform;
  readonly #hostRamBytes: number;
  readonly #clients = new Set<Client>();
  #time: number;

  constructor(gpus: readonly MockGpuOptions[], hostRamBytes: number, startTime: number, platform: Platform) {
    this.platform = () => platform;
    this.#time = startTime;
    this.#hostRamBytes = hostRamBytes;
    this.gpus = gpus.map((options, index) => new SimulatedGpu(() => this.#time, index, options));
    this.hostRam = new ScriptedMemory(() => this.#time, GiB);
  }

  time(): number {
    return this.#time;
  }

  now(): number {
    return this.#time;
  }

  read(): Promise<GpuSample[]> {
    return this.fault ? Promise.reject(driverError(this.fault)) : Promise.resolve(this.#samples());
  }

  subscribe(subscriber: Subscriber): Subscription {
    const client: Client = { subscriber, dueAt: this.#time, ranges: new Map() };
    this.#clients.add(client);
    return {
      takeRanges() {
        const { ranges } = client;
        client.ranges = new Map();
        return ranges;
      },
      close: () => void this.#clients.delete(client),
    };
  }

  probeJob(pid: number): () => JobReading {
    const pids = new Set([pid]);
    return () => {
      const usedBytes = Math.min(this.#hostRamBytes, this.hostRam.usedBytes);
      return { pids, ram: { usedBytes, freeBytes: this.#hostRamBytes - usedBytes, limit: 'machine' } };
    };
  }

  probeHost(): () => HostLoad | null {
    return () => this.hostLoad;
  }

  advance(ms: number): void {
    checkNumber('ms', ms, { min: 0 });
    if ([...this.#clients].some(({ subscriber }) => ms / subscriber.intervalMs > MOST_SAMPLES_AN_ADVANCE)) {
      throw outOfRange('ms', `at most ${MOST_SAMPLES_AN_ADVANCE} of the watcher's intervals`, ms);
    }
    const end = this.#time + ms;
    // Scripts jump only between two advances and otherwise grow steadily, so polling here misses no peak.
    this.#pollMemory();
    for (let client = this.#nextDue(end); client; client = this.#nextDue(end)) {
      this.#time = client.dueAt;
      client.dueAt += client.subscriber.intervalMs;
      this.#pollMemory();
      if (this.fault) client.subscriber.onError(driverError(this.fault));
      else client.subscriber.onSamples(this.#samples());
    }
    if (this.#time >= end) return;
    this.#time = end;
    this.#pollMemory();
  }

  #nextDue(end: number): Client | undefined {
    return [...this.#clients].filter((client) => client.dueAt <= end).sort((a, b) => a.dueAt - b.dueAt)[0];
  }

  #pollMemory(): void {
    if (this.fault) return;
    for (const gpu of this.gpus) {
      const usedBytes = gpu.readMemory();
      if (usedBytes === null) continue;
      for (const { ranges } of this.#clients) ranges.set(gpu.id, widen(ranges.get(gpu.id), rangeOf(usedBytes)));
    }
  }

  #samples(): GpuSample[] {
    return this.gpus.map((gpu) => gpu.readSample(this.#time));
  }
}
