import type { GpuQueue, ListedJob, QueueListing } from '../admission/listing';
import { formatBytes, formatDuration } from '../contract/units';
import type { ViewLine } from './device-view';
import { orUnknown, printable } from './text';

export function queueView({ gpus }: QueueListing, now: number): ViewLine[] {
  if (gpus.length === 0) return [{ text: 'No job holds a lease or waits for one.' }];
  return gpus.flatMap((gpu) => gpuLines(gpu, now));
}

function gpuLines({ id, index, name, holders, waiters, others }: GpuQueue, now: number): ViewLine[] {
  const rows = [
    ...holders.map((job) => jobRow('holds', job, now)),
    ...waiters.map((job) => jobRow('waits', job, now)),
    ...others.map((other) => row('no lease', other.pid, other.usedBytes, '', other.name ?? '')),
  ];
  const title = [`GPU ${index ?? '?'}`, name, id].filter(Boolean).join('  ');
  return [
    { text: printable(title), tone: 'bold' },
    ...(rows.length > 0 ? rows : ['  No job holds a lease or waits for one.']).map((text) => ({ text })),
  ];
}

function jobRow(state: string, { name, pid, isLocal, bytes, gpus, since }: ListedJob, now: number): string {
  // Swedish dates are in ISO order, and this one is in the local zone.
  const when = `since ${new Date(since).toLocaleString('sv')} (${formatDuration(Math.max(0, now - since) / 1000)})`;
  const notes = [gpus > 1 && `[${gpus} GPUs]`, !isLocal && '[another container]'];
  return row(state, pid, bytes, when, [name ?? '(no name)', ...notes].filter(Boolean).join(' '));
}

/** The name comes last, where no length or script of it can shift a column. */
function row(state: string, pid: number, bytes: number | null, when: string, name: string): string {
  const size = orUnknown(bytes, formatBytes).padStart(10);
  const oneLine = printable(name).replace(/\s/g, ' ');
  return `  ${state.padEnd(8)}  PID ${String(pid).padEnd(7)} ${size}  ${when.padEnd(35)}  ${oneLine}`.trimEnd();
}
