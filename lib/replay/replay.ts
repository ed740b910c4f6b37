import { messageOf, WatchGpuError } from '../contract/error';
import type { WatchEvent } from '../contract/events';
import type { Recording } from '../contract/recording';
import { formatDuration } from '../contract/units';
import { count, type RunSink, type RunStart, type Sink } from '../formats/recordings/reader';
import type { RunSettings } from '../formats/recordings/run-input';
import type { Emit } from '../watch/warnings/alarm';
import { LONGEST_GAP_SECONDS } from '../watch/bottleneck/bottleneck-monitor';
import { Judge } from '../watch/monitors/judge';
import { DeviceRecord } from './device-record';

export const MOST_DEVICES = 1024;
const MOST_EVENTS_OF_A_TYPE = 10_000;
/** A run whose clock puts it this far before the end of the others did not overlap them: its clock is another. */
const OVERLAP_SECONDS = 60;

const SPARSE = `Most readings are over ${formatDuration(LONGEST_GAP_SECONDS)} apart. That is too sparse to judge bottlenecks, and a rise may be from one job to the next.`;

export type Overrides = Partial<Pick<RunSettings, 'job' | 'totalEpochs'>> & {
  platform?: RunSettings['platform'] | undefined;
};

/** Puts what one reader finds through the watcher's judgement, and keeps what that says. */
export class Replay implements Sink {
  /** Samples, and the moments at which any told the memory in use. */
  readonly readings = { all: 0, momentsOfMemory: 0 };
  readonly #overrides: Overrides;
  readonly #devices = new Map<string, DeviceRecord>();
  readonly #eventCounts = new Map<string, number>();
  readonly #notes = new Set<string>();
  #hosts: readonly string[] = [];
  #recording: Recording | null = null;

  constructor(overrides: Overrides) {
    this.#overrides = overrides;
  }

  note(sentence: string): void {
    this.#notes.add(sentence);
  }

