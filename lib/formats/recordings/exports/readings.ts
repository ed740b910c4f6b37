// Gathers the readings in a table's rows. They are held until its end, since trackers write metric after metric and
// run after run, not moment after moment.
import { WatchGpuError } from '../../../contract/error';
import { QUANTITY, readNumber, UNKNOWN } from '../cells';
import type { Stamp } from '../clock';
import { layoutOf, stampIn, type Layout } from './layout';
import { LONGEST_NAME, type Meaning, type Measure, type Row, type Vocabulary } from './record';

const MOST_READINGS = 1_000_000;
const MOST_NAMES = 1000;
/** Its mark may be a decimal one, or may group thousands. */
const DOUBTFUL = /^[1-9]\d{0,2}[.,]\d{3}$/;
const UNIT = /^(?:|%|[kmg](?:i?b)?|b|bytes)$/i;

interface Figure {
  value: number;
  digits: string;
  unit: string;
}

/** What the readings of one row share. */
export interface Moment {
  stamp: Stamp | null;
  step: number | null;
  epoch: number | null;
  /** The cell of a column that may be the GPU's index. */
  maybeIndex: number | null;
}

/** Of one GPU at one moment. Figures are as they were written, with a doubtful mark read as a decimal one. */
export interface Reading extends Partial<Record<Measure, number>> {
  moment: Moment;
  host: string | null;
  index: number | null;
  /** Of `memory`: the unit in its cell, and the cell if it is doubtful. */
  unit?: string | undefined;
  doubtful?: string | undefined;
}

export class Readings {
  readonly all: Reading[] = [];
  /** The columns and metrics that have held a figure. */
  readonly names = new Set<string>();
  /** The metrics whose figures were taken for memory, where their column was named and not they. */
  readonly metricsInColumn = new Set<string>();
  /** The marks that some size shows to be decimal ones. */
  readonly decimalMarks = new Set<string>();
  /** The runs in the order of their columns. */
  readonly hosts = new Set<string>();
  memoryName: string | null = null;
  timeName: string | null = null;
  hasDecimalPoint = true;
  /** The file is in order of metric or run, if of anything. */
  isInBlocks = false;
  /** Some row has had a name that holds readings, if only with an empty cell. */
  hasWantedName = false;
  unreadable = 0;
  readonly #vocabulary: Vocabulary;
  readonly #timeColumn: string | undefined;
  /** Where each metric has a row to itself, a later row adds to an earlier one's reading. */
  readonly #byPlace = new Map<string, Reading>();
  #shape: { names: readonly string[]; layout: Layout; meanings: (Meaning | null)[] } | null = null;

  constructor(vocabulary: Vocabulary, timeColumn: string | undefined) {
    this.#vocabulary = vocabulary;
    this.#timeColumn = timeColumn;
  }

  isWanted(names: readonly string[]): boolean {
    return this.hasMeaning(names) || layoutOf(names, undefined).key >= 0;
  }

  hasMeaning(names: readonly string[]): boolean {
    return names.some((name) => this.#meaningOf(name));
  }

  /** True if the row has a name that holds readings. */
  add({ names, cells, hasDecimalPoint }: Row): boolean {
    const { layout, meanings } = this.#shapeOf(names);
    const metric = cells[layout.key];
    const ofMetric = metric === undefined ? null : this.#meaningOf(metric);
    let readingOf: ((meaning: Meaning) => Reading) | undefined;
    let isWanted = false;
    for (const [place, cell] of cells.entries()) {
      const isOfMetric = place === layout.value && metric !== undefined;
      const [name, meaning] = isOfMetric ? [metric, ofMetric ?? meanings[place]] : [names[place]!, meanings[place]];
      if (this.names.size < MOST_NAMES && name.length <= LONGEST_NAME && QUANTITY.test(cell)) this.names.add(name);
      if (!meaning) continue;
      this.hasWantedName = isWanted = true;
      const figure = this.#figureIn(cell);
      if (figure === null) continue;
      if (isOfMetric && !ofMetric && this.metricsInColumn.size < MOST_NAMES) this.metricsInColumn.add(name);
      readingOf ??= this.#readingsOfRow(names, cells, layout);
      this.#keep(readingOf(meaning), meaning.measure, name, figure);
      this.hasDecimalPoint = hasDecimalPoint;
    }
    return isWanted;
  }

  #figureIn(cell: string): Figure | null {
    if (UNKNOWN.test(cell)) return null;
    const [, digits = 'none', unit = ''] = QUANTITY.exec(cell) ?? [];
    const value = readNumber(digits, null);
    if (value >= 0 && Number.isFinite(value) && UNIT.test(unit)) return { value, digits: digits.trim(), unit };
    this.unreadable++;
    return null;
  }

