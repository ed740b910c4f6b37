// The rows in one JSON value. Nested keys are joined with dots, as in `gpus.0.used`.
import { isRecord, parseJson } from '../../../contract/schemas';
import { LONGEST_NAME, type Row } from './record';

const DEEPEST = 8;
/** TensorBoard's JSON has the columns of its CSV, and no names. */
const TENSORBOARD = ['Wall time', 'Step', 'Value'];
/** Python writes these, and JSON has none. */
const NOT_A_NUMBER = /(?<=[:,[] ?)(?:NaN|-?Infinity)\b/g;

/** Null if the text is no JSON. */
export function jsonRows(text: string): Iterable<Row> | null {
  const isClosed = text.endsWith('}') || text.endsWith(']');
  const value = isClosed ? parseJson(text.replace(NOT_A_NUMBER, 'null')) : null;
  return value === null ? null : rowsIn(value);
}

function* rowsIn(value: unknown): Iterable<Row> {
  if (Array.isArray(value) && value.length === TENSORBOARD.length) {
    yield rowOf(Object.fromEntries(TENSORBOARD.map((name, i) => [name, value[i]])));
  }
  if (!isRecord(value)) return;
  for (const record of wrapped(value) ?? transposed(value) ?? [value]) yield rowOf(record);
}

/** As MLflow's API has its `metrics`, and trainer_state.json its `log_history`. A list of GPUs is one moment's. */
function wrapped(value: Record<string, unknown>): unknown[] | null {
  const lists = Object.entries(value).flatMap(([key, list]) =>
    Array.isArray(list) &&
    isRecord(list[0]) &&
    /metrics|history|system|events|records|rows|samples|data|log/i.test(key) &&
    !/^gpu/i.test(key)
      ? [list as unknown[]]
      : [],
  );
  return lists.length === 0 ? null : lists.flat();
}

/** As pandas writes a table by default: under each name, the cells by their row's number. */
function transposed(value: Record<string, unknown>): unknown[] | null {
  const columns = Object.entries(value);
  const isColumn = (cells: unknown): boolean => typeof cells === 'object' && cells !== null && '0' in cells;
  if (columns.length < 2 || !columns.every(([, cells]) => isColumn(cells))) return null;
  const lists = columns.map(([, cells]) => Object.values(cells as object) as unknown[]);
  if (lists.some((list) => list.length !== lists[0]!.length)) return null;
  return lists[0]!.map((_cell, row) => Object.fromEntries(columns.map(([name], i) => [name, lists[i]![row]])));
}

function rowOf(record: unknown): Row {
  const [names, cells]: [string[], string[]] = [[], []];
  const visit = (value: unknown, name: string, depth: number): void => {
    if (name.length > LONGEST_NAME || value === null) return;
    if (typeof value === 'string' || typeof value === 'number') {
      names.push(name);
      cells.push(`${value}`.trim());
    } else if (typeof value === 'object' && depth < DEEPEST) {
      for (const [key, inner] of Object.entries(value)) visit(inner, depth === 0 ? key : `${name}.${key}`, depth + 1);
    }
  };
  visit(record, '', 0);
  return { names, cells, hasDecimalPoint: true };
}
