// The memory of a card that is no job's, and that waiting will not bring back.
import type { GpuProcess } from '../contract/sample';
import { sum } from '../contract/sum';
import { GiB } from '../contract/units';
import type { Room } from './room';

export interface CardBaseline {
  /** Held by what is known to be a desktop. */
  desktopBytes: number;
  /** The rest is too little for a job, or there is none. */
  isIdle: boolean;
  /** The desktop's, and that rest once it has shown that it stays. */
  lastingBytes: number;
}

export type CardBaselines = ReadonlyMap<string, CardBaseline>;

/** Newer drivers list these as computing too, and nvidia-smi's query lists nothing else. */
const DISPLAY_SERVER =
  /(?:^|\/)(?:Xorg|Xwayland|kwin_\w+|plasmashell|gnome-shell|mutter|cinnamon|sway|Hyprland|niri|weston|cosmic-comp)(?:\s|$)/;
const JOB = /(?:^|[/\\])(?:i?python|jupyter|torchrun|pt_)/i;
/** A desktop with its programs, on a large card and on a small one. More is a game, a render or a job, which may end. */
const MOST_IDLE_BYTES = 2 * GiB;
const MOST_IDLE_SHARE = 0.25;
/** A job that starts has outgrown that by then, and one that has ended has given its memory back. */
const LASTING_MS = 60_000;

/** Returns what is to be called with each reading. */
export function baselineReader(): (rooms: ReadonlyMap<string, Room>, now: number) => CardBaselines {
  const idleSince = new Map<string, number>();
  let readAt = -Infinity;
  return (rooms, now) => {
    if (now - readAt > LASTING_MS) idleSince.clear();
    readAt = now;
    const baselines = [...rooms].map(([id, room]) => {
      const { desktopBytes, otherBytes, isIdle } = divide(room);
      if (!isIdle) idleSince.delete(id);
      else if (!idleSince.has(id)) idleSince.set(id, now);
      const hasLasted = now - (idleSince.get(id) ?? now) >= LASTING_MS;
      return [id, { desktopBytes, isIdle, lastingBytes: desktopBytes + (hasLasted ? otherBytes : 0) }] as const;
    });
    return new Map(baselines);
  };
}

function divide({ sample, unleased }: Room): { desktopBytes: number; otherBytes: number; isIdle: boolean } {
  const mostBytes = Math.min(MOST_IDLE_BYTES, MOST_IDLE_SHARE * (sample.usedBytes! + sample.freeBytes!));
  const bytesOf = (holds: (process: GpuProcess) => boolean): number =>
    sum(unleased.processes.filter(holds), ({ usedBytes }) => usedBytes);
  const isServer = ({ name }: GpuProcess): boolean => DISPLAY_SERVER.test(name ?? '');
  const isJob = ({ name }: GpuProcess): boolean => JOB.test(name ?? '');

  const windowBytes = bytesOf((process) => process.kind === 'graphics' && !isServer(process) && !isJob(process));
  const desktopBytes = bytesOf(isServer) + (windowBytes <= mostBytes ? windowBytes : 0);
  const otherBytes = bytesOf(() => true) - desktopBytes + unleased.unlistedBytes;
  return { desktopBytes, otherBytes, isIdle: otherBytes <= mostBytes && !unleased.processes.some(isJob) };
}
