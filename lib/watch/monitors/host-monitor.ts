import type { Assessment, DeviceEvent } from '../../contract/events';
import { rangeOf } from '../../contract/sample';
import type { HostRam } from '../../contract/source';
import { Alarm, type Emit } from '../warnings/alarm';
import { MemoryTrack } from '../trend/memory-track';
import type { NamedLeaks } from '../probe/named-leaks';
import type { Schedule } from '../progress/schedule';

/** The job's host RAM, against the machine's or its cgroup's limit. */
export class HostMonitor {
  readonly #track: MemoryTrack;
  readonly #alarm: Alarm;
  #ram: HostRam | null = null;

  peakBytes: number | null = null;

  /** Events name `jobDevice`, because every event is about a device. */
  constructor(schedule: Schedule, emit: Emit, leaks: NamedLeaks, jobDevice: () => DeviceEvent) {
    this.#track = new MemoryTrack(schedule);
    this.#alarm = new Alarm(schedule, emit, leaks, () => {
      const device = jobDevice();
      const subject = `The ${device.source === 'simulated' ? 'simulated ' : ''}job's host RAM`;
      return { device, subject, cause: 'host-ram', process: null };
    });
  }

  /** Null once the job has ended. */
  addSample(ram: HostRam | null): void {
    this.#ram = ram;
    if (ram === null) {
      this.restart();
    } else {
      this.peakBytes = Math.max(this.peakBytes ?? 0, ram.usedBytes);
      this.#track.observe(rangeOf(ram.usedBytes));
      this.#track.endSample(ram.usedBytes + ram.freeBytes);
    }
    this.#judge();
  }

  endEpoch(): void {
    this.#track.endEpoch(this.#ram && this.#ram.usedBytes + this.#ram.freeBytes);
    this.#judge();
  }

  restart(): void {
    this.#track.restart();
    this.#alarm.restart();
  }

  assess(): (HostRam & Assessment) | null {
    return this.#ram && { ...this.#ram, ...this.#alarm.assess(this.#track.outlook()) };
  }

  #judge(): void {
    const ram = this.#ram;
    const room = ram && { freeBytes: ram.freeBytes, capacityBytes: ram.usedBytes + ram.freeBytes };
    this.#alarm.update(this.#track.outlook(), room);
  }
}
