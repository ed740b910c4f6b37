// What a job asks of each GPU that it may use.
import type { JobSizer } from '../background/job-sizer';
import { WatchGpuError } from '../contract/error';
import type { GpuSample } from '../contract/sample';
import { formatBytes } from '../contract/units';
import { TIGHT_MARGIN } from '../estimate/prediction';
import type { CardBaselines } from './card-baseline';
import type { Need } from './entry';
import { isReadable } from './room';
import { isMigInstance } from './visible-devices';

export type Demand = { gpus: number } & ({ sizer: JobSizer; isObserved: boolean } | { freeBytes: number });

/** A GPU with nothing on it but what stays. */
export interface Card {
  empty: GpuSample;
  baselineBytes: number;
  /** No more will come free than is free, so the job is to start in as little as on an empty card. */
  isAsEmpty: boolean;
}

type Size = Omit<Need, 'device'>;

/** The allowed GPUs that can be read. Only an estimate is held against what merely seems to stay. */
export function cardsOf(
  demand: Demand,
  allowed: readonly GpuSample[],
  baselines: CardBaselines,
  isStuck: boolean,
): Card[] {
  return allowed.filter(isReadable).map((gpu) => {
    const { desktopBytes = 0, lastingBytes = 0, isIdle = false } = baselines.get(gpu.id) ?? {};
    const wholeBytes = Math.min(gpu.totalBytes ?? Infinity, gpu.usedBytes! + gpu.freeBytes!);
    const baselineBytes = Math.min(wholeBytes, isStuck && 'sizer' in demand ? lastingBytes : desktopBytes);
    const empty = { ...gpu, usedBytes: 0, freeBytes: wholeBytes - baselineBytes, processes: [] };
    return { empty, baselineBytes, isAsEmpty: isStuck && isIdle };
  });
}

/** Rejects if the job can never start on these GPUs. */
export async function needsOf(
  demand: Demand,
  allowed: readonly GpuSample[],
  readable: readonly Card[],
): Promise<Need[]> {
  const { gpus } = demand;
  // MIG instances cannot exchange gradients.
  const isCandidate = (gpu: GpuSample): boolean => gpus === 1 || !isMigInstance(gpu);
  const [candidates, cards] = [allowed.filter(isCandidate), readable.filter(({ empty }) => isCandidate(empty))];
  const sizes = new Map<string, Size>();
  const needs: Need[] = [];
  for (const { empty, isAsEmpty } of cards) {
    const kind = `${empty.name} ${empty.freeBytes}`;
    if (!sizes.has(kind)) sizes.set(kind, await sizeOn(empty, demand));
    const size = sizes.get(kind)!;
    if (size.onEmptyBytes > empty.freeBytes!) continue;
    needs.push({ device: empty.id, ...size, ...(isAsEmpty && { besideOthersBytes: size.onEmptyBytes }) });
  }
  if (needs.length >= gpus) return needs;

  if (candidates.length < gpus) {
    const message = `The job needs ${gpus} whole GPUs and may use ${candidates.length}. Ask for fewer, or allow more.`;
    throw new WatchGpuError('never-fits', message, { remedies: [] });
  }
  const unreadable = candidates.filter((gpu) => !isReadable(gpu));
  if (needs.length + unreadable.length >= gpus) throw unreadableError(unreadable[0]!);
  throw await tooLargeError(demand, cards.sort((a, b) => b.empty.freeBytes! - a.empty.freeBytes!)[needs.length]!);
}

async function sizeOn(card: GpuSample, demand: Demand): Promise<Size> {
  if ('freeBytes' in demand) {
    const bytes = Math.ceil(demand.freeBytes);
    return { wantedBytes: bytes, besideLeasesBytes: bytes, besideOthersBytes: bytes, onEmptyBytes: bytes };
  }
  const { sizer, isObserved } = demand;
  const { deviceBytes, range } = await sizer.unconstrained(card);
  const needBytes = Math.ceil(await sizer.needBytes(card));
  const emptyBytes = card.freeBytes!;
  // An estimate that no run has confirmed turns a job away only if the whole of its range is too large.
  const isInDoubt = !isObserved && range.lowBytes <= emptyBytes;
  const mayFit = isInDoubt || (await sizer.estimate(card)).verdict !== 'oom';
  return {
    wantedBytes: range.highBytes,
    // PyTorch's cache grows into whatever is free, another lease's untaken memory included.
    besideLeasesBytes: deviceBytes,
    besideOthersBytes: Math.min(deviceBytes, Math.ceil(needBytes / (1 - TIGHT_MARGIN))),
    onEmptyBytes: mayFit ? Math.min(range.lowBytes, needBytes, emptyBytes) : Math.max(needBytes, emptyBytes + 1),
  };
}

function unreadableError({ index, error, source, usedBytes }: GpuSample): WatchGpuError {
  if (error) return new WatchGpuError(error.code, `GPU ${index}: ${error.message}`);
  const isSplit = source === 'nvidia-smi' && usedBytes !== null;
  const message = isSplit
    ? `GPU ${index} is split by MIG, and only the addon can lease its instances. Run "watchgpu doctor".`
    : `GPU ${index} does not report its memory, so it cannot be leased.`;
  return new WatchGpuError('read-failed', message);
}

async function tooLargeError(demand: Demand, { empty, baselineBytes }: Card): Promise<WatchGpuError> {
  const when =
    baselineBytes > 0 ? `beside the ${formatBytes(baselineBytes)} that it holds with no job` : 'when it is empty';
  const has = `GPU ${empty.index} has ${formatBytes(empty.freeBytes!)} ${when}`;
  if ('freeBytes' in demand) {
    const message = `${formatBytes(demand.freeBytes)} will never be free: ${has}. Ask for less, or allow a larger GPU.`;
    return new WatchGpuError('never-fits', message, { remedies: [] });
  }
  const { remedies } = await demand.sizer.plan(empty);
  const advice = remedies[0]?.text ?? 'Use a smaller model or a larger GPU.';
  // The figure that `estimate`, the start of an attempt and the watcher give too.
  const size = formatBytes((await demand.sizer.unconstrained(empty)).deviceBytes);
  const message = `The job can never fit: it is estimated at ${size}, and ${has}. ${advice}`;
  return new WatchGpuError('never-fits', message, { remedies });
}
