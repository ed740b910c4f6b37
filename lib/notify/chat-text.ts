// Makes text inert for Slack, Mattermost and Discord. No one switch does that: Slack links inside code spans,
// and Mattermost ignores `parse` and `link_names`. So a zero-width space parts whatever one of them would recognise.
import { printable } from '../contract/printable';

const GAP = '\u200b';
/** Discord refuses more than 2,000. */
const LONGEST_TEXT = 1900;

/** `@here`, `<@U1>`, `#channel`, Mattermost's `~channel`, `<!channel>` and `[label](address)`. */
const OPENER = /[@#~](?=\S)|<(?=!)|\](?=[([])/g;
/** The dot of a domain and the colon of a scheme. A lone decimal number is matched first, to be left whole. */
const JOINT = /(?<![\w.])(\d+\.\d+)(?![\w-]*\.\S)|[.:。．｡](?=\S)/g;

/** A line break within a line becomes a space, so that users' text cannot pass for a line of ours. */
export function chatText(lines: readonly string[]): string {
  const text = lines.map(inert).join('\n');
  if (text.length <= LONGEST_TEXT) return text;
  // Neither half an entity nor half a character is left at the cut.
  return `${text.slice(0, LONGEST_TEXT).replace(/&\w*$|\p{Cs}$/u, '')} …`;
}

function inert(line: string): string {
  return printable(line.slice(0, LONGEST_TEXT + 1))
    .replace(/\s+/g, ' ')
    .replace(OPENER, `$&${GAP}`)
    .replace(JOINT, (joint, decimal?: string) => decimal ?? GAP + joint)
    .replaceAll('&', '&amp;')
    .replaceAll('<', '&lt;')
    .replaceAll('>', '&gt;');
}
