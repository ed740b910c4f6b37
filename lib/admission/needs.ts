// What a job asks of each GPU that it may use.
import { WatchGpuError } from '../contract/error';
import type { Observation } from '../contract/estimate';
import type { Job } from '../contract/job';
import type { GpuSample } from '../contract/sample';
import { formatBytes } from '../contract/units';
import { Estimator } from '../estimate/estimator';
import { plan } from '../estimate/plan/plan';
import { TIGHT_MARGIN } from '../estimate/prediction';
import { targetOf } from '../estimate/target';
import type { Need } from './entry';
import { isReadable } from './room';
import { isMigInstance } from './visible-devices';

export type Demand = { gpus: number } & ({ job: Job; observed: readonly Observation[] } | { freeBytes: number });

type Size = Omit<Need, 'device'>;

/** Throws if the job can never start on these GPUs. */
export function needsOf(demand: Demand, allowed: readonly GpuSample[]): Need[] {
  const { gpus } = demand;
  // MIG instances cannot exchange gradients.
  const candidates = allowed.filter((gpu) => gpus === 1 || !isMigInstance(gpu));
  const cards = candidates.filter(isReadable).map(emptied);
  const sizes = new Map<string, Size>();
  const needs = cards.flatMap((card) => {
    const kind = `${card.name} ${card.freeBytes}`;
    if (!sizes.has(kind)) sizes.set(kind, sizeOn(card, demand));
    const size = sizes.get(kind)!;
    return size.onEmptyBytes <= card.freeBytes! ? { device: card.id, ...size } : [];
  });
  if (needs.length >= gpus) return needs;

  if (candidates.length < gpus) {
    const message = `The job needs ${gpus} whole GPUs and may use ${candidates.length}. Ask for fewer, or allow more.`;
    throw new WatchGpuError('never-fits', message, { remedies: [] });
  }
  const unreadable = candidates.filter((gpu) => !isReadable(gpu));
  if (needs.length + unreadable.length >= gpus) throw unreadableError(unreadable[0]!);
  throw tooLargeError(demand, cards.sort((a, b) => b.freeBytes! - a.freeBytes!)[needs.length]!);
}

function emptied(gpu: GpuSample): GpuSample {
  const freeBytes = Math.min(gpu.totalBytes ?? Infinity, gpu.usedBytes! + gpu.freeBytes!);
  return { ...gpu, usedBytes: 0, freeBytes, processes: [] };
}

function sizeOn(card: GpuSample, demand: Demand): Size {
  if ('freeBytes' in demand) {
    const bytes = Math.ceil(demand.freeBytes);
    return { wantedBytes: bytes, besideLeasesBytes: bytes, besideOthersBytes: bytes, onEmptyBytes: bytes };
  }
  const estimator = new Estimator(demand.job, { gpu: card, observed: demand.observed }, 'waitForGpu');
  const unlimited = estimator.predict({}, { ...targetOf(card), availableBytes: null });
  const { deviceBytes, range } = unlimited.estimate();
  const needBytes = Math.ceil(unlimited.needBytes());
  const emptyBytes = card.freeBytes!;
  // An estimate that no run has confirmed turns a job away only if the whole of its range is too large.
  const isInDoubt = demand.observed.length === 0 && range.lowBytes <= emptyBytes;
  const mayFit = isInDoubt || estimator.holdAgainst(unlimited.simulation, estimator.target).verdict() !== 'oom';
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

function tooLargeError(demand: Demand, card: GpuSample): WatchGpuError {
  const has = `GPU ${card.index} has ${formatBytes(card.freeBytes!)} when it is empty`;
  if ('freeBytes' in demand) {
    const message = `${formatBytes(demand.freeBytes)} will never be free: ${has}. Ask for less, or allow a larger GPU.`;
    return new WatchGpuError('never-fits', message, { remedies: [] });
  }
  const { remedies } = plan(demand.job, { gpu: card, observed: demand.observed });
  const advice = remedies[0]?.text ?? 'Use a smaller model or a larger GPU.';
  const needs = formatBytes(sizeOn(card, demand).onEmptyBytes);
  return new WatchGpuError('never-fits', `The job can never fit: it needs about ${needs}, and ${has}. ${advice}`, {
    remedies,
  });
}