  /** Finds or begins the reading that a figure of this row belongs to. */
  #readingsOfRow(names: readonly string[], cells: readonly string[], layout: Layout): (meaning: Meaning) => Reading {
    const moment = this.#momentOf(names, cells, layout);
    const [run, gpu] = [cells[layout.run]?.slice(0, LONGEST_NAME) || null, indexIn(cells[layout.gpu])];
    const isShared = layout.key >= 0 && (layout.time >= 0 || layout.step >= 0);
    const readings = isShared ? this.#byPlace : new Map<string, Reading>();
    const when = isShared ? [layout.date, layout.time, layout.step, layout.maybeGpu].map((i) => cells[i]).join() : '';
    this.isInBlocks ||= layout.key >= 0 || layout.run >= 0 || layout.gpu >= 0;
    return (meaning) => {
      const [host, index] = [meaning.host ?? run, meaning.index ?? gpu];
      const place = `${index} ${when} ${host}`;
      if (!readings.has(place)) readings.set(place, this.#begin({ moment, host, index }));
      return readings.get(place)!;
    };
  }

  /** Of several figures for one thing, as a mean and its highest, the higher counts. */
  #keep(reading: Reading, measure: Measure, name: string, { value, digits, unit }: Figure): void {
    if (value <= (reading[measure] ?? -1)) return;
    reading[measure] = value;
    if (measure !== 'memory') return;
    this.memoryName ??= name;
    reading.unit = unit || undefined;
    reading.doubtful = DOUBTFUL.test(digits) ? digits : undefined;
    const mark = /^\d+([.,])\d+$/.exec(digits)?.[1];
    if (mark && !reading.doubtful) this.decimalMarks.add(mark);
  }

  #begin(reading: Reading): Reading {
    if (this.all.push(reading) <= MOST_READINGS) return reading;
    const message = `The table has over ${MOST_READINGS} readings. Export fewer runs, GPUs or rows.`;
    throw new WatchGpuError('bad-recording', message);
  }

  #momentOf(names: readonly string[], cells: readonly string[], layout: Layout): Moment {
    const timeName = names[layout.time];
    this.timeName ??= timeName ?? null;
    return {
      // Times from two columns do not make one clock.
      stamp: timeName === this.timeName ? stampIn(cells[layout.time]!, cells[layout.date], timeName) : null,
      step: countIn(cells[layout.step], DOUBTFUL),
      epoch: countIn(cells[layout.epoch], null),
      maybeIndex: indexIn(cells[layout.maybeGpu]),
    };
  }

  #shapeOf(names: readonly string[]): { layout: Layout; meanings: (Meaning | null)[] } {
    const known = this.#shape?.names;
    const isKnown = known === names || (known?.length === names.length && known.every((name, i) => name === names[i]));
    if (!isKnown) {
      const meanings = names.map((name) => this.#meaningOf(name));
      const layout = layoutOf(names, this.#timeColumn);
      // Beside a column of readings, `name` and `value` are columns like any other.
      if (meanings.some((meaning, place) => meaning && place !== layout.value)) layout.key = -1;
      for (const meaning of meanings) if (meaning?.host && this.hosts.size < MOST_NAMES) this.hosts.add(meaning.host);
      this.#shape = { names, layout, meanings };
    }
    return this.#shape!;
  }

  #meaningOf(name: string): Meaning | null {
    return name.length > LONGEST_NAME ? null : this.#vocabulary.meaningOf(name);
  }
}

function indexIn(cell: string | undefined): number | null {
  const digits = /^(?:cuda:|gpu ?)?(\d{1,4})(?:[.,]0+)?$/i.exec(cell ?? '')?.[1];
  return digits === undefined ? null : Number(digits);
}

function countIn(cell: string | undefined, grouping: RegExp | null): number | null {
  const digits = QUANTITY.exec(cell ?? '')?.[1];
  const value = digits === undefined ? NaN : readNumber(digits, grouping);
  return value >= 0 && value <= Number.MAX_SAFE_INTEGER ? value : null;
}
