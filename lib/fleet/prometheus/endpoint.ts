// The address and the headers. Either can hold a credential, so no message here quotes what came.
import { unescape } from 'node:querystring';

/** A shorter value, such as a tenant's name, is no secret, and hiding it would garble messages. */
const SHORTEST_SECRET = 4;

export interface Endpoint {
  headers: Headers;
  /** The address as messages show it. */
  name: string;
  urlOf(path: string): string;
  /** For a server's own words, which may repeat what it was sent. */
  redact(text: string): string;
}

export function endpointAt(address: unknown, givenHeaders: unknown): Endpoint {
  const [url, headers] = [parseAddress(address), parseHeaders(givenHeaders)];
  const [user, password] = [unescape(url.username), unescape(url.password)];
  // fetch refuses an address with credentials in it.
  if ((user || password) && !headers.has('authorization')) {
    headers.set('authorization', `Basic ${Buffer.from(`${user}:${password}`).toString('base64')}`);
  }
  const name = url.origin + url.pathname.replace(/\/+$/, '');
  const words = [...headers.values()].map((value) => value.split(' ').at(-1)!);
  const secrets = [password || user, ...words, ...url.searchParams.values()]
    .filter((secret) => secret.length >= SHORTEST_SECRET)
    .sort((a, b) => b.length - a.length);
  return {
    headers,
    name,
    urlOf: (path) => `${name}/api/v1/${path}${url.search}`,
    redact: (text) => secrets.reduce((clean, secret) => clean.replaceAll(secret, '***'), text),
  };
}

function parseAddress(address: unknown): URL {
  const text = address instanceof URL ? address.href : address;
  const url = typeof text === 'string' && URL.canParse(text) ? new URL(text) : null;
  if (url?.protocol === 'http:' || url?.protocol === 'https:') return url;
  throw new TypeError("url must be Prometheus's address with http:// or https://, such as http://localhost:9090");
}

function parseHeaders(headers: unknown): Headers {
  const complaint = 'headers must be an object of HTTP header names and values, each one line of ASCII text';
  // As when an environment variable is not set, which would be sent as "undefined".
  if (Object.values(Object(headers) as object).includes(undefined)) throw new TypeError(complaint);
  try {
    return new Headers(headers as Record<string, string> | undefined);
  } catch {
    throw new TypeError(complaint);
  }
}
