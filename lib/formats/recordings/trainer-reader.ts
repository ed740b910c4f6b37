// A trainer's own log. Its memory figure stands in for the device's, and its lines give the epochs.
import type { RecordingAxis } from '../../contract/recording';
import { blankSample, rangeOf, widen, type MemoryRange } from '../../contract/sample';
import { formatBytes } from '../../contract/units';
import { ofEveryTrainer } from '../../trainers';
import type { ProgressLine, TrainerMemory } from '../../trainers/shared/progress-line';
import { readCard } from '../banner';
import { createLineParser, ProgressReader, type Progress } from '../progress';
import { Clock, findStamp, type Stamp } from './clock';
import { PrintedPeak } from './printed-peak';
import type { Card, Given, LineReader, RunSink, Sink } from './reader';
import { stepInput, type RunInput } from './run-input';
import { CONTEXT_BYTES, SizeCheck, UNKNOWN_CARD } from './sizes';
import { stepClockFor, type StepClock } from './step-clock';
import { StrayTimes } from './stray-times';

const ID = 'gpu0';
/** A logger's time is within this many characters of a line's start; a progress bar's is not. */
const PREFIX_LENGTH = 48;
/** Lines with a figure in gigabytes, and those that tell how to read one. */
const GIGABYTES = /G\s|GiB|gpu_mem|training for/i;
const DIALECTS = ofEveryTrainer(({ replay }) => replay);

/** What one line told. It waits for the lines after it, which show whether its time is a stray. */
interface Told {
  text: string;
  news: Progress[];
  /** A figure that counts only for the peak. */
  peakBytes: number | undefined;
  beginsRun: boolean;
  card: Card | undefined;
}

export class TrainerReader implements LineReader {
  readonly #sink: Sink;
  readonly #progress = new ProgressReader();
  readonly #parse = createLineParser();
  readonly #printedPeak = new PrintedPeak();
  readonly #sizes = new SizeCheck();
  readonly #times = new StrayTimes<Told>((told, stamp) => this.#play(told, stamp));
  readonly #givenCard: Card | undefined;
  readonly #cardOfTables: () => Card | undefined;
  #namedCard: Card | undefined;
  /** As of the line that is being played. */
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

  /** `cardOfTables` tells what nvidia-smi has shown in the same file. */
  constructor(sink: Sink, { card }: Given, cardOfTables: () => Card | undefined) {
    this.#sink = sink;
    this.#givenCard = card;
    this.#cardOfTables = cardOfTables;
  }

