// The rows of any CSV, under the names of its header.
import { NO_READING, QUANTITY, split, widestSplit } from '../cells';
import type { Row } from './record';

/** Lightning's DeviceStatsMonitor writes a header of tens of thousands of characters. */
const LONGEST_ROW = 2 ** 20;

export class CsvRows {
  /** Lines under a wanted header that do not fit it. */
  skipped = 0;
  readonly #isWanted: (names: readonly string[]) => boolean;
  readonly #given: readonly string[] | undefined;
  #header: { names: readonly string[]; separator: string; isWanted: boolean } | null = null;

  /** A header that `isWanted` gives way only to another such. `given` stands in for the file's. */
  constructor(isWanted: (names: readonly string[]) => boolean, given: readonly string[] | undefined) {
    this.#isWanted = isWanted;
    this.#given = given;
  }

  get header(): readonly string[] {
    return this.#header?.names ?? [];
  }

  read(line: string): Row | null {
    if (NO_READING.test(line)) return null;
    const row = line.length > LONGEST_ROW ? null : (this.#rowIn(line) ?? this.#adopt(line));
    if (row === null && this.#header?.isWanted) this.skipped++;
    return row === 'header' ? null : row;
  }

  #rowIn(line: string): Row | null {
    if (this.#header === null) return null;
    const { names, separator } = this.#header;
    const cells = split(line, separator);
    while (cells.length > names.length && cells.at(-1) === '') cells.pop();
    const fits = cells.length === names.length && cells.some(isFigure);
    return fits ? { names, cells, hasDecimalPoint: separator === ',' || separator === ' ' } : null;
  }

  #adopt(line: string): Row | 'header' | null {
    const { separator, cells } = widestSplit(line.replace(/^#/, ''));
    if (this.#given) {
      if (this.#header) return null;
      // MLflow's own files have spaces between their figures.
      this.#header = { names: this.#given, separator: cells.length > 1 ? separator : ' ', isWanted: true };
      const row = this.#rowIn(line);
      if (row === null) this.#header = null;
      return row;
    }
    if (cells.some(isFigure)) return null;
    const isWanted = this.#isWanted(cells);
    if (!isWanted && (this.#header?.isWanted || cells.length < 2)) return null;
    // A lone column has no separator, and its commas are within numbers.
    this.#header = {
      names: cells,
      separator: cells.length > 1 || line.includes(separator) ? separator : ';',
      isWanted,
    };
    return 'header';
  }
}

function isFigure(cell: string): boolean {
  return QUANTITY.test(cell);
}
