// `nvidia-smi --query-gpu --format=csv` and `nvidia-smi dmon`: a line for each GPU, under a header if there is one.
import { NO_READING, split, widestSplit } from './cells';
import { findStamp } from './clock';
import { Columns } from './columns';
import { count, quote, type Given, type LineReader, type Sink } from './reader';
import { Rounds } from './rounds';
import type { SizeUnit } from './sizes';

/** nvidia-smi's own comes first, so that a decimal comma splits nothing. A space stands for any run of them. */
const SEPARATORS = [', ', ',', ';', '\t', '|', ' '];
const DMON_HEADER = /(?:#|^)\s*((?:date\s+)?(?:time\s+)?gpu\s+(?:pwr|sm|fb|mclk|pviol|rxpci|sbecc)\b.*)/i;
const QUERY = /--query-gpu[= ]['"]?([\w.,]+)/;
const MAY_BE_HEADER = /mem|util|temp|pw|pow|vram|used|free|clock|gpu|pid/i;
const HAS_FIGURE = /(?<![\w.])\d/;
const FIGURE = /^(?:-?[\d.]+ ?(?:[MG]i?B|%|W|MHz)?|\[.*\]|-|\d[\d/:. -]+)$/;

/** From a list as `--query-gpu` takes it, or a header as it is printed. */
export function columnsNamed(list: string, unit?: SizeUnit): Columns {
  const names = QUERY.exec(list)?.[1] ?? list.replace(/^\s*#/, '').trim();
  return new Columns(split(names, /[,;\t]/.exec(names)?.[0] ?? ' '), unit);
}

export class ColumnReader implements LineReader {
  readonly #sink: Sink;
  readonly #given: Columns | null;
  readonly #unit: SizeUnit | undefined;
  readonly #rounds: Rounds;
  readonly #headers = new Map<string, Columns>();
  #columns: Columns | null;
  #separator = SEPARATORS[0]!;
  #rows = 0;
  #beginsBlock = true;
  #sawProcesses = false;
  #previousLine = '';
  /** Lines that look like rows and are not read. */
  readonly #strays = { count: 0, first: '', above: '', hadColumns: false };

  constructor(sink: Sink, given: Given) {
    this.#sink = sink;
    this.#unit = given.memoryUnit === 'percent' ? undefined : given.memoryUnit;
    this.#columns = this.#given = given.columns === undefined ? null : columnsNamed(given.columns, this.#unit);
    this.#rounds = new Rounds(sink, given);
  }

  read(text: string): boolean {
    const line = text.trim();
    if (NO_READING.test(line)) return true;
    if (this.#readRow(text)) return true;
    this.#beginsBlock = true;
    const isHeader = this.#readHeader(text);
    if (!isHeader && !this.#columns?.has('pid') && looksLikeRow(line)) this.#noteStray(line);
    else if (!isHeader) this.#rounds.seeText(line);
    this.#previousLine = line;
    return isHeader;
  }

  end(): string | null {
    const { count: strays, first, above, hadColumns } = this.#strays;
    if (this.#rows > 0) {
      if (strays > 0) this.#sink.note(`Skipped ${count(strays, 'row')} not fitting the columns, from ${quote(first)}.`);
      return this.#rounds.end(this.#columns!.unitOf('used'));
    }
    if (this.#sawProcesses) return 'lists processes, not GPUs. Record with nvidia-smi --query-gpu.';
    if (strays === 0) return this.#headers.size > 0 ? 'has a header and no readings.' : null;
    if (hadColumns) {
      const { names } = this.#columns!;
      return `has no row that fits the ${count(names.length, 'column')} ${quote(names.join(','))}; the first is ${quote(first)}. Name each cell, in order, with --columns.`;
    }
    const advice = 'with --columns (the option `columns`): for example timestamp,index,memory.used,memory.total.';
    const width = widestSplit(first).cells.length;
    const isUnderHeader =
      /^[^\d]+[,;\t]/.test(above) ||
      (width > 1 && !HAS_FIGURE.test(above) && widestSplit(above).cells.length === width);
    return isUnderHeader
      ? `has a header that names no GPU memory or utilization: ${quote(above)}. Name the column of memory with --memory-column. If the rows are nvidia-smi's, name all columns as it does, ${advice}`
      : `has no header, so its columns are not known; the first row is ${quote(first)}. Name them as nvidia-smi does, ${advice}`;
  }

  #readRow(line: string): boolean {
    const columns = this.#columns;
    if (columns === null || columns.has('pid') || line.startsWith('#')) return false;
    if (this.#readCells(columns, line, this.#separator)) return true;
    const separator = SEPARATORS.find(
      (other) => other !== this.#separator && line.includes(other) && this.#readCells(columns, line, other),
    );
    this.#separator = separator ?? this.#separator;
    return separator !== undefined;
  }

  #readCells(columns: Columns, line: string, separator: string): boolean {
    if (separator === ' ' && !columns.isDmon) return false;
    const cells = split(line, separator);
    const width = columns.names.length;
    while (cells.length > width && cells.at(-1) === '') cells.pop();
    // A script may put the time before each row, or before the first GPU's alone.
    const prefix = cells.length > width ? cells.slice(0, -width).join(' ') : '';
    const prefixStamp = prefix === '' || columns.beginWithTime ? null : findStamp(prefix);
    if (prefixStamp) cells.splice(0, cells.length - width);
    const lacksTime = cells.length === width - 1 && columns.beginWithTime && !this.#beginsBlock;
    if (lacksTime && width > 2 && !findStamp(cells[0]!)) cells.unshift('');
    const sample = cells.length === width ? columns.read(cells, separator === ';') : null;
    if (sample === null) return false;

    const label = columns.text(cells, 'index');
    const index = label !== null && /^\d{1,4}(?:[.,]0+)?$/.test(label) ? parseInt(label) : null;
    const uuid = columns.text(cells, 'uuid');
    if (columns.text(cells, 'driverModel') === 'WDDM') this.#rounds.platform = 'windows';
    this.#rounds.add(columns.isDmon ? 'nvidia-smi-dmon' : 'nvidia-smi-query', {
      sample,
      index,
      id: uuid,
      key: uuid ?? (index === null ? columns.text(cells, 'place') : String(index)),
      stamp: prefixStamp ?? columns.stamp(cells),
      beginsBlock: this.#beginsBlock,
    });
    const unitless = this.#rows++ === 0 ? columns.withoutUnit(cells) : null;
    if (unitless) this.#sink.note(`${quote(unitless)} has no unit, and was read as MiB; --memory-unit corrects that.`);
    this.#beginsBlock = false;
    return true;
  }

  #readHeader(line: string): boolean {
    const columns = this.#headers.get(line) ?? headerIn(line, this.#unit);
    if (columns === null) return false;
    // A loop prints the same one or two headers again and again.
    if (this.#headers.size > 8) this.#headers.clear();
    this.#headers.set(line, columns);
    this.#sawProcesses ||= columns.has('pid');
    this.#columns = this.#given ?? columns;
    return true;
  }

  #noteStray(line: string): void {
    if (this.#strays.count++ > 0) return;
    Object.assign(this.#strays, { first: line, above: this.#previousLine, hadColumns: this.#columns !== null });
  }
}

function headerIn(line: string, unit: SizeUnit | undefined): Columns | null {
  if (!MAY_BE_HEADER.test(line)) return null;
  const listed = QUERY.exec(line)?.[1] ?? DMON_HEADER.exec(line.trim())?.[1]!.replace(/\s+/g, ',');
  if (listed === undefined && HAS_FIGURE.test(line)) return null;
  const text = listed ?? line.replace(/^\s*#/, '');
  const names = widestSplit(text).cells;
  const columns = new Columns(names, unit);
  return columns.areOfGpus || (columns.has('pid') && names.length > 1) ? columns : null;
}

function looksLikeRow(line: string): boolean {
  if (!/^["\d[]|^GPU-|^NVIDIA|^Tesla/.test(line)) return false;
  const cells = split(line, /[;\t]/.exec(line)?.[0] ?? (line.includes(',') ? ',' : '  ')).filter(Boolean);
  const figures = cells.filter((cell) => FIGURE.test(cell)).length;
  return cells.length === 1 ? /^\d{1,6}(?: MiB| %)?$/.test(line) : 2 * figures > cells.length;
}
