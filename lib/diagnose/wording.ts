// What the words of an error say, where no format knows it.
import type { LogLine } from '../formats/failures/clean';
import type { Message } from '../formats/failures/messages';

const ERROR_LINE = /Error|Exception|ERROR|\berror:|(?:CUDA|HIP) error|Check failed|ASSERT/;
const OF_HOST = /\b(?:cpu|RAM|host|heap|cgroup|raylet|malloc|system memory)\b|OUT_OF_HOST/i;
const OF_DEVICE = /cuda|gpu|vram|device|\bhip/i;
/** As words, and not as part of a name or a path. */
const OF_MEMORY = /(?<![\w./\\-])(?:[mM]emory|MEMORY|V?RAM|[vV]ram|OOM|KV[ -][cC]ache)(?![\w/\\]|\.\w)|[显内]存/;
const OF_SHORTAGE =
  /enough|sufficient|exceed|exhaust|\b(?:fits?|full|low|short|OOM|no (?:\w{1,12} ){0,3}memory|too (?:large|big|small|little|much)|(?:more|larger|less) than|requires?|needs?|r[au]n(?:s|ning)? out)\b|不足|不够|溢出/i;
const LONGEST_ERROR = 1000;

/** In the line of an exception the bare words are a failure of their own, of whichever memory the line names. */
export function byWording(message: Message, lines: readonly LogLine[]): Message {
  const text = lines[message.first]?.text ?? '';
  const shortage = (words: string): Message => ({
    ...message,
    kind: namesHost(words) ? 'host' : 'device',
    isGuess: true,
  });
  if (message.kind === 'mention') return ERROR_LINE.test(text) ? shortage(text) : message;
  const start = (text.endsWith(':') ? `${text} ${lines[message.first + 1]?.text ?? ''}` : text).slice(0, LONGEST_ERROR);
  if (!['exception', 'trouble'].includes(message.id) || !OF_MEMORY.test(start)) return message;
  return OF_SHORTAGE.test(start) ? { ...shortage(start), isSecondary: true } : { ...message, kind: 'unclear' };
}

export function namesHost(text: string): boolean {
  return OF_HOST.test(text) && !OF_DEVICE.test(text);
}
