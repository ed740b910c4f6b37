// Which GPUs a job may be given, and the environment that gives it them.
import type { Environment } from '../contract/environment';
import { WatchGpuError } from '../contract/error';
import type { GpuSample } from '../contract/sample';
import { selectDevices, type DeviceSelectors } from '../watch/device-selection';

const UUID = /^(GPU|MIG)-/;

export const isMigInstance = ({ id }: GpuSample): boolean => /^MIG-|^gpu\d+-mig/.test(id);

export function allowedDevices(
  samples: GpuSample[],
  selectors: DeviceSelectors | undefined,
  env: Environment,
): GpuSample[] {
  const { selected, error } = selectDevices(samples, selectors);
  if (error) throw error;
  const visible = visibleDevices(samples, env);
  // Only its UUID selects a MIG instance.
  const allowed = selected.filter((gpu) => visible.includes(gpu) && (UUID.test(gpu.id) || !isMigInstance(gpu)));
  if (allowed.length > 0) return allowed;
  const known = selected.map(({ index, id }) => `${index} (${id})`).join(', ');
  const cause = env.CUDA_VISIBLE_DEVICES === undefined ? 'CUDA can select' : `${setting(env)} allows`;
  throw new WatchGpuError('no-visible-device', `${cause} none of these GPUs: ${known}. Change it, or unset it.`);
}

export function environmentFor(devices: readonly GpuSample[]): Record<string, string> {
  if (devices.every(({ id }) => UUID.test(id))) return { CUDA_VISIBLE_DEVICES: devices.map(({ id }) => id).join(',') };
  return { CUDA_VISIBLE_DEVICES: devices.map(({ index }) => index).join(','), CUDA_DEVICE_ORDER: 'PCI_BUS_ID' };
}

/** By number, since Ultralytics and DeepSpeed cannot take a UUID. Only a MIG instance has none. */
export function numberedEnvironment(
  devices: readonly GpuSample[],
  samples: readonly GpuSample[],
): Record<string, string> {
  if (devices.some(isMigInstance)) return environmentFor(devices);
  const indices = indicesOf(samples.filter(isNumbered));
  const numbers = devices.map(({ index }) => indices.indexOf(index));
  return { CUDA_VISIBLE_DEVICES: numbers.join(','), CUDA_DEVICE_ORDER: 'PCI_BUS_ID' };
}

/** CUDA does not number the GPUs that it may not open. */
function isNumbered({ error }: GpuSample): boolean {
  return error?.code !== 'no-permission';
}

function indicesOf(samples: readonly GpuSample[]): number[] {
  return [...new Set(samples.map(({ index }) => index))];
}

/**
 * As in CUDA, an invalid entry ends the list, and so does a change between numbers and UUIDs; a duplicate allows nothing.
 * A UUID may be cut to a unique prefix. A GPU's number allows all of its MIG instances.
 */
function visibleDevices(samples: GpuSample[], env: Environment): GpuSample[] {
  if (env.CUDA_VISIBLE_DEVICES === undefined) return samples;
  const entries = `${env.CUDA_VISIBLE_DEVICES}`.split(',').map((entry) => entry.trim());
  const usable = samples.filter(isNumbered);
  if (usable.length === 0) return samples;
  const isByUuid = UUID.test(entries[0]!);
  const visible: GpuSample[] = [];
  for (const entry of entries) {
    const named = isByUuid ? withUuid(usable, entry) : withOrdinal(usable, entry);
    if (named[0] === undefined) break;
    if (visible.includes(named[0])) return [];
    visible.push(...named);
  }
  const isOrderKnown = env.CUDA_DEVICE_ORDER === 'PCI_BUS_ID' || areAlike(usable);
  if (isByUuid || isOrderKnown || visible.length === 0 || visible.length === usable.length) return visible;
  throw new WatchGpuError(
    'ambiguous-devices',
    `${setting(env)} is ambiguous: these GPUs differ, and CUDA then numbers them by speed, not as nvidia-smi does. ` +
      'Set CUDA_DEVICE_ORDER=PCI_BUS_ID to use the numbers of nvidia-smi, or list UUIDs.',
  );
}

function withUuid(samples: GpuSample[], prefix: string): GpuSample[] {
  if (!UUID.test(prefix)) return [];
  const matches = samples.filter(({ id }) => id.toLowerCase().startsWith(prefix.toLowerCase()));
  return matches.length === 1 ? matches : matches.filter(({ id }) => id.length === prefix.length);
}

function withOrdinal(samples: GpuSample[], entry: string): GpuSample[] {
  const indices = indicesOf(samples);
  // Like CUDA, parseInt ignores whatever follows the digits.
  return samples.filter(({ index }) => index === indices[parseInt(entry, 10)]);
}

function areAlike(samples: GpuSample[]): boolean {
  const cards = samples.filter((sample) => !isMigInstance(sample) && sample.error === null);
  return new Set(cards.map(({ name, totalBytes }) => name ?? totalBytes)).size <= 1;
}

function setting(env: Environment): string {
  return `CUDA_VISIBLE_DEVICES=${JSON.stringify(env.CUDA_VISIBLE_DEVICES)}`;
}
