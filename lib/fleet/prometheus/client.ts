import { abortedError } from '../../contract/driver-errors';
import { messageOf, WatchGpuError, type ErrorCode } from '../../contract/error';
import { printable } from '../../contract/printable';
import { formatBytes, MiB } from '../../contract/units';
import { parseReply, type ReplySeries } from './reply';
import type { Endpoint } from './endpoint';

export interface TimeRange {
  /** Seconds since the epoch. */
  start: number;
  end: number;
  step: number;
}

const LARGEST_REPLY_BYTES = 64 * MiB;
const LONGEST_QUOTE = 300;
const MOST_WARNINGS = 20;
/** Too large a request, too many samples or series, and a query that timed out in Prometheus or behind a proxy. */
const HEAVY_STATUSES = [413, 422, 503, 504];
const ASK_FOR_LESS = 'Narrow the fleet with labels, shorten the history, or raise the limit.';

const heavy = new WeakSet<object>();

/** The query failed in a way that a smaller one might not. */
export const isTooHeavy = (error: unknown): boolean => heavy.has(Object(error) as object);

/** The queries of one look at the fleet. */
export class Client {
  /** What Prometheus said beside its answers, such as that a part of them is missing. */
  readonly warnings = new Set<string>();
  readonly #endpoint: Endpoint;
  readonly #timeoutMs: number;
  readonly #signal: AbortSignal | undefined;

  constructor(endpoint: Endpoint, timeoutMs: number, signal: AbortSignal | undefined) {
    this.#endpoint = endpoint;
    this.#timeoutMs = timeoutMs;
    this.#signal = signal;
  }

  /** Without a `time`, at the present of Prometheus's own clock. */
  instant(query: string, time: number | undefined): Promise<ReplySeries[]> {
    return this.#ask('query', time === undefined ? { query } : { query, time: String(time) });
  }

  range(query: string, { start, end, step }: TimeRange): Promise<ReplySeries[]> {
    return this.#ask('query_range', { query, start: start.toFixed(3), end: end.toFixed(3), step: String(step) });
  }

  async #ask(path: string, parameters: Record<string, string>): Promise<ReplySeries[]> {
    const { status, text } = await this.#post(path, { ...parameters, timeout: String(this.#timeoutMs / 1000) });
    const reply = parseReply(text);
    if (status === 401 || status === 403) {
      throw this.#error('prometheus-refused', `refused the request (HTTP ${status}). Check the credentials.`);
    }
    const isHeavy = HEAVY_STATUSES.includes(status) || (reply?.status === 'error' && reply.errorType === 'timeout');
    if (reply?.status === 'error') {
      const advice = isHeavy ? ASK_FOR_LESS : 'Its log may say more.';
      throw this.#error('prometheus-failed', `failed a query: ${this.#quote(reply.error)}. ${advice}`, isHeavy);
    }
    if (reply === null || status >= 300) throw this.#error('prometheus-failed', describeStranger(status), isHeavy);
    for (const warning of reply.warnings) {
      if (this.warnings.size < MOST_WARNINGS) this.warnings.add(this.#quote(warning));
    }
    return reply.series;
  }

  async #post(path: string, parameters: Record<string, string>): Promise<{ status: number; text: string }> {
    const request = new AbortController();
    const abort = (): void => request.abort();
    const timer = setTimeout(abort, this.#timeoutMs);
    this.#signal?.addEventListener('abort', abort);
    if (this.#signal?.aborted) abort();
    try {
      const response = await fetch(this.#endpoint.urlOf(path), {
        method: 'POST',
        headers: this.#endpoint.headers,
        body: new URLSearchParams(parameters),
        // A redirect would carry the headers to an address that the caller never named.
        redirect: 'manual',
        signal: request.signal,
      });
      return { status: response.status, text: await this.#read(response) };
    } catch (error) {
      throw this.#explain(error, request.signal.aborted);
    } finally {
      clearTimeout(timer);
      this.#signal?.removeEventListener('abort', abort);
    }
  }

  async #read({ body }: Response): Promise<string> {
    const chunks: Uint8Array[] = [];
    let bytes = 0;
    for await (const chunk of (body ?? []) as AsyncIterable<Uint8Array>) {
      chunks.push(chunk);
      if ((bytes += chunk.length) <= LARGEST_REPLY_BYTES) continue;
      const problem = `sent a reply of over ${formatBytes(LARGEST_REPLY_BYTES)}. Narrow the fleet with labels.`;
      throw this.#error('prometheus-failed', problem, true);
    }
    return Buffer.concat(chunks).toString();
  }

  #explain(error: unknown, wasAborted: boolean): WatchGpuError {
    if (this.#signal?.aborted) return abortedError(this.#signal);
    if (error instanceof WatchGpuError) return error;
    if (wasAborted) {
      return this.#error('prometheus-unreachable', `did not answer in ${this.#timeoutMs} ms. ${ASK_FOR_LESS}`, true);
    }
    const { cause = error } = Object(error) as { cause?: unknown };
    const reason = messageOf(cause) || String((cause as NodeJS.ErrnoException).code);
    const problem = `cannot be reached (${this.#quote(reason)}). Check the address, and that it is running.`;
    return this.#error('prometheus-unreachable', problem);
  }

  #error(code: ErrorCode, problem: string, isHeavy = false): WatchGpuError {
    const error = new WatchGpuError(code, `Prometheus at ${this.#endpoint.name} ${problem}`);
    if (isHeavy) heavy.add(error);
    return error;
  }

  #quote(text: string): string {
    return printable(this.#endpoint.redact(text).slice(0, LONGEST_QUOTE));
  }
}

// The body is not quoted: a proxy's page can hold anything.
function describeStranger(status: number): string {
  if (status >= 300 && status < 400) return `redirects (HTTP ${status}). Give the address that it redirects to.`;
  if (status === 429 || status >= 500) return `is failing or busy (HTTP ${status}). Try again later.`;
  return `did not answer as its query API does (HTTP ${status}). Give the address that comes before /api/v1, with any path prefix.`;
}
