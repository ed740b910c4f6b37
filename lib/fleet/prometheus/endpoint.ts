// The address and the headers. Either can hold a credential, so no message here quotes what came.
import { unescape } from 'node:querystring';

/** A shorter value, such as a tenant's name, is no secret, and hiding it would garble messages. */
const SHORTEST_SECRET = 4;

export class Endpoint {
  readonly headers: Headers;
  /** The address as messages show it. */
  readonly name: string;
  readonly #url: URL;
  readonly #secrets: string[];

  constructor(address: unknown, headers: unknown) {
    const url = parseAddress(address);
    const [user, password] = [unescape(url.username), unescape(url.password)];
    this.headers = parseHeaders(headers);
    // fetch refuses an address with credentials in it.
    if ((user || password) && !this.headers.has('authorization')) {
      this.headers.set('authorization', `Basic ${Buffer.from(`${user}:${password}`).toString('base64')}`);
    }
    url.username = url.password = '';
    this.#url = url;
    this.name = url.origin + url.pathname.replace(/\/+$/, '');
    const words = [...this.headers.values()].map((value) => value.split(' ').at(-1)!);
    this.#secrets = [password || user, ...words, ...url.searchParams.values()]
      .filter((secret) => secret.length >= SHORTEST_SECRET)
      .sort((a, b) => b.length - a.length);
  }

  urlOf(path: string): string {
    return `${this.name}/api/v1/${path}${this.#url.search}`;
  }

  /** For a server's own words, which may repeat what it was sent. */
  redact(text: string): string {
    return this.#secrets.reduce((clean, secret) => clean.replaceAll(secret, '***'), text);
  }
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
