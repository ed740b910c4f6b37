// A trainer's own log. Its memory figure stands in for the device's, and its lines give the epochs.
import type { RecordingAxis } from '../../contract/recording';
import { blankSample, rangeOf, widen, type MemoryRange } from '../../contract/sample';
import { MiB } from '../../contract/units';
import { ofEveryTrainer } from '../../trainers';
import type { TrainerMemory } from '../../trainers/shared/progress-line';
import { readCard } from '../banner';
import { createLineParser, ProgressReader, type Progress } from '../progress';
import { Clock, findStamp, type Stamp } from './clock';
import type { Card, Given, LineReader, RunSink, Sink } from './reader';
import { UNKNOWN_CARD } from './rounds';
import { stepInput, type RunInput } from './run-input';
import { stepClockFor, type StepClock } from './step-clock';

const ID = 'gpu0';
/** The least that a CUDA context takes. A trainer's figure leaves it out. */
const CONTEXT_BYTES = 256 * MiB;
/** A logger's time is within this many characters of a line's start; a progress bar's is not. */
const PREFIX_LENGTH = 48;
/** Lines with a figure in gigabytes, and those that tell how to read one. */
const GIGABYTES = /G\s|GiB|gpu_mem|training for/i;
const DIALECTS = ofEveryTrainer(({ replay }) => replay);

export class TrainerReader implements LineReader {
  readonly #sink: Sink;
  readonly #progress = new ProgressReader();
  readonly #parse = createLineParser();
  readonly #isCardGiven: boolean;
  #card: Card | undefined;
  #run: RunSink | null = null;
  /** What came before the axis was known: the latest of each type. */
  readonly #early = new Map<string, Progress>();
  #axis: RecordingAxis = 'epochs';
  #clock: Clock | null = null;
  #stepClock: StepClock | null = null;
  #at = 0;
  #completed = 0;
  /** Of the figures that no sample has carried yet. */
  #range: MemoryRange | null = null;
  #highestBytes = 0;
  #hasSample = false;

  constructor(sink: Sink, { card }: Given) {
    this.#sink = sink;
    this.#card = card;
    this.#isCardGiven = card !== undefined;
  }