  read(text: string): boolean {
    const gpu = this.#givenCard ? null : readCard([text]);
    if (gpu) this.#namedCard = { name: gpu.name, usableBytes: gpu.totalBytes };
    const line = reworded(text);
    const all = this.#progress.read(line);
    const news = all.filter((item) => item.type !== 'memory' || this.#sizes.accepts(item.memory.bytes));
    // The progress reader keeps quiet about a figure that comes late, or from validation. The peak needs them all.
    const parsed = GIGABYTES.test(line) ? this.#parse(line) : null;
    if (parsed?.cardBytes) this.#namedCard ??= { name: null, usableBytes: parsed.cardBytes };
    const hasFigure = all.some(({ type }) => type === 'memory');
    const bytes = hasFigure ? undefined : lateFigure(parsed, line);
    const peakBytes = bytes && this.#sizes.accepts(bytes) ? bytes : undefined;
    if (!hasFigure && !bytes) this.#printedPeak.read(text);

    const beginsRun = DIALECTS.some(({ restart }) => restart?.test(text));
    if (news.length > 0 || peakBytes || beginsRun) {
      const told = { text, news, peakBytes, beginsRun, card: this.#knownCard };
      this.#times.add(told, news.length > 0 ? loggersStamp(text) : null);
    }
    return all.length > 0;
  }

  end(): string | null {
    this.#times.end(this.#sink);
    if (this.#run) this.#endUnfinishedEpoch();
    this.#usePrintedPeak();
    const problem = this.#sizes.end(this.#sink);
    if (!this.#run) {
      return (
        problem ?? (this.#early.size > 0 ? 'is a training log with no finished epoch and no memory figure.' : null)
      );
    }
    this.#run.close();
    this.#noteLacks();
    return problem;
  }

  get #knownCard(): Card | undefined {
    return this.#givenCard ?? this.#namedCard ?? this.#cardOfTables();
  }

  #play({ text, news, peakBytes, beginsRun, card }: Told, stamp: Stamp | null): void {
    this.#card = card;
    if (this.#run && beginsRun) this.#follow({ type: 'start', completed: 0, isRestart: true });
    const memory = news.find((item) => item.type === 'memory')?.memory;
    if (!this.#run && (memory || news.some(({ type }) => type === 'epoch'))) this.#begin(text, stamp, memory, news);
    if (memory && this.#highestBytes === 0) this.#run!.measure(memory.kind);
    if (this.#clock && news.length > 0) this.#at = this.#clock.advance(stamp);
    for (const item of news) this.#follow(item);
    if (peakBytes && this.#run) this.#run.showPeak(ID, peakBytes);
    // Before any step it is an evaluation's, and those print what is allocated.
    else if (peakBytes) this.#printedPeak.see({ bytes: peakBytes, kind: 'allocated' });
  }

  /** It is the only reading of a log whose steps have no figure. Beside theirs, which may measure less, it is a note. */
  #usePrintedPeak(): void {
    const { peak } = this.#printedPeak;
    if (peak === null || !this.#sizes.accepts(peak.bytes)) return;
    if (this.#highestBytes > 0) {
      const size = `${formatBytes(peak.bytes)} ${peak.kind}`;
      if (peak.bytes > this.#highestBytes)
        this.#sink.note(`Left out a peak that the log prints apart from its steps: ${size}.`);
      return;
    }
    this.#card = this.#knownCard;
    if (!this.#run) this.#beginRun('readings', peak.kind, false);
    this.#run!.measure(peak.kind);
    this.#range = rangeOf(peak.bytes);
    this.#sample();
    this.#sink.note(
      'The log gives only the peak, for one process, so there is no trend. Record the run with --record.',
    );
  }

  #noteLacks(): void {
    if (this.#highestBytes === 0) {
      this.#sink.note('Memory use is unknown: this trainer prints no figure for it. Record the run with --record.');
    } else if (!this.#card) {
      this.#sink.note(UNKNOWN_CARD);
    } else if (this.#highestBytes > this.#card.usableBytes) {
      this.#sink.note('The trainer held more than the card has: it spilled to system memory, or the card was another.');
    }
    if (this.#axis === 'readings' && this.#at > 0)
      this.#sink.note('The log has no clock. Times and rates take its lines as 1 s apart.');
    if (this.#stepClock) this.#sink.note("The log has no clock. Times are the trainer's own account of its steps.");
  }

  #begin(text: string, stamp: Stamp | null, memory: TrainerMemory | undefined, news: Progress[]): void {
    const step = memory && [...news, ...this.#early.values()].find((item) => item.type === 'step')?.step;
    // Epochs are too coarse an axis for a fine-tune, which may have only one.
    const goesByEpoch = step
      ? step.stepsPerEpoch !== null
      : /Epoch/.test(reworded(text)) || memory?.kind !== 'allocated';
    const hasProgress = goesByEpoch || step !== undefined;
    this.#clock = stamp && new Clock(stamp);
    if (!stamp && step) this.#stepClock = stepClockFor(step);
    const axis = stamp || this.#stepClock ? 'seconds' : goesByEpoch ? 'epochs' : 'readings';
    this.#beginRun(axis, memory?.kind ?? 'reserved', hasProgress);
  }

  #beginRun(axis: RecordingAxis, memory: TrainerMemory['kind'], hasProgress: boolean): void {
    this.#axis = axis;
    this.#run = this.#sink.beginRun({
      format: 'trainer-log',
      axis,
      memory,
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

function lateFigure(parsed: ProgressLine | null, line: string): number | undefined {
  return parsed?.memory?.bytes ?? DIALECTS.map((dialect) => dialect.validationBytes?.(line)).find(Boolean);
}

function reworded(text: string): string {
  return DIALECTS.reduce((line, dialect) => dialect.reword(line), text);
}
