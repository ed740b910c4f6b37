import type { WatchEvent } from '../contract/events';
import type { RecordedDevice, RecordedEvent, Recording } from '../contract/recording';
import { formatBytes, formatDuration } from '../contract/units';
import { describeRate, describeStep } from '../watch/warnings/advice';
import type { ViewLine } from './device-view';
import { eventLines, leakLines } from './event-lines';
import { orUnknown, printable, sparkline } from './text';

const SPARKLINE_WIDTH = 60;
const FORMATS: Record<Recording['format'], string> = {
  watchgpu: 'A watchgpu recording',
  'nvidia-smi-query': 'nvidia-smi CSV',
  'nvidia-smi-table': 'nvidia-smi tables',
  'nvidia-smi-dmon': 'nvidia-smi dmon',
  'trainer-log': "A trainer's log",
  gpustat: 'gpustat',
  'gpustat-json': 'gpustat JSON',
  wandb: 'W&B system metrics',
  'named-column': 'A table of metrics',
};
const MEMORY: Record<Recording['memory'], string> = {
  device: 'peak',
  reserved: 'peak reserved by PyTorch',
  allocated: 'peak allocated by PyTorch',
};

/** What the watcher would have said and when, then each device. Epochs are only counted. */
export function replayView(recording: Recording): ViewLine[] {
  const said = recording.events.filter(({ type }) => type !== 'epoch');
  return [
    { text: title(recording) },
    ...recording.notes.map((note) => ({ text: `Note: ${printable(note)}` })),
    { text: '' },
    ...(said.length === 0 ? [{ text: 'The watcher would have raised nothing.' }] : []),
    ...said.flatMap((event) => timedLines(event, recording)),
    ...recording.devices.flatMap((device) => [{ text: '' }, ...deviceLines(device, recording)]),
    ...leakLines(recording.leaks).flatMap((line) => [{ text: '' }, line]),
  ];
}

/** A place on the recording's axis, in words. */
export function describePlace(at: number, axis: Recording['axis']): string {
  if (axis !== 'seconds') return axis === 'epochs' ? `epoch ${Math.round(at)}` : `reading ${Math.round(at) + 1}`;
  const seconds = Math.round(at);
  const pad = (value: number): string => String(Math.floor(value) % 60).padStart(2, '0');
  return `${Math.floor(seconds / 3600)}:${pad(seconds / 60)}:${pad(seconds)}`;
}

export function describeDevice({ index, host }: RecordedDevice): string {
  return `GPU ${index}${host === undefined ? '' : ` of ${host}`}`;
}

/** One look at a card is no peak. A trainer's one figure is. */
export function isSnapshot({ samples, peakUsedBytes }: RecordedDevice, memory: Recording['memory']): boolean {
  return memory === 'device' && samples === 1 && peakUsedBytes !== null;
}

function title(recording: Recording): string {
  const { format, isSimulated, axis, endsAt, startTime, epochsCompleted, totalEpochs } = recording;
  const facts = [
    axis === 'seconds' && formatDuration(endsAt),
    axis === 'readings' && `${endsAt + 1} ${endsAt === 0 ? 'reading' : 'readings'}`,
    startTime !== null && !isSimulated && `from ${dateOf(startTime, format)}`,
    epochsCompleted > 0 && `${epochsCompleted} of ${totalEpochs ?? '?'} epochs done`,
    describeStep(recording),
  ].filter(Boolean);
  return `${isSimulated ? 'SIMULATED. ' : ''}${[FORMATS[format], ...facts].join(', ')}.`;
}

/** Other files' times are as their machine's clock showed them. */
function dateOf(time: number, format: Recording['format']): string {
  return `${new Date(time).toISOString().slice(0, 19).replace('T', ' ')}${format === 'watchgpu' ? ' UTC' : ''}`;
}

function timedLines(event: RecordedEvent, { axis, endsAt }: Recording): ViewLine[] {
  const width = describePlace(endsAt, axis).length + 2;
  return eventLines(event as WatchEvent).map((line, i) => ({
    ...line,
    text: (i === 0 ? describePlace(event.at, axis) : '').padEnd(width) + line.text,
  }));
}

function deviceLines(device: RecordedDevice, { axis, memory, isSimulated }: Recording): ViewLine[] {
  const { id, host, name, peakUsedBytes, capacityBytes, meanUtilizationPercent: busy, trend, forecast } = device;
  const room = capacityBytes === null ? '' : ` of ${formatBytes(capacityBytes)}`;
  const measure = isSnapshot(device, memory)
    ? 'at its one reading,'
    : MEMORY[peakUsedBytes === null ? 'device' : memory];
  const facts = [
    `${measure} ${orUnknown(peakUsedBytes, formatBytes)}${room}`,
    trend === 'creep' ? `growing by ${describeRate(device)}` : `trend ${trend}`,
    forecast !== null && forecast.level !== 'ok' && `full at about ${describePlace(forecast.fullAt.expected, axis)}`,
    busy !== null && `${Math.round(busy)}% busy`,
  ].filter(Boolean);
  const label = [
    describeDevice(device),
    host === undefined && /mig/i.test(id) && id,
    name,
    isSimulated && '[simulated]',
  ]
    .filter(Boolean)
    .join('  ');
  return [
    { text: printable(`${label}: ${facts.join(', ')}`) },
    ...(peakUsedBytes === null || device.series.length < 2 ? [] : [{ text: `  ${sparkline(peaksOf(device))}` }]),
    ...device.suspectedBottlenecks.flatMap((suspected) => [
      { text: '  Seen too briefly to be sure; if it goes on like this:' },
      ...eventLines({ type: 'bottleneck', ...suspected } as WatchEvent).map((line) => ({
        ...line,
        text: `  ${line.text}`,
      })),
    ]),
  ];
}

function peaksOf({ series }: RecordedDevice): (number | null)[] {
  const width = Math.min(SPARKLINE_WIDTH, series.length);
  const peaks = Array<number | null>(width).fill(null);
  series.forEach(({ usedBytes }, i) => {
    const place = Math.floor((i * width) / series.length);
    if ((usedBytes ?? -1) > (peaks[place] ?? -1)) peaks[place] = usedBytes;
  });
  return peaks;
}
