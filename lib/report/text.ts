import { printable } from '../contract/printable';
import type { GpuSample } from '../contract/sample';
import { formatBytes } from '../contract/units';

const BLOCKS = '▁▂▃▄▅▆▇█';
/** So that a flat series with a little noise is drawn flat. */
const LEAST_SPARKLINE_RANGE = 64 * 2 ** 20;

export { printable };

export function orUnknown<Value>(value: Value | null, format: (value: Value) => string): string {
  return value === null ? 'unknown' : format(value);
}

export function sparkline(values: readonly (number | null)[]): string {
  const known = values.filter((value) => value !== null);
  const lowest = Math.min(...known);
  const range = Math.max(Math.max(...known) - lowest, LEAST_SPARKLINE_RANGE);
  return values
    .map((value) => (value === null ? ' ' : BLOCKS[Math.round(((value - lowest) / range) * (BLOCKS.length - 1))]))
    .join('');
}

export function deviceTitle({ index, host, name, source }: GpuSample): string {
  const note = {
    nvml: '',
    prometheus: '  [via Prometheus]',
    'nvidia-smi': '  [via nvidia-smi]',
    'trainer-log': '',
    simulated: '  [simulated]',
  }[source];
  return printable(`GPU ${index}${host === undefined ? '' : ` of ${host}`}  ${name ?? 'unknown model'}${note}`);
}

export function describeMemory({ usedBytes, totalBytes, freeBytes, unifiedMemory }: GpuSample): string {
  if (usedBytes === null) return 'unknown';
  const rest = `of ${orUnknown(totalBytes, formatBytes)}, ${orUnknown(freeBytes, formatBytes)} free`;
  return `${formatBytes(usedBytes)} ${rest}${unifiedMemory ? ' (shared with the host)' : ''}`;
}

export function describeLoad({ utilizationPercent, temperatureC, powerWatts, throttleReasons }: GpuSample): string {
  const throttles = throttleReasons?.filter((reason) => reason !== 'idle') ?? [];
  const parts = [
    utilizationPercent !== null && `${utilizationPercent}% busy`,
    temperatureC !== null && `${temperatureC} °C`,
    powerWatts !== null && `${Math.round(powerWatts)} W`,
    throttles.length > 0 && `held back by ${throttles.join(', ')}`,
  ];
  return parts.filter(Boolean).join(', ') || 'unknown';
}
