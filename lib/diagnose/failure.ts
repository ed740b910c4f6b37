// Of all the messages in a log, the one that the job died of.
import type { DiagnoseOptions } from '../contract/diagnosis';
import type { Step } from '../formats/failures/activity';
import type { LogLine } from '../formats/failures/clean';
import type { MessageKind } from '../formats/failures/format';
import type { Message } from '../formats/failures/messages';
import { wasStopped } from './exit';
import { fateJudge } from './survival';
import { byWording } from './wording';

export interface Choice {
  failure: Message | null;
  /** With it, the other messages of memory that the job did not get past. */
  witnesses: Message[];
  /** What follows the failure may be progress. */
  mayHaveGoneOn: boolean;
  /** The last memory message that the job lived through. */
  survived: Message | null;
}

/** When several describe one death, the earlier here is the more likely to be its root. */
const PRECEDENCE = [
  'oversized',
  'too-large',
  'crowded',
  'capped',
  'device',
  'pinned',
  'shared',
  'host',
  // A device message without figures says less than any that names the memory.
  'bare-device',
  'secondary',
  'stopped',
  'killed',
  'bus-error',
  'look-alike',
  // A guess from an error's words, or an error that is not of memory and may follow from another.
  'last-resort',
  'ambiguous',
  'unclear',
  'error',
  'mention',
  'aftermath',
] as const;
const NO_FAILURE: readonly MessageKind[] = ['harmless', 'retry', 'success', 'remark', 'context'];
/** These do not show that the job went on to die of something else. */
const WEAK: readonly MessageKind[] = ['mention', 'aftermath'];
const NOT_OF_MEMORY: readonly MessageKind[] = [
  'stopped',
  'look-alike',
  'ambiguous',
  'unclear',
  'error',
  'success',
  'remark',
  'context',
  ...WEAK,
];

export function chooseFailure(
  messages: readonly Message[],
  lines: readonly LogLine[],
  steps: readonly Step[],
  options: DiagnoseOptions,
): Choice {
  const worded = withoutEchoes(messages).map((message) => byWording(message, lines));
  const failures = worded.filter(({ kind }) => !NO_FAILURE.includes(kind));
  const fateOf = fateJudge({
    lines,
    steps,
    lastFailure: failures.findLast(({ kind }) => !WEAK.includes(kind))?.first ?? -1,
    lastLostPeer: failures.findLast(({ id }) => id === 'lost-peer')?.first ?? -1,
    lastSuccess: messages.findLast(({ kind }) => kind === 'success')?.first ?? -1,
    retries: messages.filter(({ kind }) => kind === 'retry').map(({ first }) => first),
    hasSucceeded: options.exitCode === 0,
    wasStopped: wasStopped(options),
  });
  const fatal = new Set(failures.filter((message) => fateOf(message) !== 'survived'));
  const failure = [...fatal].reduce<Message | null>(
    (best, next) => (best && !outranks(next, best) ? best : next),
    null,
  );
  const hasDiedOfMemory = failure !== null && isOfMemory(failure);
  return {
    failure,
    witnesses: [...fatal].filter(
      (message) => message === failure || (hasDiedOfMemory && isOfMemory(message) && !message.isSecondary),
    ),
    mayHaveGoneOn: hasDiedOfMemory && fateOf(failure) === 'doubtful',
    survived: worded.findLast((message) => isOfMemory(message) && !fatal.has(message)) ?? null,
  };
}

function isOfMemory({ kind }: Message): boolean {
  return !NOT_OF_MEMORY.includes(kind);
}

/** After a fault on the device every call fails, and CUDA's libraries report that as a failed allocation. */
function withoutEchoes(messages: readonly Message[]): readonly Message[] {
  const hasFault = messages.some(({ id }) => id === 'device-assertion' || id === 'bad-address');
  return hasFault ? messages.filter(({ id }) => id !== 'cuda-library') : messages;
}

/** Among equals the one with more figures wins, and then the later. */
function outranks(next: Message, best: Message): boolean {
  if (next.backsOff && best.kind === 'device' && best.sizes.requested !== undefined) return false;
  return (rankOf(best) - rankOf(next) || figuresIn(next) - figuresIn(best)) >= 0;
}

function rankOf(message: Message): number {
  const { kind, isSecondary } = message;
  if (isSecondary) return PRECEDENCE.indexOf(isOfMemory(message) && !message.isGuess ? 'secondary' : 'last-resort');
  const name = kind === 'device' && figuresIn(message) === 0 ? 'bare-device' : kind;
  return (PRECEDENCE as readonly string[]).indexOf(name);
}

function figuresIn({ sizes }: Message): number {
  return Object.keys(sizes).length;
}