  read(text: string): boolean {
    const gpu = this.#isCardGiven ? null : readCard([text]);
    if (gpu) this.#card = { name: gpu.name, usableBytes: gpu.totalBytes };
    if (this.#run && DIALECTS.some(({ restart }) => restart.test(text))) {
      this.#follow({ type: 'start', completed: 0, isRestart: true });
    }
    const line = reworded(text);
    const news = this.#progress.read(line);
    // The progress reader keeps quiet about a figure that comes late, or from validation. The peak needs them all.
    const parsed = GIGABYTES.test(line) ? this.#parse(line) : null;
    if (parsed?.cardBytes) this.#card ??= { name: null, usableBytes: parsed.cardBytes };
    const measure = news.find((item) => item.type === 'memory');
    if (!this.#run && (measure || news.some(({ type }) => type === 'epoch'))) this.#begin(text, measure?.memory, news);
    if (this.#clock && news.length > 0) this.#at = this.#clock.advance(loggersStamp(text));
    for (const item of news) this.#follow(item);

    const bytes = parsed?.memory?.bytes ?? DIALECTS.map((dialect) => dialect.validationBytes(line)).find(Boolean);
    if (!measure && bytes) this.#run?.showPeak(ID, bytes);
    return news.length > 0;
  }

  end(): string | null {
    if (!this.#run)
      return this.#early.size > 0 ? 'is a training log with no finished epoch and no memory figure.' : null;
    this.#endUnfinishedEpoch();
    this.#run.close();
    if (this.#highestBytes === 0) {
      this.#sink.note('Memory use is unknown: this trainer prints no figure for it. Record the run with --record.');
    } else if (!this.#card) {
      this.#sink.note(UNKNOWN_CARD);
    } else if (this.#highestBytes > this.#card.usableBytes) {
      this.#sink.note('The trainer held more than the card has: it spilled to system memory, or the card was another.');
    }
    if (this.#axis === 'readings')
      this.#sink.note('The log has no clock. Times and rates take its lines as 1 s apart.');
    if (this.#stepClock) this.#sink.note("The log has no clock. Times are the trainer's own account of its steps.");
    return null;
  }

  #begin(text: string, memory: TrainerMemory | undefined, news: Progress[]): void {
    const stamp = loggersStamp(text);
    const step = memory && [...news, ...this.#early.values()].find((item) => item.type === 'step')?.step;
    // Epochs are too coarse an axis for a fine-tune, which may have only one.
    const goesByEpoch = step
      ? step.stepsPerEpoch !== null
      : /Epoch/.test(reworded(text)) || memory?.kind !== 'allocated';
    const hasProgress = goesByEpoch || step !== undefined;
    this.#clock = stamp && new Clock(stamp);
    if (!stamp && step) this.#stepClock = stepClockFor(step);
    this.#axis = stamp || this.#stepClock ? 'seconds' : goesByEpoch ? 'epochs' : 'readings';
    this.#run = this.#sink.beginRun({
      format: 'trainer-log',
      axis: this.#axis,
      memory: memory?.kind ?? 'reserved',
      startTime: this.#clock?.startTime ?? null,
      hasProgress,
      platform: null,
    });
    for (const input of this.#early.values()) this.#follow(input);
  }

  #follow(progress: Progress): void {
    if (!this.#run) return void this.#early.set(progress.type, progress);
    switch (progress.type) {
      case 'memory':
        this.#range = widen(this.#range, rangeOf(progress.memory.bytes));
        if (this.#axis === 'readings' && this.#hasSample) this.#at++;
        return this.#axis === 'epochs' ? undefined : this.#sample();
      case 'epoch':
        if (this.#axis === 'epochs') this.#at += progress.completed - this.#completed;
        this.#completed = progress.completed;
        if (this.#range || !this.#hasSample) this.#sample();
        return this.#take({ ...progress, ranges: new Map() });
      case 'start':
        this.#endUnfinishedEpoch();
        // The axis goes on counting through a restart, so that runs stand side by side.
        if (this.#axis === 'epochs' && !this.#hasSample) this.#at = progress.completed;
        this.#completed = progress.completed;
        return this.#take(progress);
      case 'step':
        this.#at = this.#stepClock?.(progress.step, progress.isRestart) ?? this.#at;
        return this.#take(stepInput(progress, false));
      case 'eta':
        return this.#axis === 'seconds' ? this.#take(progress) : undefined;
      case 'total':
        return this.#take(progress);
    }
  }

  #endUnfinishedEpoch(): void {
    if (!this.#range) return;
    this.#at++;
    this.#sample();
  }

  #sample(): void {
    const [range, card] = [this.#range, this.#card];
    const time = Math.round((this.#clock?.startTime ?? 0) + 1000 * this.#seconds);
    const sample = { ...blankSample('trainer-log', time, 0, ID), name: card?.name ?? null };
    if (range) {
      this.#highestBytes = Math.max(this.#highestBytes, range.peakBytes);
      sample.usedBytes = sample.peakUsedBytes = range.peakBytes;
      sample.totalBytes = card?.usableBytes ?? null;
      if (card) sample.freeBytes = Math.max(0, card.usableBytes - CONTEXT_BYTES - range.peakBytes);
    }
    [this.#range, this.#hasSample] = [null, true];
    const ranges = new Map(range ? [[ID, range]] : []);
    this.#take({ type: 'samples', samples: [sample], ranges, job: null, host: null });
  }

  /** With only epochs to go by, the watcher's clock stands still, so that it gives no time that the log does not. */
  get #seconds(): number {
    return this.#axis === 'epochs' ? 0 : this.#at;
  }

  #take(input: RunInput): void {
    this.#run!.take(this.#seconds, input, this.#at);
  }
}

function loggersStamp(line: string): Stamp | null {
  const prefix = line.slice(0, PREFIX_LENGTH);
  return /^\W?\d\d:\d\d:\d\d|\d[-/]\d\d[ T]\d\d:\d\d:\d\d/.test(prefix) ? findStamp(prefix) : null;
}

function reworded(text: string): string {
  return DIALECTS.reduce((line, dialect) => dialect.reword(line), text);
}
