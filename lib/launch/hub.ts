// A model's config.json by its name on the Hugging Face Hub: from the library's cache, else from the Hub.
import { homedir } from 'node:os';
import { join } from 'node:path';
import type { Environment } from '../contract/environment';
import { formatBytes } from '../contract/units';
import { decoderFor } from '../formats/text';
import { LARGEST_DOCUMENT_BYTES } from './document';
import { absolute, findFile, readText, stopIfAborted, type Surroundings } from './files';

/** The text of the config, or why there is none. */
export type Answer = { text: string } | { problem: string };

const NAME = /^(?:\w[\w.-]{0,95}\/)?\w[\w.-]{0,95}$/;
const REVISION = /^\w[\w.-]{0,95}(?:\/\w[\w.-]{0,95}){0,3}$/;
const PATIENCE_MS = 10_000;

export function isHubName(name: string): boolean {
  return NAME.test(name) && !/--|\.\.|\.(?:pt|pth|weights)$/.test(name);
}

export function hubHome(env: Environment): string {
  return env.HF_HOME || join(env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'huggingface');
}

export async function cachedConfig(name: string, revision: string, { env }: Surroundings): Promise<string | null> {
  if (!REVISION.test(revision)) return null;
  const cache = env.HF_HUB_CACHE || env.HUGGINGFACE_HUB_CACHE || join(hubHome(env), 'hub');
  const within = { folders: [absolute(join(cache, `models--${name.replace('/', '--')}`), '.')] };
  const reference = await findFile(join('refs', revision), within);
  const commit = reference ? (await readText(reference, 1000)).trim() : revision;
  const path = /^\w+$/.test(commit) && (await findFile(join('snapshots', commit, 'config.json'), within));
  return path ? readText(path, LARGEST_DOCUMENT_BYTES) : null;
}

export async function fetchConfig(name: string, revision: string, { env, signal }: Surroundings): Promise<Answer> {
  if (/^(?:1|on|yes|true)$/i.test(env.HF_HUB_OFFLINE || env.TRANSFORMERS_OFFLINE || ''))
    return { problem: 'the Hub is not asked while offline' };
  const endpoint = (env.HF_ENDPOINT || 'https://huggingface.co').replace(/\/$/, '');
  const token = env.HF_TOKEN?.trim();
  const timeout = AbortSignal.timeout(PATIENCE_MS);
  // AbortSignal.any is newer than Node 20.0.
  const either = new AbortController();
  for (const source of [signal, timeout])
    source?.addEventListener('abort', () => either.abort(), { signal: either.signal });
  try {
    stopIfAborted(signal);
    // On a redirect to another host, fetch leaves the token behind.
    const response = await fetch(`${endpoint}/${name}/resolve/${encodeURIComponent(revision)}/config.json`, {
      headers: token ? { authorization: `Bearer ${token}` } : {},
      signal: either.signal,
    });
    if (response.ok) return await bodyOf(response);
    await response.body?.cancel();
    return { problem: refusalOf(response.status, Boolean(token)) };
  } catch (error) {
    stopIfAborted(signal);
    if (timeout.aborted) return { problem: `the Hub gave no answer in ${PATIENCE_MS / 1000} s` };
    // The error's own message may quote the token, or a password in the endpoint.
    const code = (error as { cause?: { code?: string } }).cause?.code ?? 'check HF_ENDPOINT and HF_TOKEN';
    return { problem: `the Hub could not be reached (${code})` };
  } finally {
    either.abort();
  }
}

async function bodyOf({ body }: Response): Promise<Answer> {
  const pieces: Uint8Array[] = [];
  let size = 0;
  for await (const piece of (body ?? []) as AsyncIterable<Uint8Array>) {
    size += piece.length;
    if (size > LARGEST_DOCUMENT_BYTES)
      return { problem: `its config on the Hub is over the limit of ${formatBytes(LARGEST_DOCUMENT_BYTES)}` };
    pieces.push(piece);
  }
  const bytes = Buffer.concat(pieces);
  return { text: decoderFor(bytes).decode(bytes) };
}

function refusalOf(status: number, hasToken: boolean): string {
  if (status === 404) return 'the Hub has no config.json of that name';
  if (status !== 401 && status !== 403) return `the Hub answered with status ${status}`;
  const remedy = hasToken ? "HF_TOKEN's account has no access to it" : 'set HF_TOKEN to read it';
  return `on the Hub it is gated, private or absent (${remedy})`;
}