  beginRun(start: RunStart): RunSink {
    const recording = (this.#recording ??= emptyRecording(start));
    this.#hosts = start.hosts ?? [];
    const number = ++recording.runs;
    const byClock = ((start.startTime ?? 0) - (recording.startTime ?? 0)) / 1000;
    const offset = byClock >= Math.max(0, recording.endsAt - OVERLAP_SECONDS) ? byClock : recording.endsAt;
    const now = { at: offset, seconds: 0 };
    let sampledAt: number | null = null;
    /** Long gaps between samples, less short ones. */
    let sparseness = 0;
    const place = <Event extends object>(event: Event): Event & { at: number; time: number | null } => {
      const time = 'time' in event ? (event.time as number) : Math.round((start.startTime ?? 0) + 1000 * now.seconds);
      return { ...event, at: now.at, time: start.startTime === null ? null : time };
    };
    const judge = this.#judgeOf(start, (type, payload) => {
      const event = { type, ...(payload instanceof WatchGpuError ? payload.toJSON() : payload) } as WatchEvent;
      this.#follow(event, now.at);
      if (event.type !== 'sample' && this.#hasRoomFor(type)) recording.events.push(place(event));
    });

    return {
      take: (seconds, input, at = seconds) => {
        [now.seconds, now.at] = [seconds, offset + at];
        if (input.type === 'samples') {
          if (sampledAt !== null) sparseness += seconds - sampledAt > LONGEST_GAP_SECONDS ? 1 : -1;
          sampledAt = seconds;
          this.readings.momentsOfMemory += Number(input.samples.some(({ usedBytes }) => usedBytes !== null));
        }
        recording.endsAt = Math.max(recording.endsAt, now.at);
        judge.take(seconds, input);
      },
      showPeak: (id, bytes) => this.#devices.get(id)?.addPoint(now.at, bytes),
      measure: (memory) => void (recording.memory = memory),
      close: () => {
        if (sparseness > 0 && start.memory === 'device') this.note(SPARSE);
        const { devices, epochsCompleted, totalEpochs, stepsCompleted, totalSteps, leaks, estimate, plan } =
          judge.report();
        for (const { id, peakUsedBytes } of devices) {
          const [device, { monitor }] = [this.#devices.get(id)!, judge];
          // A spike after the last sample is in no sample.
          if ((peakUsedBytes ?? -1) > (device.peakUsedBytes ?? -1)) device.addPoint(now.at, peakUsedBytes);
          device.endRun(number, now.at, monitor.assess(id), (monitor.suspicions(id) ?? []).map(place));
        }
        if (number === recording.runs)
          Object.assign(recording, { epochsCompleted, totalEpochs, stepsCompleted, totalSteps, leaks, estimate, plan });
      },
    };
  }

  /** Null if no run began. */
  result(): Recording | null {
    if (this.#recording === null) return null;
    for (const [type, events] of this.#eventCounts) {
      const over = events - MOST_EVENTS_OF_A_TYPE;
      if (over > 0) this.note(`Left out the last ${count(over, `${type} event`)}.`);
    }
    const devices = [...this.#devices.values()].map((device) => device.result());
    const hosts = [...new Set([...this.#hosts, ...devices.map(({ host }) => host)])];
    return {
      ...this.#recording,
      devices: devices.sort((a, b) => hosts.indexOf(a.host) - hosts.indexOf(b.host) || a.index - b.index),
      events: this.#recording.events.sort((a, b) => a.at - b.at),
      notes: [...this.#notes],
    };
  }

  #judgeOf(start: RunStart, emit: Emit): Judge {
    const { job = start.job, totalEpochs = start.totalEpochs, platform = start.platform } = this.#overrides;
    const settings = { job, totalEpochs, platform, hasProgress: start.hasProgress };
    // With a total and no epochs, the watcher would wait for one before it warned.
    if (totalEpochs !== undefined && !start.hasProgress && start.format !== 'watchgpu') {
      this.note('The file shows no epochs or too few, so their total was not used.');
      settings.totalEpochs = undefined;
    }
    if (job !== undefined && start.memory !== 'device') {
      this.note("The job was not used: it is held against a device's memory, and a trainer's log shows only a part.");
      settings.job = undefined;
    }
    try {
      return new Judge(settings, start.startTime ?? 0, emit);
    } catch (error) {
      this.note(`The recorded job cannot be estimated, so the run was judged without it: ${messageOf(error)}`);
      return new Judge({ ...settings, job: undefined }, start.startTime ?? 0, emit);
    }
  }

  #follow(event: WatchEvent, at: number): void {
    if (event.type === 'sample') {
      if (!this.#devices.has(event.id)) this.#devices.set(event.id, new DeviceRecord(event, this.#recording!.axis));
      if (this.#devices.size > MOST_DEVICES) {
        const message = `The recording has over ${MOST_DEVICES} GPUs. If a column is taken for their index and is not, name the columns with --columns.`;
        throw new WatchGpuError('bad-recording', message);
      }
      this.#devices.get(event.id)!.addSample(at, event);
      this.#recording!.isSimulated ||= event.source === 'simulated';
      this.readings.all++;
    } else if (event.type === 'epoch') {
      this.#devices.get(event.id)?.endEpoch({ at, completed: event.completed }, event.peakUsedBytes);
    } else if (event.type === 'oom-risk' && event.cause !== 'host-ram') {
      this.#devices.get(event.id)?.warn(at, event);
    }
  }

  #hasRoomFor(type: string): boolean {
    const events = (this.#eventCounts.get(type) ?? 0) + 1;
    this.#eventCounts.set(type, events);
    return events <= MOST_EVENTS_OF_A_TYPE;
  }
}

function emptyRecording({ format, axis, startTime, memory }: RunStart): Recording {
  return {
    format,
    isSimulated: false,
    axis,
    endsAt: 0,
    startTime,
    memory,
    runs: 0,
    epochsCompleted: 0,
    totalEpochs: null,
    stepsCompleted: null,
    totalSteps: null,
    devices: [],
    events: [],
    leaks: [],
    estimate: null,
    plan: null,
    notes: [],
  };
}
