import { checkOneOf, checkOptionalNumber, outOfRange, wrongType } from '../contract/misuse';
import { EXPORTERS, type ExporterName } from './prometheus/exporters';
import { isLabelName, type LabelFilter } from './prometheus/promql';
import { endpointAt, type Endpoint } from './prometheus/endpoint';
import type { Scope } from './prometheus/roster';

export interface PrometheusOptions {
  /** What comes before `/api/v1`. A user and password in it become basic authorisation. */
  url: string | URL;
  /** Sent with every request, such as `{ authorization: 'Bearer …' }`. */
  headers?: Readonly<Record<string, string>> | undefined;
  /** Only series with these labels: for each, one value or a list. They are text, not patterns. */
  labels?: LabelFilter | undefined;
  /** Default: both, and watchgpu's figures for a GPU that both export. */
  exporter?: ExporterName | undefined;
  /** How far back the forecast looks. Default: a day. */
  historySeconds?: number | undefined;
  /** The time between two points. Default: 300. It is widened where the history would have over 11,000. */
  stepSeconds?: number | undefined;
  /** For each request. Default: 30,000. */
  timeoutMs?: number | undefined;
}

export interface FleetSettings extends Scope {
  endpoint: Endpoint;
  historySeconds: number;
  stepSeconds: number;
  timeoutMs: number;
}

export const PROMETHEUS_OPTIONS = [
  'url',
  'headers',
  'labels',
  'exporter',
  'historySeconds',
  'stepSeconds',
  'timeoutMs',
];
export const LONGEST_HISTORY_SECONDS = 366 * 86_400;
export const LONGEST_STEP_SECONDS = 86_400;
export const LONGEST_TIMEOUT_MS = 3_600_000;

/** Prometheus refuses a query for more. */
const MOST_POINTS = 11_000;

export function settingsOf(options: PrometheusOptions): FleetSettings {
  const { url, headers, labels = {}, exporter } = options;
  const { historySeconds = 86_400, stepSeconds = 300, timeoutMs = 30_000 } = options;
  const endpoint = endpointAt(url, headers);
  checkLabels(labels);
  const exporterNames = EXPORTERS.map(({ name }) => name);
  if (exporter !== undefined) checkOneOf('exporter', exporter, exporterNames);
  checkOptionalNumber('stepSeconds', stepSeconds, { min: 1, max: LONGEST_STEP_SECONDS, integer: true });
  checkOptionalNumber('historySeconds', historySeconds, { min: stepSeconds, max: LONGEST_HISTORY_SECONDS });
  checkOptionalNumber('timeoutMs', timeoutMs, { min: 1, max: LONGEST_TIMEOUT_MS, integer: true });
  return {
    endpoint,
    labels: structuredClone(labels),
    exporters: EXPORTERS.filter(({ name }) => name === (exporter ?? name)),
    historySeconds,
    stepSeconds: Math.max(stepSeconds, Math.ceil(historySeconds / MOST_POINTS)),
    timeoutMs,
  };
}

function checkLabels(labels: unknown): void {
  if (Object.prototype.toString.call(labels) !== '[object Object]') {
    throw wrongType('labels', "an object such as { cluster: 'a' }", labels);
  }
  for (const [name, value] of Object.entries(labels as Record<string, unknown>)) {
    if (!isLabelName(name)) throw outOfRange("A label's name", 'letters, digits and underscores', name);
    const values: unknown[] = Array.isArray(value) ? value : [value];
    if (values.length > 0 && values.every((one) => typeof one === 'string')) continue;
    throw wrongType(`labels.${name}`, 'a string or an array of one or more strings', value);
  }
}
