// The replies of Prometheus's query API.
import { parseJson } from '../../contract/schemas';
import { extractPointLists, type PointList } from './point-lists';

export type Labels = Readonly<Record<string, string | undefined>>;

export interface ReplySeries {
  labels: Labels;
  /** Not empty; an instant query has one. A value that is no finite number is `NaN`. */
  points: PointList;
}

export type Reply =
  | { status: 'success'; series: ReplySeries[]; warnings: string[] }
  | { status: 'error'; errorType: string; error: string };

const isText = (x: unknown): x is string => typeof x === 'string';
type Fields = Record<string, unknown>;

const fieldsOf = (value: unknown): Fields => (typeof value === 'object' && value !== null ? (value as Fields) : {});

/** Null when the text is not such a reply. */
export function parseReply(text: string): Reply | null {
  const { rest, lists } = extractPointLists(text);
  const { status, data, errorType, error, warnings, isPartial } = fieldsOf(parseJson(rest));
  if (status === 'error' && isText(error)) return { status, errorType: isText(errorType) ? errorType : '', error };

  const { result } = fieldsOf(data);
  if (status !== 'success' || !Array.isArray(result)) return null;
  const series = result.map((entry) => toSeries(entry, lists));
  if (!series.every((one) => one !== null)) return null;
  // Thanos tells of a store that did not answer in `warnings`, and VictoriaMetrics in `isPartial`.
  const partial = isPartial === true ? ['partial response'] : [];
  return { status, series, warnings: [...(Array.isArray(warnings) ? warnings.filter(isText) : []), ...partial] };
}

function toSeries(entry: unknown, lists: readonly PointList[]): ReplySeries | null {
  const { metric, listAt, value, values = [value] } = fieldsOf(entry);
  const labels = fieldsOf(metric);
  const points = typeof listAt === 'number' ? lists[listAt] : toPoints(values);
  return points && Object.values(labels).every(isText) ? { labels: labels as Labels, points } : null;
}

function toPoints(values: unknown): PointList | null {
  if (!Array.isArray(values) || values.length === 0 || !values.every(isValue)) return null;
  const points: number[] = [];
  for (const [seconds, text] of values) points.push(seconds, text === '' ? NaN : Number(text));
  return points;
}

function isValue(value: unknown): value is [number, string] {
  return Array.isArray(value) && Number.isFinite(value[0]) && isText(value[1]);
}
