// Rows of delimited text, and the numbers in their cells as programs and spreadsheets spell them.
import Papa from 'papaparse';

/** An empty row, or one in which a spreadsheet sums up those above. */
export const NO_READING = /^[\s,;"]*(?:$|(?:totals?|sum|average|mean):?"?[,;\t][\s,;"]*\d)/i;
export const UNKNOWN = /^(?:|-{1,3}|\[.*\]|#?n\/?a|nan|none|null|undefined|err!|not supported|unknown error)$/i;
/** The groups are the number and its unit. */
export const QUANTITY = /^([-+]?\d[\d.,'’\s]{0,30}(?:e[-+]?\d\d?)?)\s?([a-z%°]{0,5})$/i;

/** A space stands for any run of them. */
export function split(line: string, separator: string): string[] {
  if (separator === ' ') return line.trim().split(/\s+/);
  if (!line.includes('"')) return line.split(separator).map((cell) => cell.trim());
  const cells = Papa.parse<string[]>(line.replace(/([,;]) +"/g, '$1"'), { delimiter: separator }).data[0] ?? [];
  // A spreadsheet that expected another separator keeps the whole row in one cell.
  const isWrapped = cells.length === 1 && cells[0]!.includes(', ') && separator.startsWith(',');
  return (isWrapped ? cells[0]!.split(separator) : cells).map((cell) => cell.trim());
}

/** By the separator that gives most cells, less the empty ones at the end. */
export function widestSplit(line: string): { separator: string; cells: string[] } {
  const widest = [',', ';', '\t', '|']
    .map((separator) => ({ separator, cells: split(line, separator) }))
    .reduce((most, other) => (other.cells.length > most.cells.length ? other : most));
  while (widest.cells.at(-1) === '') widest.cells.pop();
  return widest;
}

/** The last mark is the decimal one, unless it repeats or the number matches `grouping`. */
export function readNumber(text: string, grouping: RegExp | null): number {
  const digits = text.replace(/['’\s]/g, '');
  const marks = digits.match(/[.,]/g);
  if (marks === null) return Number(digits);
  if (grouping?.test(digits) || (marks.length > 1 && marks[0] === marks.at(-1))) {
    return /^\d{1,3}(?:[.,]\d{3})+$/.test(digits) ? Number(digits.replace(/[.,]/g, '')) : NaN;
  }
  return Number(digits.replace(/[.,](?=.*[.,])/g, '').replace(',', '.'));
}
