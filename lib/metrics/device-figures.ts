import type { DeviceStatus } from '../contract/events';
import { METRIC } from '../contract/metric-names';
import { SEVERITY } from '../watch/trend/outlook';

interface DeviceFigure {
  name: string;
  help: string;
  /** Null leaves the series out. */
  read: (device: DeviceStatus) => number | null;
}

export const DEVICE_FIGURES: readonly DeviceFigure[] = [
  { name: METRIC.used, help: 'GPU memory in use, as nvidia-smi shows it.', read: ({ sample }) => sample.usedBytes },
  { name: METRIC.free, help: 'GPU memory that can still be taken.', read: ({ sample }) => sample.freeBytes },
  {
    name: METRIC.total,
    help: 'GPU memory, with what the driver reserves.',
    read: ({ sample }) => sample.totalBytes,
  },
  {
    name: METRIC.utilization,
    help: 'Share of the time in which a kernel ran, from 0 to 1.',
    read: ({ sample }) => (sample.utilizationPercent === null ? null : sample.utilizationPercent / 100),
  },
  {
    name: METRIC.creep,
    help: 'Sustained growth of GPU memory; 0 when it is stable.',
    read: ({ trend, growthBytesPerSecond }) => (trend === 'stable' ? 0 : growthBytesPerSecond),
  },
  {
    name: METRIC.timeToFull,
    help: 'Expected time until GPU memory is full, while it creeps. The job may end first.',
    read: ({ secondsLeft }) => secondsLeft?.expected ?? null,
  },
  { name: METRIC.risk, help: 'Risk of running out of memory: 0 ok, 1 warning, 2 critical.', read: riskLevel },
];

function riskLevel({ trend, level, hostRam }: DeviceStatus): number | null {
  const severity = Math.max(SEVERITY[level], SEVERITY[hostRam?.level ?? 'ok']);
  return severity === 0 && trend === 'unknown' ? null : severity;
}
