import type { WaitReason, WaitStatus } from '../contract/lease';
import { sum } from '../contract/sum';
import { formatBytes } from '../contract/units';
import type { Entry } from './entry';
import { neededBytes } from './queue';
import type { Room } from './room';

export function statusOf({ needs, gpus }: Entry, reason: WaitReason, rooms: Map<string, Room>): WaitStatus {
  const devices = needs.flatMap((need) => {
    const room = rooms.get(need.device);
    if (room === undefined) return [];
    return {
      id: need.device,
      index: room.sample.index,
      neededBytes: neededBytes(need, room),
      roomBytes: Math.max(0, room.bytes),
      leasedBytes: sum(room.leases, ({ claim }) => claim.bytes),
    };
  });
  if (reason === 'driver') return { reason, message: 'A GPU that the job needs cannot be read.', devices };

  // The best of the GPUs that it still lacks.
  const nearest = devices.toSorted((a, b) => b.roomBytes - b.neededBytes - (a.roomBytes - a.neededBytes))[gpus - 1]!;
  const figures = `The job needs ${formatBytes(nearest.neededBytes)} free to start, and GPU ${nearest.index} has room for ${formatBytes(nearest.roomBytes)}`;
  const causes = {
    queue: 'jobs that came earlier go first.',
    leases: 'it waits for leases to end.',
    'other-processes': `the rest is held by ${holdersOf(rooms.get(nearest.id)!)}, which may never give it back. Stop that, or ask for less.`,
  };
  return { reason, message: `${figures}: ${causes[reason]}`, devices };
}

function holdersOf({ sample, leases }: Room): string {
  const others = sample.processes.filter(({ pid }) => !leases.some(({ entry }) => entry.job?.pid === pid));
  const [largest] = others.sort((a, b) => (b.usedBytes ?? 0) - (a.usedBytes ?? 0));
  if (largest === undefined) return 'a display or a process that the driver does not list';
  const name = largest.name === null ? '' : ` ${JSON.stringify(largest.name)}`;
  const kind = largest.kind === 'graphics' ? 'graphics process' : 'process';
  return `${kind} ${largest.pid}${name}${others.length > 1 ? ' and others' : ''}`;
}
