// From the options of one wait to what it asks of each GPU.
import type { Calculator } from '../background/calculator';
import { JobSizer } from '../background/job-sizer';
import { WatchGpuError } from '../contract/error';
import type { Observation } from '../contract/estimate';
import { outOfRange } from '../contract/misuse';
import type { GpuSample } from '../contract/sample';
import { MOST_OBSERVATIONS } from '../estimate/calibration/observations';
import type { Need } from './entry';
import { recallRuns } from './history/history-file';
import { withoutWild } from './history/plausibility';
import { cardsOf, needsOf, type Demand } from './needs';
import type { WaitOptions } from './options';
import type { Waiter } from './scheduler';
import { allowedDevices } from './visible-devices';

export interface LeaseOptions extends WaitOptions {
  /** The lease takes up to this much where there is room, for a job that will grow into it. */
  mostBytes?: number | undefined;
}

export function gpusOf({ job, gpus }: WaitOptions): number {
  return job?.gpus ?? gpus ?? 1;
}

export function sizerFor(options: LeaseOptions, calculator: Calculator): Waiter['needsOn'] {
  // Copied now, since a caller's loop may change them for its next call.
  const { freeBytes, history, source, mostBytes = 0 } = options;
  const [job, devices, given = []] = [
    options.job && { ...options.job },
    options.devices?.slice(),
    options.observed?.slice(),
  ];
  const { CUDA_VISIBLE_DEVICES, CUDA_DEVICE_ORDER } = options.env ?? process.env;
  const gpus = gpusOf(options);
  // From the first call, so that a GPU which fails for a while does not end the wait.
  let allowed: GpuSample[] | undefined;
  let remembered: Observation[] | undefined;
  let latest: { cards: string; needs: Need[] } | undefined;

  const demandOf = (runs: Observation[]): Demand => {
    if (job === undefined) return { gpus, freeBytes: freeBytes! };
    const observed = [...given, ...runs].slice(0, MOST_OBSERVATIONS);
    return { gpus, sizer: new JobSizer(job, observed, calculator), isObserved: observed.length > 0 };
  };

  return async function needsOn(samples, baselines, isStuck): Promise<Need[]> {
    if (source !== undefined && samples.some((sample) => sample.source !== 'simulated')) {
      const accepted = "left out, or mockNvml()'s: only this machine's GPUs can be leased";
      throw outOfRange('source', accepted, samples[0]!.source);
    }
    allowed ??= allowedDevices(samples, devices, { CUDA_VISIBLE_DEVICES, CUDA_DEVICE_ORDER });
    remembered ??= job && history !== undefined ? (await recallRuns(history, job, calculator)).observed : [];
    const demand = demandOf(remembered);
    const cards = cardsOf(demand, allowed, baselines, isStuck);
    const key = cards.map(({ baselineBytes, isAsEmpty }) => `${baselineBytes} ${isAsEmpty}`).join();
    try {
      if (latest?.cards !== key) latest = { cards: key, needs: await needsOf(demand, allowed, cards) };
      return latest.needs.map((need) => ({ ...need, wantedBytes: Math.max(need.wantedBytes, mostBytes) }));
    } catch (error) {
      const isRefused = job && error instanceof WatchGpuError && error.code === 'never-fits';
      const plausible = isRefused && (await withoutWild(job, remembered, calculator));
      if (!plausible) throw error;
      remembered = plausible;
      return needsOn(samples, baselines, isStuck);
    }
  };
}
