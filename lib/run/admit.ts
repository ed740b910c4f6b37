// Finds an attempt its GPUs. Trouble with the driver never keeps a job from running.
import type { Environment } from '../contract/environment';
import type { Calculator } from '../background/calculator';
import { DRIVER_FAULTS } from '../contract/driver-errors';
import { WatchGpuError } from '../contract/error';
import type { Observation } from '../contract/estimate';
import type { Job } from '../contract/job';
import type { Lease } from '../contract/lease';
import type { GpuSample } from '../contract/sample';
import { succeeds } from '../estimate/usable';
import { readGpus } from '../watch/read-gpus';
import type { WaitOptions } from '../admission/options';
import { isReadable } from '../admission/room';
import { gpusOf, type LeaseOptions } from '../admission/sizer';
import { allowedDevices, numberedEnvironment } from '../admission/visible-devices';
import { leaseGpu } from '../admission/wait-for-gpu';
import type { Announcer } from './announcer';
import type { RunOptions } from './options';
import type { Recipe, Settings } from './recipe';

export interface Place {
  lease: Lease | null;
  /** What to watch, as it was before the job. Empty for an unwatched attempt. */
  devices: readonly GpuSample[];
  /** The machine has GPUs besides. */
  hasOthers: boolean;
  env: Readonly<Record<string, string>>;
  /** What the lease sets aside on each of its GPUs. */
  leasedBytes?: number[];
}

export interface Request {
  options: RunOptions;
  recipe: Recipe;
  settings: Settings;
  job: Job | null;
  observed: Observation[];
  announcer: Announcer;
  signal: AbortSignal;
  calculator: Calculator;
}

type Size = Pick<LeaseOptions, 'job' | 'observed' | 'freeBytes' | 'gpus' | 'mostBytes'>;

const UNWATCHED: Place = { lease: null, devices: [], hasOthers: false, env: {} };
const NO_DRIVER: readonly string[] = [...DRIVER_FAULTS, 'read-failed'];

export async function admit(request: Request): Promise<Place> {
  const { options, announcer } = request;
  try {
    return await place(request, sizeOf(request));
  } catch (error) {
    if (!(error instanceof WatchGpuError)) throw error;
    const isChosen = options.devices !== undefined;
    const isUnseen = !isChosen && ['no-visible-device', 'ambiguous-devices'].includes(error.code);
    if (!isUnseen && !NO_DRIVER.includes(error.code)) throw error;
    const probed = options.probe ? ' The probe still looks for leaks.' : '';
    announcer.warn('unwatched', `The job runs unwatched (${error.code}): ${error.message}${probed}`);
    return UNWATCHED;
  }
}

/** The GPUs that the job may get. A batch cannot be chosen without one, so here the driver's trouble does count. */
export async function usableGpus(
  request: Pick<Request, 'options' | 'recipe' | 'settings' | 'signal'>,
): Promise<GpuSample[]> {
  const { options, recipe, settings, signal } = request;
  try {
    if (isOffGpu(recipe)) throw new WatchGpuError('no-gpu', `The command runs on ${recipe.device}.`);
    const own = recipe.ownDevices(settings);
    const env = { ...recipe.env(settings), ...(own && { CUDA_VISIBLE_DEVICES: own.list ?? undefined }) };
    const allowed = allowedDevices(await readGpus({ source: options.source, signal }), options.devices, env);
    if (allowed.some(isReadable)) return allowed.filter(isReadable);
    const { code = 'read-failed', message = 'None reports its memory.' } = allowed[0]?.error ?? {};
    throw new WatchGpuError(code, message);
  } catch (cause) {
    if (!(cause instanceof WatchGpuError) || cause.code === 'aborted') throw cause;
    const advice = 'Give it as a number; "watchgpu estimate --plan --gpu NAME" finds one with no GPU.';
    const message = `The batch size cannot be auto, since no GPU's memory can be read. ${cause.message} ${advice}`;
    throw new WatchGpuError(cause.code, message, { cause });
  }
}

