// Whether a job lived through a message, by what it printed afterwards and how it ended.
import type { Step } from '../formats/failures/activity';
import type { LogLine } from '../formats/failures/clean';
import type { Message } from '../formats/failures/messages';

/** `doubtful`: the message is the best guess at the death, but the job may have gone on. */
export type Fate = 'survived' | 'doubtful' | 'fatal';

export interface Sequel {
  lines: readonly LogLine[];
  steps: readonly Step[];
  /** The line of the last message that shows a failure of its own, or -1. */
  lastFailure: number;
  /** The same for a launcher that has lost a worker. */
  lastLostPeer: number;
  /** And for a program that says that it has started or finished. */
  lastSuccess: number;
  /** The lines in which a program says that it tries another way. */
  retries: readonly number[];
  hasSucceeded: boolean;
  /** By a signal that leaves Python no time to flush its output. */
  wasStopped: boolean;
}

const RECOVERY =
  /\b(?:retrying|skipp(?:ing|ed) (?:the |this |a )?(?:batch|step|sample)|trying again|ignoring this choice|falling back|to recover)\b/i;
const RECOVERY_REACH = 2;
/** A failed allocation is reported by each layer of the program, in a line of its own. */
const RETRY_REACH = 6;
const RAISED = /(?:Error|Exception|what\(\)): /;
const FRAME = /File "|Traceback \(most recent/;
const FRAME_REACH = 6;
const STOPPED = /^Terminated\b|SignalException|\bJOB .{0,80}CANCELLED|Received SIGTERM/;
const SUSTAINED_WORK = 3;
/** Python holds back at least a page of what it prints to a file, and at most its two buffers of 8 KiB. */
const HELD_BACK = { least: 4096, most: 16_384 };
const BAR_POSITION = /(\d{1,12})(?:\/\d{1,12}|it) \[/;

export function fateJudge(sequel: Sequel): (message: Message) => Fate {
  const { lines, steps, lastFailure, hasSucceeded } = sequel;
  const lastStop = sequel.wasStopped ? lines.length : lines.findLastIndex(({ text }) => STOPPED.test(text));
  return (message) => {
    const { first, last } = message;
    if (isTakenBack(message, sequel)) return 'survived';
    const saysSo = lines.slice(first, last + 1 + RECOVERY_REACH).some(({ text }) => RECOVERY.test(text));
    const later = stepsAfter(last, lines, steps);
    const { work, resumedAt } = weigh(later);
    if (lastFailure > (saysSo ? last : resumedAt) || lastStop > resumedAt) return 'survived';
    if ((saysSo || hasSucceeded) && work > 0) return 'survived';
    if (work < SUSTAINED_WORK) return saysSo ? 'doubtful' : 'fatal';
    return looksUncaught(message, sequel) && mayBeFlushed(later, first, sequel) ? 'doubtful' : 'survived';
  };
}

function isTakenBack({ first, last, isRetried }: Message, { retries, lastSuccess, hasSucceeded }: Sequel): boolean {
  if (isRetried && (hasSucceeded || lastSuccess > last)) return true;
  return retries.some((retry) => retry >= first && retry <= last + RETRY_REACH);
}

/** Those of the same rank. */
function stepsAfter(index: number, lines: readonly LogLine[], steps: readonly Step[]): Step[] {
  const rank = lines[index]?.rank ?? null;
  return steps.filter((step) => step.index > index && (rank === null || (lines[step.index]!.rank ?? rank) === rank));
}

/** Counts up to `SUSTAINED_WORK`, and says where the job had clearly gone on. */
function weigh(steps: readonly Step[]): { work: number; resumedAt: number } {
  let [work, resumedAt] = [0, Infinity];
  for (const step of steps) {
    work += step.isBar ? 0.5 : 1;
    if (work >= 1) resumedAt = Math.min(resumedAt, step.index);
    if (work >= SUSTAINED_WORK) break;
  }
  return { work, resumedAt };
}

function looksUncaught({ first, last }: Message, { lines, lastLostPeer }: Sequel): boolean {
  const hasTraceback = lines.slice(Math.max(0, first - FRAME_REACH), first).some(({ text }) => FRAME.test(text));
  return RAISED.test(lines[first]?.text ?? '') && (hasTraceback || lastLostPeer > last);
}

/** Python flushes its buffered progress lines as it dies, so they can follow a fatal traceback. */
function mayBeFlushed(later: readonly Step[], first: number, sequel: Sequel): boolean {
  const positions = new Set<string | undefined>();
  let length = 0;
  for (const { index, isBar } of later) {
    const { text } = sequel.lines[index]!;
    // Bars are not buffered, but each is drawn once more as its process dies.
    // Under a launcher, the other ranks draw theirs for a few seconds more.
    if (isBar && sequel.lastLostPeer < first) positions.add(BAR_POSITION.exec(text)?.[1]);
    else length += text.length;
    if (positions.size > SUSTAINED_WORK || length > HELD_BACK.most) return false;
  }
  return !wasUnbuffered(later, first, sequel);
}

/** Lines of the same shape came before the message, sooner than a buffer could have filled. */
function wasUnbuffered(later: readonly Step[], first: number, { lines, steps }: Sequel): boolean {
  const shapeOf = ({ index }: Step): string => lines[index]!.text.replace(/[\d.\s]+/g, '');
  const sample = later.find(({ isBar }) => !isBar);
  const earlier = sample && steps.findLast(({ index, isBar }) => index < first && !isBar);
  if (!earlier || shapeOf(earlier) !== shapeOf(sample)) return false;
  const printed = lines.slice(0, earlier.index + 1);
  return printed.reduce((length, { text }) => length + text.length, 0) < HELD_BACK.least / 2;
}
