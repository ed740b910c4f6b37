import type { GpuQueue, ListedJob, QueueListing } from '../admission/listing';
import { formatBytes, formatDuration } from '../contract/units';
import type { ViewLine } from './device-view';
import { orUnknown, printable } from './text';

const NOBODY = 'No job holds a lease or waits for one.';

export function queueView({ gpus, unplaced }: QueueListing, now: number): ViewLine[] {
  const lines = gpus.flatMap((gpu) => gpuLines(gpu, now));
  if (unplaced.length > 0) lines.push({ text: 'Not seen on a GPU', tone: 'bold' });
  lines.push(...unplaced.map((job) => ({ text: jobRow('no lease', job, now) })));
  return lines.length > 0 ? lines : [{ text: NOBODY }];
}

function gpuLines({ id, index, name, holders, waiters, others }: GpuQueue, now: number): ViewLine[] {
  const rows = [
    ...holders.map((job) => jobRow(job.hasLease ? 'holds' : 'no lease', job, now)),
    ...waiters.map((job) => jobRow('waits', job, now)),
    ...others.map((other) => row('no lease', other.pid, other.usedBytes, '', other.name ?? '')),
  ];
  const title = [`GPU ${index ?? '?'}`, name, id].filter(Boolean).join('  ');
  return [
    { text: printable(title), tone: 'bold' },
    ...(rows.length > 0 ? rows : [`  ${NOBODY}`]).map((text) => ({ text })),
  ];
}

function jobRow(state: string, { name, pid, isLocal, bytes, gpus, since }: ListedJob, now: number): string {
  // Swedish dates are in ISO order, and this one is in the local zone.
  const when = `since ${new Date(since).toLocaleString('sv')} (${formatDuration(Math.max(0, now - since) / 1000)})`;
  const notes = [(gpus ?? 1) > 1 && `[${gpus} GPUs]`, !isLocal && '[another container]'];
  return row(state, pid, bytes, when, [name ?? '(no name)', ...notes].filter(Boolean).join(' '));
}

/** The name comes last, where no length or script of it can shift a column. */
function row(state: string, pid: number, bytes: number | null, when: string, name: string): string {
  const size = orUnknown(bytes, formatBytes).padStart(10);
  const oneLine = printable(name).replace(/\s/g, ' ');
  return `  ${state.padEnd(8)}  PID ${String(pid).padEnd(7)} ${size}  ${when.padEnd(35)}  ${oneLine}`.trimEnd();
}
