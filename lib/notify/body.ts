// The JSON that is posted.
import { KiB } from '../contract/units';
import { chatText } from './chat-text';
import type { News } from './news';

export interface Origin {
  /** Null where whole GPUs are watched, and no one job. */
  name: string | null;
  host: string;
  /** Replaced wherever a message quotes them. */
  secrets: readonly string[];
}

const LARGEST_BODY_BYTES = 64 * KiB;
const LONGEST_STRING = 2000;
const LONGEST_LIST = 10;
/** The text is inert without these. They keep Slack from taking `*` and `_` for emphasis, and from looking for links. */
const SLACK_SWITCHES = { mrkdwn: false, parse: 'none', unfurl_links: false };

export function bodyOf({ event, headline, details }: News, { name, host, secrets }: Origin, time: number): string {
  const hidden = (text: string): string => secrets.reduce((rest, secret) => rest.replaceAll(secret, '***'), text);
  const shortened = (_key: string, value: unknown): unknown => {
    if (typeof value === 'string') return hidden(value).slice(0, LONGEST_STRING);
    return Array.isArray(value) ? value.slice(0, LONGEST_LIST) : value;
  };
  const label = event.source === 'simulated' ? 'SIMULATED, no real GPU: ' : '';
  const title = `${label}watchgpu${name === null ? '' : `: ${name}`} on ${host}: ${headline}`;
  const text = chatText([title, ...details].map(hidden));
  // The event is nested, since Mattermost has a meaning of its own for a `type` at the top.
  const withEvent = (part: News['event']): string =>
    JSON.stringify({ version: 1, text, name, host, time, event: part, ...SLACK_SWITCHES }, shortened);
  const body = withEvent(event);
  return Buffer.byteLength(body) <= LARGEST_BODY_BYTES ? body : withEvent({ type: event.type });
}
