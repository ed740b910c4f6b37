import type { Leak, SourceLine } from '../../contract/leak';
import { formatBytes } from '../../contract/units';
import { memoryName } from '../../diagnose/leak-wording';
import { markup, type Markup } from './markup';
import { section, table } from './sections';

export function leakHeadline({ holder, memory }: Leak): string {
  return `${holder ?? memoryName(memory)} was still growing at the end.`;
}

export function leakSection({ message, holder, keptAt, madeAt, keptBytes, memory, holdsGraph }: Leak): Markup | null {
  const code = (text: string | null): Markup | null => (text === null ? null : markup`<code>${text}</code>`);
  const place = (at: SourceLine | null): Markup | null => code(at && `${at.file}:${at.line}`);
  return section(
    'What the probe found',
    markup`<p>${message}</p>`,
    table([
      ['Holder', code(holder)],
      ['Kept at', place(keptAt)],
      ['Made at', place(madeAt)],
      ['Grown by', `${formatBytes(keptBytes)} of ${memoryName(memory)}`],
      ['Autograd graph', holdsGraph ? 'kept with it' : 'none'],
    ]),
  );
}
