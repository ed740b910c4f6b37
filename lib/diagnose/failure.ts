// Of all the messages in a log, the one that the job died of.
import type { DiagnoseOptions } from '../contract/diagnosis';
import type { Step } from '../formats/failures/activity';
import type { LogLine } from '../formats/failures/clean';
import type { MessageKind } from '../formats/failures/format';
import type { Message } from '../formats/failures/messages';
import { wasStopped } from './exit';
import { fateJudge } from './survival';

export interface Choice {
  failure: Message | null;
  /** What follows the failure may be progress. */
  mayHaveGoneOn: boolean;
  /** The last memory message that the job lived through. */
  survived: Message | null;
}

/** When several describe one death, the earlier kind here is the more likely to be its root. */
const PRECEDENCE: readonly MessageKind[] = [
  'oversized',
  'too-large',
  'capped',
  'device',
  'pinned',
  'shared',
  'host',
  'stopped',
  'killed',
  'bus-error',
  'ambiguous',
  'error',
  'mention',
  'aftermath',
];
/** These do not show that the job went on to die of something else. */
const WEAK: readonly MessageKind[] = ['mention', 'aftermath'];
const NOT_OF_MEMORY: readonly MessageKind[] = ['stopped', 'ambiguous', 'error', ...WEAK];
const ERROR_LINE = /Error|Exception|ERROR|\berror:|(?:CUDA|HIP) error|Check failed/;
const OF_HOST = /\b(?:cpu|RAM|host|heap|cgroup|raylet|malloc|system memory)\b|OUT_OF_HOST/i;
const OF_DEVICE = /cuda|gpu|vram|device|\bhip/i;

export function chooseFailure(
  messages: readonly Message[],
  lines: readonly LogLine[],
  steps: readonly Step[],
  options: DiagnoseOptions,
): Choice {
  const failures = messages.map((message) => promoted(message, lines)).filter(({ kind }) => PRECEDENCE.includes(kind));
  const fateOf = fateJudge({
    lines,
    steps,
    lastFailure: failures.findLast(({ kind }) => !WEAK.includes(kind))?.first ?? -1,
    lastLostPeer: failures.findLast(({ id }) => id === 'lost-peer')?.first ?? -1,
    hasSucceeded: options.exitCode === 0,
    wasStopped: wasStopped(options),
  });
  const fatal = failures.filter((message) => fateOf(message) !== 'survived');
  const fatalLines = new Set(fatal.map(({ first }) => first));
  const failure = fatal.reduce<Message | null>((best, next) => (best && !outranks(next, best) ? best : next), null);
  const isOfMemory = ({ kind }: Message): boolean =>
    kind === 'harmless' || (kind !== 'context' && !NOT_OF_MEMORY.includes(kind));
  return {
    failure,
    mayHaveGoneOn: failure !== null && isOfMemory(failure) && fateOf(failure) === 'doubtful',
    survived: messages.findLast((message) => isOfMemory(message) && !fatalLines.has(message.first)) ?? null,
  };
}

/** In the line of an exception the bare words are a failure of their own, of whichever memory the line names. */
function promoted(message: Message, lines: readonly LogLine[]): Message {
  if (message.kind !== 'mention') return message;
  const { text } = lines[message.first]!;
  if (!ERROR_LINE.test(text)) return message;
  return { ...message, kind: namesHost(text) ? 'host' : 'device' };
}

export function namesHost(text: string): boolean {
  return OF_HOST.test(text) && !OF_DEVICE.test(text);
}

/** Among equals the later wins. A device message without figures says less than any that names the memory. */
function outranks(next: Message, best: Message): boolean {
  if (next.backsOff && best.kind === 'device' && best.sizes.requested !== undefined) return false;
  const figures = ({ sizes }: Message): number => Object.keys(sizes).length;
  const place = (message: Message): number =>
    message.kind === 'device' && figures(message) === 0
      ? PRECEDENCE.indexOf('host') + 0.5
      : PRECEDENCE.indexOf(message.kind);
  return (place(best) - place(next) || figures(next) - figures(best)) >= 0;
}