/** Waits for room for the job as it is, and takes up to `mostBytes`. `room` is the GPU that gives it the least. */
export async function admitWidely(request: Request, mostBytes: number): Promise<{ place: Place; room: GpuSample }> {
  const size = sizeOf(request);
  const found = await place(request, size?.job ? { ...size, mostBytes } : size);
  const rooms = (found.lease?.devices ?? found.devices.filter(isReadable)).map((gpu, i) => {
    const freeBytes = Math.min(gpu.freeBytes!, found.leasedBytes?.[i] ?? Infinity);
    return { ...gpu, freeBytes, usedBytes: gpu.usedBytes! + gpu.freeBytes! - freeBytes };
  });
  return { place: found, room: rooms.sort((a, b) => a.freeBytes - b.freeBytes)[0]! };
}

function isOffGpu({ device }: Recipe): boolean {
  return device === 'cpu' || Boolean(device?.startsWith('mps'));
}

/** Null for a job of unknown size, which is left to take the GPUs that it would without us. */
function sizeOf({ options, recipe, settings, job, observed }: Request): Size | null {
  if (settings.room) return settings.room;
  const { gpus } = recipe;
  if (options.freeBytes !== undefined) return { freeBytes: options.freeBytes, gpus: gpus ?? 1 };
  if (gpus === null) return null;
  if (job) return { job, observed, gpus };
  return options.job?.gpus === undefined && options.devices === undefined ? null : { freeBytes: 0, gpus };
}

async function place(request: Request, size: Size | null): Promise<Place> {
  const { options, recipe, settings, announcer, signal, calculator } = request;
  const { name, devices, source, ledger, waitTimeoutMs: timeoutMs } = options;
  if (isOffGpu(recipe)) return UNWATCHED;
  const own = recipe.ownDevices(settings);
  const envWith = (list: string | null): Environment => ({
    ...recipe.env(settings),
    ...(own && { CUDA_VISIBLE_DEVICES: list ?? undefined }),
  });
  const watching = (chosen: readonly GpuSample[], samples: GpuSample[]): Pick<Place, 'devices' | 'hasOthers'> => {
    const all = [...chosen, ...olderDevices(request, envWith(own?.olderList ?? ''), chosen, samples)];
    return { devices: all, hasOthers: all.length < samples.length };
  };

  if (size === null || own?.list === null) {
    if (size && own) {
      const message = `The job picks its GPUs as it runs (${own.by}), so it starts with no lease. Name them by number.`;
      announcer.warn('own-devices', message);
    }
    const samples = await readGpus({ source, signal });
    const allowed = allowedDevices(samples, devices, envWith(own?.list ?? null));
    const fault = allowed.some(isReadable) ? null : allowed[0]!.error;
    if (fault) throw new WatchGpuError(fault.code, fault.message);
    return { lease: null, ...watching(allowed, samples), env: {} };
  }
  // It takes the first of its list, not the emptiest.
  const env = envWith(own?.list.split(',').filter(Boolean).slice(0, gpusOf(size)).join(',') ?? null);
  const onWait: WaitOptions['onWait'] = (status) => announcer.emit({ type: 'waiting', ...status });
  const wait = { ...size, name, devices, source, ledger, timeoutMs, env, signal, onWait };
  return leaseGpu(wait, calculator, (lease, samples, leasedBytes) => ({
    lease,
    leasedBytes,
    ...watching(lease.devices, samples),
    env: own ? {} : numberedEnvironment(lease.devices, samples),
  }));
}

/** Where else the job may be, since the version of its trainer is not known. */
function olderDevices(
  { recipe, settings, announcer }: Request,
  env: Environment,
  chosen: readonly GpuSample[],
  samples: GpuSample[],
): GpuSample[] {
  const own = recipe.ownDevices(settings);
  if (!own?.olderList) return [];
  const isNumbered = succeeds(() => allowedDevices(samples, undefined, env));
  const older = isNumbered ? allowedDevices(samples, undefined, env) : [];
  const others = older.filter((gpu) => !chosen.some(({ id }) => id === gpu.id));
  const named = (gpus: readonly GpuSample[]): string => gpus.map(({ index }) => index).join(', ');
  if (others.length > 0) {
    announcer.warn(
      'own-devices',
      `With this CUDA_VISIBLE_DEVICES, ${own.by} is GPU ${named(chosen)} to Ultralytics since July 2026, and GPU ${named(older)} to an older one. Both are watched, but the older one's has no lease. Set only one of the two.`,
    );
  }
  return others;
}
