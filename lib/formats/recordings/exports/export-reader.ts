// What an experiment tracker exports, as CSV or JSON: W&B's system metrics, or the column that the user names.
import { columnsNamed } from '../column-reader';
import { Playback } from '../playback';
import { count, quote, type Given, type LineReader, type Sink } from '../reader';
import { CsvRows } from './csv-rows';
import { jsonRows } from './json-rows';
import { namedColumn } from './named-column';
import { Readings, type Reading } from './readings';
import type { Description, Vocabulary } from './record';
import { highestShare, sampler, settleIndices, settleSizes } from './samples';
import { timelineOf, type Timeline } from './timeline';
import { MAY_BE_WANDB, wandb } from './wandb';

/** A file that shows no wanted name in this many lines is another reader's, and is not parsed twice. */
const OPENING_LINES = 1000;
const MOST_LISTED = 6;
const MAY_BE_MEMORY = /mem|vram|alloc|reserved|^value$/i;
const NOT_GPU_MEMORY = /util|cpu|rss|system_mem|proc\.|__MIN$|__MAX$|_pool|total|free/i;

export class ExportReader implements LineReader {
  readonly #sink: Sink;
  readonly #given: Given;
  readonly #vocabulary: Vocabulary;
  readonly #readings: Readings;
  readonly #csv: CsvRows;
  #lines = 0;
  #damagedJson = 0;

  constructor(sink: Sink, given: Given) {
    const { memoryColumn, memoryUnit, timeColumn, columns } = given;
    this.#sink = sink;
    this.#given = given;
    this.#vocabulary = memoryColumn === undefined ? wandb : namedColumn(memoryColumn, memoryUnit);
    this.#readings = new Readings(this.#vocabulary, timeColumn);
    const names = columns === undefined ? undefined : columnsNamed(columns).names;
    this.#csv = new CsvRows((header) => this.#readings.isWanted(header), names);
  }

  get hasReadings(): boolean {
    return this.#readings.all.length > 0;
  }

  /** A sentence that names what else in the file may be memory, if anything may. */
  get hint(): string | null {
    const names = [...this.#readings.names].filter((name) => MAY_BE_MEMORY.test(name) && !NOT_GPU_MEMORY.test(name));
    if (names.length === 0 || this.hasReadings) return null;
    const rank = (name: string): number => Number(/gpu|cuda|vram/i.test(name)) + Number(/bytes|[mg]i?b/i.test(name));
    const best = names.sort((a, b) => rank(b) - rank(a));
    return `These may be memory: ${listed(best)}. Name one with --memory-column (the option \`memoryColumn\`), with * for each GPU's index.`;
  }

  read(line: string): boolean {
    const row = this.#mayHoldReadings(line) ? this.#csv.read(line) : null;
    return row !== null && this.#readings.add(row);
  }

  readJson(text: string): void {
    if (!this.#mayHoldReadings(text)) return;
    const rows = jsonRows(text);
    if (rows === null) this.#damagedJson++;
    for (const row of rows ?? []) this.#readings.add(row);
  }

  end(): string | null {
    const { all, memoryName, metricsInColumn, isInBlocks } = this.#readings;
    const { timeColumn } = this.#given;
    if (all.length === 0) return this.#whyNone();
    if (metricsInColumn.size > 1) {
      return `has several metrics in that column: ${listed([...metricsInColumn])}. Name one of them with --memory-column.`;
    }
    const description = this.#vocabulary.describe(memoryName ?? '');
    const problem = settleSizes(this.#readings, description.unit);
    if (problem !== null) return problem;
    settleIndices(all);
    const areSystemMetrics = this.#vocabulary === wandb || /\bsystem[./]/i.test(memoryName!);
    const timeline = timelineOf(all, isInBlocks, areSystemMetrics);
    if (timeColumn !== undefined && !timeline.hasClock)
      return `has no column ${quote(timeColumn)} with times that go forward.`;
    return this.#play(timeline, description);
  }

  #play(timeline: Timeline, { unit, memory, caveats }: Description): string | null {
    const [{ all, timeName, hosts }, { format }] = [this.#readings, this.#vocabulary];
    const share = highestShare(all);
    const playback = new Playback(this.#sink, this.#given, {
      format,
      memory,
      hasClock: timeline.hasClock,
      hasProgress: timeline.hasEpochs,
      platform: null,
      hosts: [...hosts],
      whyNoMemory:
        share === null
          ? undefined
          : `the file has only its share of the card, at most ${share.toFixed(1)}%. Give the card with --gpu.`,
    });
    const sampleOf = sampler(all, format === 'wandb' ? 'nvml' : 'trainer-log', this.#given.card);
    for (const round of timeline.rounds(sampleOf)) playback.add(round);

    if (timeline.untimed > 0)
      this.#sink.note(`For ${count(timeline.untimed, 'reading')}, no time could be read and a neighbour's stands in.`);
    if (timeline.mixesRuns)
      this.#sink.note('Several runs seem to share a name. The fullest reading of each minute is used.');
    for (const caveat of caveats) this.#sink.note(caveat);
    if (timeName !== null && !timeline.hasClock && all.length > 1) {
      this.#sink.note(`${quote(timeName)} is not a clock that goes forward, and was not used.`);
    }
    this.#noteReadings(all, share !== null);
    return playback.end(format === 'wandb' || unit === 'percent' ? undefined : unit);
  }

  #mayHoldReadings(text: string): boolean {
    const isSought = this.#given.memoryColumn !== undefined || this.#readings.hasWantedName;
    return isSought || this.#lines++ < OPENING_LINES || MAY_BE_WANDB.test(text);
  }

  #whyNone(): string | null {
    const [{ memoryColumn }, { names }] = [this.#given, this.#readings];
    const hasWantedName = this.#readings.hasWantedName || this.#readings.hasMeaning(this.#csv.header);
    if (memoryColumn === undefined)
      return hasWantedName ? "has W&B's names for a GPU, and no row of figures that fits them." : null;
    if (hasWantedName) return `has no figure under ${quote(memoryColumn)}.`;
    const others = names.size === 0 ? 'No rows of CSV or JSON were found.' : `It has ${listed([...names])}.`;
    return `has no column or key ${quote(memoryColumn)}.${this.hint === null ? ` ${others}` : ''}`;
  }

  #noteReadings(readings: readonly Reading[], hasShares: boolean): void {
    const skipped = this.#csv.skipped + this.#damagedJson;
    const { unreadable } = this.#readings;
    const hosts = new Set(readings.map(({ host }) => host)).size;
    if (skipped > 0) this.#sink.note(`Skipped ${count(skipped, 'cut or damaged row')}.`);
    if (unreadable > 0) this.#sink.note(`Skipped ${count(unreadable, 'cell')} with no figure that can be read.`);
    if (hosts > 1)
      this.#sink.note(`The file holds ${hosts} runs or machines. The GPUs of each are judged by themselves.`);
    if (hasShares && this.#given.card && readings.every(({ memory }) => memory === undefined)) {
      this.#sink.note('Sizes are worked out from shares of the card given with --gpu, and may be 3% low.');
    }
  }
}

function listed(names: readonly string[]): string {
  const rest = names.length - MOST_LISTED;
  return `${names.slice(0, MOST_LISTED).map(quote).join(', ')}${rest > 0 ? ` and ${rest} more` : ''}`;
}
