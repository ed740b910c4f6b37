// What `watchgpu run` says, beside the job's own output.
import type { RunReport } from '../contract/events';
import type { AttemptStart, JobEvent, JobResult } from '../contract/run';
import { formatBytes } from '../contract/units';
import { count } from '../formats/recordings/reader';
import { deviceName } from '../watch/warnings/advice';
import { diagnosisView } from './diagnosis-view';
import { eventLines, leakLines } from './event-lines';

export function runEventLines(event: JobEvent): string[] {
  switch (event.type) {
    case 'sample':
    case 'epoch':
      return [];
    case 'waiting':
      return [`Waiting for a GPU. ${event.message}`];
    case 'dry-run':
      return event.stage === 'starting'
        ? [`Dry run ${event.run}, at batch ${event.batchSize}, to choose the batch.`]
        : [];
    case 'batch':
    case 'warning':
      return [event.message];
    case 'change':
      return [event.reason];
    case 'attempt-start':
      return startLines(event);
    case 'attempt-end': {
      const { attempt, diagnosis } = event;
      return diagnosis && isAboutMemory(diagnosis.cause) ? [`Attempt ${attempt} failed (${diagnosis.cause}).`] : [];
    }
    default:
      return eventLines(event).map(({ text }) => text.replace(/ {2,}/, ' '));
  }
}

export function runResultLines(result: JobResult): string[] {
  const { report, leaks = [], diagnosis } = result.attempts.at(-1) ?? {};
  const untold = leaks.filter(({ message }) => !diagnosis?.summary.includes(message));
  return [...(report ? probeLines(report) : []), ...leakLines(untold).map(({ text }) => text), ...endingLines(result)];
}

function probeLines({ steps, epochsCompleted, devices }: RunReport): string[] {
  return [
    ...(steps === null
      ? []
      : [`The job took ${count(steps, 'optimizer step')} in ${count(epochsCompleted, 'epoch')}.`]),
    ...devices.flatMap(({ allocator, ...device }) =>
      allocator
        ? `PyTorch's tensors peaked at ${formatBytes(allocator.peakAllocatedBytes)} on ${deviceName(device)}.`
        : [],
    ),
  ];
}

/** Nothing for a job that ran as it was given, and succeeded or failed for reasons of its own. */
function endingLines({ outcome, reason, attempts }: JobResult): string[] {
  const last = attempts.at(-1);
  if (outcome === 'aborted' || !last) return [reason];
  if (last.diagnosis && isAboutMemory(last.diagnosis.cause)) {
    const lines = diagnosisView({ ...last.diagnosis, evidence: [] }).map(({ text }) => text);
    return [...lines.filter(Boolean), `No further attempt. ${reason}`];
  }
  if (last.change === null && last.outcome !== 'restarted') return [];
  const batch = last.batchSize === null ? '' : `, at batch ${last.batchSize}`;
  return [outcome === 'succeeded' ? `The job succeeded on attempt ${last.attempt}${batch}.` : reason];
}

function startLines({ attempt, command, args, change, devices, estimate }: AttemptStart): string[] {
  const quoted = [command, ...args].map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : JSON.stringify(word)));
  const size = estimate ? `, estimated at ${formatBytes(estimate.deviceBytes)}` : '';
  return [
    ...(change ? [`Attempt ${attempt}: ${quoted.join(' ')}`] : []),
    ...(devices.length > 0 ? [`The job runs on ${devices.join(', ')}${size}.`] : []),
  ];
}

export function isAboutMemory(cause: string): boolean {
  return cause !== 'not-memory' && cause !== 'unknown';
}
