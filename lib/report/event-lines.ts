import type { RiskCleared, RunReport, WatchEvent } from '../contract/events';
import type { Leak } from '../contract/leak';
import type { Remedy } from '../contract/remedy';
import { formatBytes, formatDuration } from '../contract/units';
import { deviceName } from '../watch/warnings/advice';
import type { ViewLine } from './device-view';
import { describeLoad, describeMemory, orUnknown, printable } from './text';

const bullet = (text: string): ViewLine => ({ text: `${' '.repeat(13)}- ${printable(text)}` });

/** A leak's message ends with its first remedy. */
export function untold({ message, remedies }: { message: string; remedies: Remedy[] }): Remedy[] {
  return remedies.filter(({ text }) => !message.includes(text));
}

export function leakLines(leaks: readonly Leak[]): ViewLine[] {
  return leaks.map((leak) => ({ text: printable(`Still growing at the end: ${leak.message}`), tone: 'yellow' }));
}

export function clearedMessage(event: Omit<RiskCleared, 'time'>): string {
  const ending = {
    averted: 'is over',
    'came-true': 'came true: memory filled, and has come free since',
    'job-gone': 'went with the job, which has ended or begun again',
  }[event.outcome];
  return `The ${event.cause} risk on ${deviceName(event)} ${ending}.`;
}

export function eventLines(event: WatchEvent): ViewLine[] {
  const line = (text: string, tone?: ViewLine['tone']): ViewLine => ({
    text: `${event.type.padEnd(13)}${printable(text)}`,
    tone,
  });
  switch (event.type) {
    case 'sample':
      return [
        line(
          `${new Date(event.time).toISOString()} ${deviceName(event)}: ${describeMemory(event)}; load ${describeLoad(event)}`,
        ),
      ];
    case 'epoch':
      return [
        line(
          `${event.completed} of ${event.totalEpochs ?? '?'} done on ${deviceName(event)}, peak ${orUnknown(event.peakUsedBytes, formatBytes)}`,
        ),
      ];
    case 'oom-risk':
      return [
        line(`${event.level.toUpperCase()}: ${event.message}`, event.level === 'critical' ? 'red' : 'yellow'),
        ...untold(event).map((remedy) => bullet(remedy.text)),
      ];
    case 'bottleneck':
      return [
        line(`${event.kind}: ${event.message}`, 'yellow'),
        ...event.remedies.map((remedy) => bullet(remedy.text)),
        ...event.wontHelp.map((text) => bullet(`No help: ${text}`)),
      ];
    case 'allocator':
      return [line(event.message), ...event.remedies.map((remedy) => bullet(remedy.text))];
    case 'leak':
      return [line(event.message, 'yellow'), ...untold(event).map((remedy) => bullet(remedy.text))];
    case 'risk-cleared':
      return [line(clearedMessage(event))];
    case 'source-error':
      return [line(`${event.message} (${event.code})`, 'red')];
    default:
      return [line(event.message)];
  }
}

export function reportLines({ devices, durationSeconds, risks, bottlenecks, leaks }: RunReport): ViewLine[] {
  const deviceLines = devices.map((device) => {
    const warnings = risks.filter((risk) => risk.id === device.id).length;
    const figures = `peak ${orUnknown(device.peakUsedBytes, formatBytes)}, trend ${device.trend}, ${warnings} OOM ${warnings === 1 ? 'warning' : 'warnings'}`;
    const kinds = new Set(bottlenecks.filter(({ id }) => id === device.id).map(({ kind }) => kind));
    const slowed = kinds.size > 0 ? `; bottlenecks: ${[...kinds].join(', ')}` : '';
    return { text: `Watched ${deviceName(device)} for ${formatDuration(durationSeconds)}: ${figures}${slowed}.` };
  });
  return [...deviceLines, ...leakLines(leaks)];
}
