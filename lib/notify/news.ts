// What is worth a message, and its words. The job's arguments, environment and log may hold tokens, and stay out.
import { messageOf, WatchGpuError } from '../contract/error';
import type { WatchEvent } from '../contract/events';
import type { Remedy } from '../contract/remedy';
import type { Attempt, JobEvent, JobResult } from '../contract/run';
import { formatDuration } from '../contract/units';
import { clearedMessage, leakLines, untold } from '../report/event-lines';
import { isAboutMemory } from '../report/run-view';
import { OUTPUT_LOST } from '../run/destinations';

export interface News {
  event: { type: string; source?: string; [field: string]: unknown };
  headline: string;
  details: string[];
}

const MOST_REMEDIES = 2;
const MOST_ATTEMPTS = 10;

export function newsOfEvent(event: WatchEvent | JobEvent): News | null {
  const news = (headline: string, ...details: string[]): News => ({ event: { ...event }, headline, details });
  switch (event.type) {
    case 'oom-risk':
      return news(`${event.level.toUpperCase()}: memory is running out`, event.message, ...advice(untold(event)));
    case 'risk-cleared':
      return news(event.outcome === 'came-true' ? 'memory ran out' : 'risk cleared', clearedMessage(event));
    case 'leak':
      return news('leak found', event.message, ...advice(untold(event)));
    case 'change':
      // A batch that is lowered before the first attempt is no retry.
      return event.attempt > 1 ? news(`retrying, as attempt ${event.attempt} (${event.cause})`, event.reason) : null;
    default:
      return null;
  }
}

export function newsOfResult({ outcome, exitCode, exitSignal, reason, attempts, warnings }: JobResult): News {
  const last = attempts.at(-1);
  const { diagnosis = null, leaks = [] } = last ?? {};
  const verb = outcome === 'aborted' ? 'stopped' : outcome;
  const isMemory = diagnosis !== null && isAboutMemory(diagnosis.cause);
  return {
    event: {
      ...{ type: 'result', outcome, exitCode, exitSignal, reason, warnings, leaks },
      attempts: attempts.slice(-MOST_ATTEMPTS).map(outline),
      diagnosis: diagnosis && {
        cause: diagnosis.cause,
        isCertain: diagnosis.isCertain,
        summary: diagnosis.summary,
        remedies: diagnosis.remedies,
      },
    },
    headline: last ? `${verb} ${circumstances(last)}` : `${verb} before it started`,
    details: [
      ...(outcome === 'succeeded' ? [] : [reason]),
      ...(isMemory ? [diagnosis.summary, ...advice(diagnosis.remedies)] : []),
      ...warnings.flatMap(({ code, message }) => (code === OUTPUT_LOST ? message : [])),
      ...leakLines(leaks.filter(({ message }) => !diagnosis?.summary.includes(message))).map(({ text }) => text),
    ],
  };
}

export function newsOfError(error: unknown): News {
  const code = error instanceof WatchGpuError ? error.code : null;
  // Further lines quote the output of a dry run.
  const message = messageOf(error).split('\n')[0]!;
  return {
    event: { type: 'error', code, message },
    headline: `could not run${code ? ` (${code})` : ''}`,
    details: [message],
  };
}

export function newsOfProcessEnd(pid: number): News {
  return { event: { type: 'process-ended', pid }, headline: 'ended', details: ['Its exit code is unknown.'] };
}

function outline(whole: Attempt): Partial<Attempt> {
  const { attempt, outcome, exitCode, exitSignal, durationSeconds, batchSize, peakBytes, devices } = whole;
  return { attempt, outcome, exitCode, exitSignal, durationSeconds, batchSize, peakBytes, devices };
}

function circumstances({ attempt, exitCode, exitSignal, durationSeconds }: Attempt): string {
  const exit = exitSignal ?? `exit code ${exitCode ?? 'unknown'}`;
  return `after ${formatDuration(durationSeconds)}${attempt > 1 ? ` of attempt ${attempt}` : ''} (${exit})`;
}

function advice(remedies: readonly Remedy[]): string[] {
  return remedies.slice(0, MOST_REMEDIES).map(({ text }) => `Try: ${text}`);
}
