// One POST. The address is a secret, so nothing that the receiver or Node says of it is passed on but a status or a code.
import * as http from 'node:http';
import * as https from 'node:https';
import { unescape } from 'node:querystring';

export interface Failure {
  problem: string;
  mayPass: boolean;
  /** How long the receiver asked to be left alone. */
  retryAfterMs?: number;
}

/** Null when the receiver took it. It never rejects. */
export type Post = (body: string, signal: AbortSignal) => Promise<Failure | null>;

const ANSWER_TIMEOUT_MS = 10_000;

/** `setting` names where the address came from. */
export function webhookAt(address: string, setting: string, timeoutMs = ANSWER_TIMEOUT_MS): Post {
  const url = URL.canParse(address) ? new URL(address) : null;
  if (url?.protocol !== 'http:' && url?.protocol !== 'https:') {
    throw new TypeError(`${setting} must be a URL that begins with http:// or https://`);
  }
  // Node's own decoding throws on a password with a bare %.
  const auth = url.username || url.password ? `${unescape(url.username)}:${unescape(url.password)}` : undefined;
  [url.username, url.password] = ['', ''];
  // Unlike fetch, these follow no redirect, and let go of a connection that is still being made.
  const { request } = url.protocol === 'https:' ? https : http;
  const headers = { 'content-type': 'application/json', 'user-agent': 'watchgpu' };

  return (body, signal) =>
    new Promise((resolve) => {
      const posting = request(url, { method: 'POST', headers, auth, signal }, (response) => {
        resolve(failureOf(response));
        response.destroy();
      });
      const timer = setTimeout(() => {
        resolve({ problem: 'the receiver did not answer in time', mayPass: true });
        posting.destroy();
      }, timeoutMs);
      const unreachable = (code = 'no answer'): void =>
        resolve({ problem: `the receiver cannot be reached (${code})`, mayPass: true });
      posting.on('error', ({ code }: NodeJS.ErrnoException) => unreachable(code));
      posting.on('close', () => (clearTimeout(timer), unreachable()));
      posting.end(body);
    });
}

function failureOf({ statusCode: status = 0, headers }: http.IncomingMessage): Failure | null {
  if (status >= 200 && status < 300) return null;
  const problem = `the receiver answered HTTP ${status}`;
  if (status >= 300 && status < 400) return { problem: `${problem}, and redirects are not followed`, mayPass: false };
  if (status !== 429 && status < 500) return { problem, mayPass: false };
  // Seconds, or a date.
  const after = headers['retry-after'] ?? '';
  const retryAfterMs = Number.isNaN(Number(after)) ? Date.parse(after) - Date.now() : 1000 * Number(after);
  return { problem, mayPass: true, ...(retryAfterMs > 0 && { retryAfterMs }) };
}
