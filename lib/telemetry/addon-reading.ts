import type { RawDevice, RawPlace, RawReading } from '../../types/addon';
import { driverError, NVML_NOT_SUPPORTED, NVML_SUCCESS, nvmlError } from '../contract/driver-errors';
import type { WatchGpuError } from '../contract/error';
import { blankSample, type GpuSample } from '../contract/sample';
import { throttleReasons } from '../formats/throttle';
import { withUnifiedMemory } from './host-memory';
import { withCheckedName } from './process-names';

const NVML_FUNCTION_NOT_FOUND = 13;

export function readingError({ status, devices }: RawReading): WatchGpuError | null {
  if (status !== NVML_SUCCESS) return nvmlError(status);
  return devices.length === 0 ? driverError('no-gpu') : null;
}

export function placeName({ index, migSlot }: RawPlace): string {
  return migSlot === null ? `gpu${index}` : `gpu${index}-mig${migSlot}`;
}

export function toSample(device: RawDevice): GpuSample {
  const { status, memory, powerMilliwatts } = device;
  const sample = blankSample('nvml', Date.now(), device.index, legible(device.uuid) ?? placeName(device));
  sample.name = legible(device.name);
  sample.utilizationPercent = device.utilizationPercent;
  sample.temperatureC = device.temperatureC;
  sample.powerWatts = powerMilliwatts === null ? null : powerMilliwatts / 1000;
  sample.throttleReasons = throttleReasons(device.throttleMask);
  sample.processes = device.processes.map((process) => withCheckedName({ ...process, name: legible(process.name) }));

  if (status === NVML_NOT_SUPPORTED || memory?.totalBytes === 0) return withUnifiedMemory(sample);
  if (memory !== null) return Object.assign(sample, memory, { peakUsedBytes: memory.usedBytes });
  if (status !== NVML_FUNCTION_NOT_FOUND) sample.error = nvmlError(status).toJSON();
  return sample;
}

// Some WSL2 drivers give names that are not text.
function legible(text: string): string | null {
  return text === '' || text.includes('\uFFFD') ? null : text;
}
