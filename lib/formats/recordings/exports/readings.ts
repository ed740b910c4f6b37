// Gathers the readings in a table's rows. They are held until its end, since trackers write metric after metric and
// run after run, not moment after moment.
import { WatchGpuError } from '../../../contract/error';
import { QUANTITY, readNumber, UNKNOWN } from '../cells';
import type { Stamp } from '../clock';
import { layoutOf, stampIn, type Layout } from './layout';
import { LONGEST_NAME, type Meaning, type Measure, type Row, type Vocabulary } from './record';

export const MOST_READINGS = 1_000_000;
const MOST_NAMES = 1000;
/** Its mark may be a decimal one, or may group thousands. */
const DOUBTFUL = /^[1-9]\d{0,2}([.,])\d{3}$/;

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
    return names.some((name) => this.#meaningOf(name)) || layoutOf(names, undefined).key >= 0;
  }

  /** True if the row has a name that holds readings. */
  add({ names, cells, hasDecimalPoint }: Row): boolean {
    const { layout, meanings } = this.#shapeOf(names);
    const metric = cells[layout.key];
    const ofMetric = metric === undefined ? null : this.#meaningOf(metric);
    const readings = metric === undefined ? new Map<string, Reading>() : this.#byPlace;
    const where =
      metric === undefined ? '' : [layout.date, layout.time, layout.step, layout.maybeGpu].map((i) => cells[i]).join();
    let [moment, isWanted] = [null as Moment | null, false];

    cells.forEach((cell, place) => {
      const isOfMetric = place === layout.value && metric !== undefined;
      const [name, meaning] = isOfMetric ? [metric, ofMetric ?? meanings[place]] : [names[place]!, meanings[place]];
      if (this.names.size < MOST_NAMES && name.length <= LONGEST_NAME && QUANTITY.test(cell)) this.names.add(name);
      if (!meaning) return;
      this.hasWantedName = isWanted = true;
      if (UNKNOWN.test(cell)) return;
      const [, digits = 'none', unit = ''] = QUANTITY.exec(cell) ?? [];
      const value = readNumber(digits, null);
      if (!(value >= 0 && Number.isFinite(value))) return void this.unreadable++;

      if (isOfMetric && !ofMetric && this.metricsInColumn.size < MOST_NAMES) this.metricsInColumn.add(name);
      moment ??= this.#momentOf(names, cells, layout);
      const host = meaning.host ?? (cells[layout.run]?.slice(0, LONGEST_NAME) || null);
      const index = meaning.index ?? indexIn(cells[layout.gpu]);
      const key = `${index} ${where} ${host}`;
      // The same metric again is a later reading, where nothing else tells them apart.
      const earlier = isOfMetric && layout.time < 0 && layout.step < 0 ? undefined : readings.get(key);
      const reading = earlier ?? this.#begin({ moment, host, index });
      readings.set(key, reading);
      this.hasDecimalPoint = hasDecimalPoint;
      this.isInBlocks ||= isOfMetric || layout.run >= 0 || layout.gpu >= 0;
      if (meaning.measure === 'memory') this.#seeSize(name, digits.trim());
      if (value <= (reading[meaning.measure] ?? -1)) return;
      reading[meaning.measure] = value;
      if (meaning.measure !== 'memory') return;
      reading.unit = unit || undefined;
      reading.doubtful = DOUBTFUL.test(digits.trim()) ? digits.trim() : undefined;
    });
    return isWanted;
  }

  #seeSize(name: string, digits: string): void {
    this.memoryName ??= name;
    const mark = /^\d+([.,])\d+$/.exec(digits)?.[1];
    if (mark && !DOUBTFUL.test(digits)) this.decimalMarks.add(mark);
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
      step: countIn(cells[layout.step]),
      epoch: countIn(cells[layout.epoch]),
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

function countIn(cell: string | undefined): number | null {
  const digits = QUANTITY.exec(cell ?? '')?.[1];
  const value = digits === undefined ? NaN : readNumber(digits, null);
  return value >= 0 && value <= Number.MAX_SAFE_INTEGER ? value : null;
}
