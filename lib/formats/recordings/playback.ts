// Gives rounds of readings their times and the size of their card, and plays them to the watcher.
import type { GpuSample } from '../../contract/sample';
import { Clock, type Stamp } from './clock';
import { count, type Given, type RunSink, type RunStart, type Sink } from './reader';
import type { RunInput } from './run-input';
import { CONTEXT_BYTES, SizeCheck, UNKNOWN_CARD, type SizeUnit } from './sizes';
import { StrayTimes } from './stray-times';

export interface Round {
  /** At most one for each GPU. */
  samples: GpuSample[];
  stamp: Stamp | null;
  /** How far the job had come before these readings. */
  progress?: RunInput[];
}

export interface Source extends Pick<RunStart, 'format' | 'memory' | 'hasProgress' | 'platform' | 'hosts'> {
  hasClock: boolean;
  /** Why no reading tells the memory in use, if there is more to say than that. */
  whyNoMemory?: string | undefined;
}

/** A file whose first time comes later than this many rounds has no clock. */
const MOST_UNTIMED = 4096;

export class Playback {
  readonly #sink: Sink;
  readonly #given: Given;
  readonly #source: Source;
  readonly #hasClock: boolean;
  readonly #times = new StrayTimes<Round>((round, stamp) => this.#play(round, stamp));
  readonly #check = new SizeCheck();
  readonly #sizes = { used: false, free: false, total: false, overCard: false };
  /** Rounds before the first time. It gives the run's start, so they wait for it. */
  #untimed: Round[] = [];
  #run: RunSink | null = null;
  #clock: Clock | null = null;
  #rounds = 0;

  constructor(sink: Sink, given: Given, source: Source) {
    this.#sink = sink;
    this.#given = given;
    this.#source = source;
    this.#hasClock = source.hasClock && given.intervalMs === undefined;
  }

  add(round: Round): void {
    this.#times.add(round, this.#hasClock ? round.stamp : null);
  }

  /** After at least one round. Says what is wrong, if anything is; `unit` is as for `SizeCheck`. */
  end(unit?: SizeUnit): string | null {
    this.#times.end(this.#sink);
    if (!this.#run) this.#begin(null);
    this.#run!.close();
    if (!this.#clock && !this.#given.intervalMs && this.#rounds > 1) {
      this.#sink.note(
        'The file has no clock. Times and rates take its readings as 1 s apart; --interval corrects that.',
      );
    }
    this.#noteSizes();
    const { forward = 0, back = 0 } = this.#clock?.steps ?? {};
    if (back > 0) this.#sink.note(`The clock went back ${count(back, 'time')}; the readings stay in the file's order.`);
    const isReversed = back > Math.max(1, forward);
    return (
      this.#check.end(this.#sink, unit) ??
      (isReversed ? 'has its newest rows first. Sort it by time, oldest first.' : null)
    );
  }

  #play(round: Round, stamp: Stamp | null): void {
    if (!this.#run && this.#hasClock && !stamp && this.#untimed.length < MOST_UNTIMED)
      return void this.#untimed.push(round);
    if (!this.#run) this.#begin(stamp);
    this.#take(round, stamp);
  }

  #begin(first: Stamp | null): void {
    const { format, memory, hasProgress, platform, hosts } = this.#source;
    this.#clock = first && new Clock(first);
    const axis = first || this.#given.intervalMs ? 'seconds' : 'readings';
    const startTime = this.#clock?.startTime ?? null;
    this.#run = this.#sink.beginRun({ format, memory, hasProgress, platform, hosts, axis, startTime });
    for (const round of this.#untimed) this.#take(round, null);
    this.#untimed = [];
  }

  #take({ samples, progress = [] }: Round, stamp: Stamp | null): void {
    const seconds = this.#clock?.advance(stamp) ?? (this.#rounds * (this.#given.intervalMs ?? 1000)) / 1000;
    this.#rounds++;
    for (const sample of samples) {
      sample.time = Math.round((this.#clock?.startTime ?? 0) + 1000 * seconds);
      this.#completeSizes(sample);
    }
    for (const input of progress) this.#run!.take(seconds, input);
    this.#run!.take(seconds, {
      type: 'samples',
      samples,
      ranges: new Map(),
      job: null,
      host: null,
      mayBePartial: true,
    });
  }

  #completeSizes(sample: GpuSample): void {
    const [{ card }, sizes] = [this.#given, this.#sizes];
    sample.name ??= card?.name ?? null;
    if (!this.#check.accepts(sample.usedBytes ?? 0, sample.totalBytes ?? sumOf(sample))) {
      sample.usedBytes = sample.freeBytes = sample.totalBytes = null;
    }
    const usedBytes = (sample.peakUsedBytes = sample.usedBytes);
    if (usedBytes === null) return;
    // A last line can be cut in the middle of a number.
    if ((sample.totalBytes ?? Infinity) < Math.max(1, usedBytes)) sample.totalBytes = null;
    sizes.used = true;
    sizes.free ||= sample.freeBytes !== null;
    sizes.total ||= sample.totalBytes !== null;
    if (sample.freeBytes !== null) return;
    const capacityBytes = sample.totalBytes ?? card?.usableBytes;
    if (capacityBytes === undefined) return;
    sizes.overCard ||= usedBytes > capacityBytes;
    const unseenBytes = this.#source.memory === 'device' ? 0 : CONTEXT_BYTES;
    sample.freeBytes = Math.max(0, capacityBytes - unseenBytes - usedBytes);
  }

  #noteSizes(): void {
    const { used, free, total, overCard } = this.#sizes;
    if (!used) {
      this.#sink.note(`Memory use is unknown: ${this.#source.whyNoMemory ?? 'the file has no figure for it.'}`);
    } else if (overCard) {
      this.#sink.note(
        'More memory was in use than the GPU given with --gpu has, so its forecast is not to be trusted.',
      );
    } else if (!free && total) {
      this.#sink.note('Free memory is taken as total minus used. The driver keeps up to 3% of a card, so it was less.');
    } else if (!free && !this.#given.card) {
      this.#sink.note(UNKNOWN_CARD);
    }
  }
}

function sumOf({ usedBytes, freeBytes }: GpuSample): number | null {
  return freeBytes === null ? null : freeBytes + (usedBytes ?? 0);
}
