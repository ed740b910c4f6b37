import type { AllocatorStatus, Assessment, DeviceStatus } from '../contract/events';
import type { GpuSample } from '../contract/sample';
import { formatBytes } from '../contract/units';
import { describeRate, describeStep, describeTimeLeft } from '../watch/warnings/advice';
import { describeLoad, describeMemory, deviceTitle, orUnknown, printable, sparkline } from './text';

export interface ViewLine {
  text: string;
  tone?: 'bold' | 'green' | 'yellow' | 'red';
}

const row = (label: string, text: string, tone?: ViewLine['tone']): ViewLine => ({
  text: `  ${label.padEnd(9)}${printable(text)}`,
  tone,
});

/** One reading, for `watchgpu status`. */
export function sampleView(sample: GpuSample): ViewLine[] {
  return [
    { text: deviceTitle(sample), tone: 'bold' },
    row('id', sample.id),
    ...(sample.error ? [row('error', sample.error.message, 'red')] : []),
    row('memory', describeMemory(sample)),
    row('load', describeLoad(sample)),
    ...processRows(sample, Infinity),
  ];
}

/** A device in the live view. `peaks` are its latest samples, oldest first. */
export function statusView(status: DeviceStatus, peaks: readonly (number | null)[], mostProcesses: number): ViewLine[] {
  const { sample, error, hostRam, epochsCompleted, totalEpochs } = status;
  const step = describeStep(status);
  const epochs =
    epochsCompleted > 0 || totalEpochs !== null ? `  ${epochsCompleted} of ${totalEpochs ?? '?'} epochs done` : '';
  return [
    { text: deviceTitle(sample) + epochs + (step === null ? '' : `  ${step}`), tone: 'bold' },
    ...(error ? [row('error', error.message, 'red')] : []),
    row('memory', `${describeMemory(sample)}; ${describeLoad(sample)}`),
    row('', sparkline(peaks)),
    ...trendRows(status, status.lowHeadroom ? ', nearly full' : ''),
    ...(status.allocator ? [allocatorRow(status.allocator, status.steps)] : []),
    ...(status.bottlenecks.length > 0
      ? [row('slowed', status.bottlenecks.map(({ kind }) => kind).join(', '), 'yellow')]
      : []),
    ...(hostRam
      ? [
          row('host RAM', `${formatBytes(hostRam.usedBytes)}, ${formatBytes(hostRam.freeBytes)} free`),
          ...trendRows(hostRam, ''),
        ]
      : []),
    ...processRows(sample, mostProcesses),
  ];
}

function allocatorRow({ state, floorBytes, reservedBytes }: AllocatorStatus, steps: number | null): ViewLine {
  const figures = `${formatBytes(floorBytes)} between steps, ${formatBytes(reservedBytes)} reserved`;
  return row('PyTorch', `${state}: ${figures}${steps === null ? '' : `, step ${steps}`}`);
}

function trendRows(assessment: Assessment, note: string): ViewLine[] {
  const { trend, level } = assessment;
  const tone = ({ ok: undefined, warning: 'yellow', critical: 'red' } as const)[level];
  if (trend !== 'creep') return [row('trend', trend + note, tone)];
  return [
    row('trend', `creep, ${describeRate(assessment)}${level === 'ok' ? '' : ` (${level})`}`, tone),
    row('full in', describeTimeLeft(assessment), tone),
  ];
}

function processRows({ processes }: GpuSample, most: number): ViewLine[] {
  const largest = processes.toSorted((a, b) => (b.usedBytes ?? 0) - (a.usedBytes ?? 0)).slice(0, most);
  const rows = largest.map(({ pid, name, kind, usedBytes }) =>
    row(
      'process',
      `${String(pid).padEnd(8)}${orUnknown(usedBytes, formatBytes).padStart(10)}  ${name ?? 'unknown'} (${kind})`,
    ),
  );
  return processes.length > most ? [...rows, row('', `and ${processes.length - largest.length} more processes`)] : rows;
}
