import { awaitedCalculator, inlineCalculator, type Calculator } from '../background/calculator';
import { messageOf, WatchGpuError } from '../contract/error';
import type { Lease, WaitStatus } from '../contract/lease';
import { checkNumber } from '../contract/misuse';
import type { GpuSample } from '../contract/sample';
import { feedOf, type Feed } from '../contract/source';
import { formatDuration } from '../contract/units';
import { warn } from '../telemetry/warn';
import { feedFor } from '../watch/options';
import { Scheduler, type Registration } from './scheduler';
import { gpusOf, sizerFor, type LeaseOptions } from './sizer';
import { checkWaitOptions, type WaitOptions } from './options';
import { ledgerFolder, thisMachine, simulatedMachine } from './machine';
import { environmentFor } from './visible-devices';

/** A wait that may never end is told to a caller who has not asked, after this long. */
const SILENCE_MS = 60_000;

const machineSchedulers = new Map<string, Scheduler>();
const simulatedSchedulers = new WeakMap<Feed, Scheduler>();

/** Resolves with a lease when a GPU has room for the job. */
export function waitForGpu(options: WaitOptions): Promise<Lease> {
  checkWaitOptions(options);
  const calculator = feedFor(options).isSimulated ? inlineCalculator() : calculatorUntil(options.signal);
  return leaseGpu(options, calculator, (lease) => lease);
}

/** `options` have been checked. `resultOf` also gets all of the machine's GPUs, and each leased one's bytes. */
export function leaseGpu<Result>(
  options: LeaseOptions,
  calculator: Calculator,
  resultOf: (lease: Lease, samples: GpuSample[], bytes: number[]) => Result,
): Promise<Result> {
  const { signal, timeoutMs = Infinity } = options;
  if (signal?.aborted) return Promise.reject(abortedWait(signal));
  const feed = feedFor(options);
  const startedAt = feed.now();
  const needsOn = sizerFor(options, calculator);
  const tell = announcerFor(options);

  return new Promise((resolve, reject) => {
    const fail = (error: Error): void => {
      signal?.removeEventListener('abort', abort);
      void registration.leave().then(() => reject(error));
    };
    const abort = (): void => fail(abortedWait(signal!));
    const registration = schedulerFor(options).enter({
      name: options.name,
      gpus: gpusOf(options),
      deadline: startedAt + timeoutMs,
      needsOn,
      onFailure: (error) => fail(error as Error),
      onAdmitted(devices, bytes, samples) {
        signal?.removeEventListener('abort', abort);
        resolve(resultOf(leaseOf(registration, devices, bytes[0]!), samples, bytes));
      },
      onWaiting(status) {
        const waitedMs = feed.now() - startedAt;
        if (waitedMs < timeoutMs) return tell(status, waitedMs);
        fail(
          new WatchGpuError(
            'timed-out',
            `No GPU had room within ${formatDuration(timeoutMs / 1000)}. ${status.message}`,
          ),
        );
      },
    });
    signal?.addEventListener('abort', abort);
  });
}

/** Lets `watchgpu queue` name a job that runs with no lease. A fault of the ledger does not disturb it. */
export function labelJob(
  { name, source, ledger }: Pick<WaitOptions, 'name' | 'source' | 'ledger'>,
  pid: number,
): Pick<Registration, 'leave'> | null {
  if (name === undefined) return null;
  const registration = schedulerFor({ source, ledger }).label(name);
  void registration.attach(pid);
  return registration;
}

export function calculatorUntil(signal: AbortSignal | undefined): Calculator {
  return awaitedCalculator(signal && { signal, error: () => abortedWait(signal) });
}

function schedulerFor({ source, ledger }: WaitOptions): Scheduler {
  if (source !== undefined) {
    const feed = feedOf(source);
    if (!simulatedSchedulers.has(feed)) simulatedSchedulers.set(feed, new Scheduler(simulatedMachine(feed)));
    return simulatedSchedulers.get(feed)!;
  }
  const { folder, isDefault } = ledgerFolder(ledger);
  if (!machineSchedulers.has(folder)) machineSchedulers.set(folder, new Scheduler(thisMachine(folder, isDefault)));
  return machineSchedulers.get(folder)!;
}

function announcerFor({ onWait }: WaitOptions): (status: WaitStatus, waitedMs: number) => void {
  let told: WaitStatus['reason'] | null = null;
  return (status, waitedMs) => {
    const { reason, message } = status;
    if (reason === told) return;
    if (onWait) {
      told = reason;
      new Promise((resolve) => resolve(onWait(status))).catch((error) =>
        warn(`onWait threw: ${messageOf(error)}`, 'listener-threw'),
      );
    } else if (waitedMs >= SILENCE_MS && (reason === 'other-processes' || reason === 'driver')) {
      told = reason;
      warn(`waitForGpu is still waiting. ${message}`, 'still-waiting');
    }
  };
}

function leaseOf(registration: Registration, devices: GpuSample[], bytes: number): Lease {
  let released: Promise<void> | null = null;
  const release = (): Promise<void> => (released ??= registration.leave());
  return {
    device: devices[0]!,
    devices,
    env: environmentFor(devices),
    bytes,
    attach(pid) {
      checkNumber('pid', pid, { min: 1, integer: true });
      return released ?? registration.attach(pid);
    },
    release,
    [Symbol.asyncDispose]: release,
  };
}

function abortedWait(signal: AbortSignal): WatchGpuError {
  return new WatchGpuError('aborted', 'Waiting for a GPU was aborted by its signal.', { cause: signal.reason });
}
