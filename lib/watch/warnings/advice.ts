// What the events say, and what they advise.
import type { Estimate } from '../../contract/estimate';
import type { GrowthRate, Holder, RiskCause, StepForecast, StepPosition, TimeLeft } from '../../contract/events';
import type { Interval } from '../../contract/forecast';
import { printable } from '../../contract/printable';
import type { Remedy } from '../../contract/remedy';
import type { GpuSample } from '../../contract/sample';
import { formatBytes, formatDuration, formatEpochs, formatSteps, MiB } from '../../contract/units';
import type { Outlook } from '../trend/outlook';

type Rates = GrowthRate & Partial<StepForecast>;

/** Restart with a quarter of the job's life to spare. */
const RESTART_SHARE = 0.75;

export const FIND_RETAINED_TENSORS: Remedy = {
  id: 'find-retained-tensors',
  text: 'Look for tensors kept between steps, such as a loss or metric stored without .item() or .detach().',
};

export function deviceName({ index, host, source }: Pick<GpuSample, 'index' | 'host' | 'source'>): string {
  const place = host === undefined ? '' : ` of ${printable(host)}`;
  return `${source === 'simulated' ? 'simulated ' : ''}GPU ${index < 0 ? '?' : index}${place}`;
}

export function describeRate({ growthBytesPerEpoch, growthBytesPerSecond, growthBytesPerStep }: Rates): string {
  if (growthBytesPerStep) {
    const isSmall = growthBytesPerStep < MiB;
    return isSmall
      ? `${formatBytes(1000 * growthBytesPerStep)} in 1000 steps`
      : `${formatBytes(growthBytesPerStep)} a step`;
  }
  if (growthBytesPerEpoch !== null) return `${formatBytes(growthBytesPerEpoch)} an epoch`;
  const perMinute = 60 * (growthBytesPerSecond ?? 0);
  return perMinute >= 2 ** 20 ? `${formatBytes(perMinute)} a minute` : `${formatBytes(60 * perMinute)} an hour`;
}

export function describeTimeLeft({ epochsLeft, secondsLeft, stepsLeft }: TimeLeft & Partial<StepForecast>): string {
  const range = ({ low, expected, high }: Interval, format: (value: number) => string): string =>
    `${format(expected)} (${format(low).replace(/ (?:epoch|step)s?$/, '')} to ${format(high)})`;
  const counted = stepsLeft ? range(stepsLeft, formatSteps) : epochsLeft && range(epochsLeft, formatEpochs);
  if (counted === null) return secondsLeft === null ? 'an unknown time' : range(secondsLeft, formatDuration);
  return counted + (secondsLeft === null ? '' : `, about ${formatDuration(secondsLeft.expected)}`);
}

export function describeStep({ stepsCompleted, totalSteps }: StepPosition): string | null {
  return stepsCompleted === null ? null : `step ${stepsCompleted} of ${totalSteps ?? '?'}`;
}

export function creepMessage(subject: string, rates: Rates, process: Holder | null): string {
  return `${subject} is growing by ${describeRate(rates)}${process ? `, in ${processName(process)}` : ''}.`;
}

export function riskMessage(
  subject: string,
  outlook: Outlook & Partial<StepForecast>,
  cause: RiskCause,
  process: Holder | null,
  position?: StepPosition,
): string {
  const caveat = cause === 'other-process' ? "The growth is not this job's." : 'A smaller batch would only delay it.';
  const place = position?.totalSteps ? ` The job is at ${describeStep(position)}.` : '';
  return `${creepMessage(subject, outlook, process)} It will run out in ${describeTimeLeft(outlook)}.${place} ${caveat}`;
}

export function lowHeadroomMessage(sample: GpuSample, freeBytes: number, largest: Holder | undefined): string {
  const holder = largest?.usedBytes
    ? ` The largest holder is ${processName(largest)}, with ${formatBytes(largest.usedBytes)}.`
    : '';
  return `Memory on ${deviceName(sample)} is nearly full but not growing: ${formatBytes(freeBytes)} is free.${holder}`;
}

export function capacityMessage(room: GpuSample, { deviceBytes, range }: Estimate): string {
  const need = `${formatBytes(deviceBytes)} (${formatBytes(range.lowBytes)} to ${formatBytes(range.highBytes)})`;
  const others = room.usedBytes ? `, beside ${formatBytes(room.usedBytes)} that is taken` : '';
  return `The job is estimated at ${need}, and ${deviceName(room)} has ${formatBytes(room.freeBytes!)} for it${others}.`;
}

export function remediesFor(cause: RiskCause, outlook: Outlook, process: Holder | null): Remedy[] {
  if (cause === 'other-process') {
    const neighbour = process ? processName(process) : 'the other processes on this GPU';
    return [
      { id: 'stop-neighbour', text: `Stop or move ${neighbour}.` },
      { id: 'use-another-gpu', text: 'Save a checkpoint and resume on a GPU that the job has to itself.' },
    ];
  }
  if (cause === 'host-ram') {
    return [
      {
        id: 'find-retained-objects',
        text: 'Look for lists or caches that grow, in the training loop and in the data set.',
      },
      {
        id: 'fewer-workers',
        text: 'Use fewer data loader workers, and turn off persistent_workers and caching in RAM.',
      },
      restartRemedy(outlook),
      { id: 'raise-memory-limit', text: 'Give the job or its container more RAM.' },
    ];
  }
  return [
    { id: 'collect-garbage', text: 'Collect garbage after each epoch: gc.collect(), then torch.cuda.empty_cache().' },
    restartRemedy(outlook),
    { ...FIND_RETAINED_TENSORS },
    { id: 'update-framework', text: 'Update the framework: the leak may be its own, and fixed.' },
  ];
}

function restartRemedy({ lifetimeEpochs, secondsLeft }: Outlook): Remedy {
  const id = 'restart-from-checkpoint';
  if (lifetimeEpochs === null || lifetimeEpochs < 1) {
    return { id, text: `Restart from a checkpoint within ${formatDuration(RESTART_SHARE * (secondsLeft?.low ?? 0))}.` };
  }
  const everyEpochs = Math.max(1, Math.floor(RESTART_SHARE * lifetimeEpochs));
  return { id, text: `Restart from a checkpoint every ${formatEpochs(everyEpochs)}.`, everyEpochs };
}

export function processName({ pid, name }: Holder): string {
  // A process chooses its own name, and messages end up in terminals.
  return name === null ? `process ${pid}` : `process ${pid} (${printable(name)})`;
}
