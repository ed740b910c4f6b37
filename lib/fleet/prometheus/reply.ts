// The replies of Prometheus's query API.
import * as v from 'valibot';
import { parseJson, TEXT } from '../../contract/schemas';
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

const POINT = v.tuple([v.pipe(v.number(), v.finite()), TEXT]);
const SERIES = v.object({
  metric: v.nullish(v.record(TEXT, TEXT), {}),
  listAt: v.optional(v.number()),
  values: v.optional(v.array(POINT)),
  value: v.optional(POINT),
});
const REPLY = v.variant('status', [
  v.object({ status: v.literal('error'), errorType: v.fallback(TEXT, ''), error: TEXT }),
  v.object({
    status: v.literal('success'),
    data: v.object({ result: v.array(SERIES) }),
    // Thanos tells of a store that did not answer in `warnings`, and VictoriaMetrics in `isPartial`.
    warnings: v.fallback(v.array(v.unknown()), []),
    isPartial: v.fallback(v.boolean(), false),
  }),
]);

/** Null when the text is not such a reply. */
export function parseReply(text: string): Reply | null {
  const { rest, lists } = extractPointLists(text);
  const { success, output: reply } = v.safeParse(REPLY, parseJson(rest), { abortEarly: true });
  if (!success) return null;
  if (reply.status === 'error') return reply;
  const series = reply.data.result.map((entry) => ({ labels: entry.metric, points: pointsOf(entry, lists) }));
  if (series.some(({ points }) => points.length === 0)) return null;
  const warnings = reply.warnings.filter((warning) => typeof warning === 'string');
  return { status: 'success', series, warnings: reply.isPartial ? [...warnings, 'partial response'] : warnings };
}

function pointsOf({ listAt, values, value }: v.InferOutput<typeof SERIES>, lists: readonly PointList[]): PointList {
  if (listAt !== undefined) return lists[listAt] ?? [];
  const points: number[] = [];
  for (const [seconds, text] of values ?? (value ? [value] : []))
    points.push(seconds, text === '' ? NaN : Number(text));
  return points;
}
