import * as v from 'valibot';
import type { Environment } from '../contract/environment';
import type { Observation } from '../contract/estimate';
import type { Job } from '../contract/job';
import type { WaitStatus } from '../contract/lease';
import {
  CALLBACK,
  CHECKED_LATER,
  checkNumber,
  checkOptionalNumber,
  checkOptions,
  PATH,
  SIGNAL,
  TIME_LIMIT,
  wrongType,
} from '../contract/misuse';
import { Estimator } from '../estimate/estimator';
import { DEVICES } from '../watch/device-selection';
import { feedFor, type ReadOptions } from '../watch/options';
import { LONGEST_NAME } from './entry';

export interface WaitOptions extends ReadOptions {
  /** What will be trained. Give this or `freeBytes`. */
  job?: Job | undefined;
  /** What the job will take of each GPU, its CUDA context included. */
  freeBytes?: number | undefined;
  /** With `freeBytes`: how many GPUs. Default: 1. */
  gpus?: number | undefined;
  /** With `job`: what real runs showed. */
  observed?: readonly Observation[] | undefined;
  /** With `job`: a history file, whose runs of the same model are added to `observed`. */
  history?: string | undefined;
  /** Default: no limit. 0 looks once. */
  timeoutMs?: number | undefined;
  /** Called when the wait begins, and when its reason changes. */
  onWait?: ((status: WaitStatus) => unknown) | undefined;
  /** What `watchgpu queue` calls the job: up to 200 characters. */
  name?: string | undefined;
  /** The folder through which processes see each other's leases. Default: WATCHGPU_LEDGER, or one for this user. */
  ledger?: string | undefined;
  /** Where CUDA_VISIBLE_DEVICES and CUDA_DEVICE_ORDER are read. Default: `process.env`. */
  env?: Environment | undefined;
}

const NAME_RULE = `a string of 1 to ${LONGEST_NAME} characters`;
export const JOB_NAME = v.pipe(v.string(NAME_RULE), v.nonEmpty(NAME_RULE), v.maxLength(LONGEST_NAME, NAME_RULE));

const OPTIONS: Record<keyof WaitOptions, v.GenericSchema> = {
  ...v.entriesFromList(['job', 'freeBytes', 'gpus', 'observed'], CHECKED_LATER),
  history: PATH,
  devices: DEVICES,
  timeoutMs: TIME_LIMIT,
  onWait: CALLBACK,
  name: JOB_NAME,
  ledger: PATH,
  env: v.object({}, 'an object'),
  source: CHECKED_LATER,
  signal: SIGNAL,
};

export function checkWaitOptions(options: WaitOptions): void {
  checkOptions('waitForGpu', options, OPTIONS);
  feedFor(options);
  checkSize(options);
}

function checkSize({ job, freeBytes, gpus, observed }: WaitOptions): void {
  if ((job === undefined) === (freeBytes === undefined)) {
    throw new TypeError(`waitForGpu needs either job or freeBytes; got ${job === undefined ? 'neither' : 'both'}`);
  }
  if (job === undefined) {
    checkNumber('freeBytes', freeBytes, { min: 0 });
    checkOptionalNumber('gpus', gpus, { min: 1, integer: true });
    if (observed !== undefined) throw wrongType('observed', 'left out without a job', observed);
    return;
  }
  if (gpus !== undefined) throw wrongType('gpus', 'given as job.gpus when there is a job', gpus);
  // Observations default to the GPU that the job is held against, which is not known yet.
  new Estimator(job, { gpu: { totalBytes: 1 }, observed }, 'waitForGpu');
}
