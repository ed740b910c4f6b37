// Finds an attempt its GPUs. Trouble with the driver never keeps a job from running.
import { DRIVER_FAULTS } from '../contract/driver-errors';
import { WatchGpuError } from '../contract/error';
import type { Observation } from '../contract/estimate';
import type { Job } from '../contract/job';
import type { Lease } from '../contract/lease';
import type { GpuSample } from '../contract/sample';
import { readGpus } from '../watch/read-gpus';
import type { WaitOptions } from '../admission/options';
import { isReadable } from '../admission/room';
import { allowedDevices } from '../admission/visible-devices';
import { waitForGpu } from '../admission/wait-for-gpu';
import type { Announcer } from './announcer';
import type { RunOptions } from './options';
import type { Recipe, Settings } from './recipe';

export interface Place {
  lease: Lease | null;
  /** What to watch, as it was before the job. Empty for an unwatched attempt. */
  devices: readonly GpuSample[];
  env: Readonly<Record<string, string>>;
}

export interface Request {
  options: RunOptions;
  recipe: Recipe;
  settings: Settings;
  job: Job | null;
  observed: Observation[];
  announcer: Announcer;
  signal: AbortSignal;
}

type Size = Pick<WaitOptions, 'job' | 'observed' | 'freeBytes' | 'gpus'>;

const UNWATCHED: Place = { lease: null, devices: [], env: {} };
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

/** Null for a job of unknown size, which is left to take the GPUs that it would without us. */
function sizeOf({ options, recipe, settings, job, observed }: Request): Size | null {
  if (settings.room) return settings.room;
  const { gpus } = recipe;
  if (options.freeBytes !== undefined) return { freeBytes: options.freeBytes, gpus: gpus ?? 1 };
  if (gpus === null) return null;
  if (job) return { job, observed };
  return options.job?.gpus === undefined && options.devices === undefined ? null : { freeBytes: 0, gpus };
}

async function place(request: Request, size: Size | null): Promise<Place> {
  const { options, recipe, settings, announcer, signal } = request;
  const { devices, source, ledger, waitTimeoutMs: timeoutMs } = options;
  const { device } = recipe;
  if (device === 'cpu' || device?.startsWith('mps')) return UNWATCHED;
  // With -1, Ultralytics looks for an idle GPU by itself.
  const isLeasable = device === null || /^\d[\d,]*$/.test(device);
  const env = {
    ...recipe.env(settings),
    ...(device !== null && { CUDA_VISIBLE_DEVICES: isLeasable ? device : undefined }),
  };

  if (size === null || !isLeasable) {
    const allowed = allowedDevices(await readGpus({ source, signal }), devices, env);
    const fault = allowed.some(isReadable) ? null : allowed[0]!.error;
    if (fault) throw new WatchGpuError(fault.code, fault.message);
    return { lease: null, devices: allowed, env: {} };
  }
  const onWait: WaitOptions['onWait'] = (status) => announcer.emit({ type: 'waiting', ...status });
  const lease = await waitForGpu({ ...size, devices, source, ledger, timeoutMs, env, signal, onWait });
  return { lease, devices: lease.devices, env: device === null ? lease.env : {} };
}
