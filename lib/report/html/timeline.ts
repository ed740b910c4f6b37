// The charts of one device of a recording.
import type { RecordedDevice, RecordedEvent, RecordedForecast, Recording } from '../../contract/recording';
import { GiB } from '../../contract/units';
import { describeDevice } from '../replay-view';
import type { LineChart, Point, Tone } from './charts';
import type { Markup } from './markup';
import { chart, limitAt, section } from './sections';

interface Axis {
  title: string;
  /** How much of the recording's `at` makes one unit. */
  unit: number;
}

/** More would be a grey wash. */
const MOST_EPOCH_LINES = 60;
const MOST_MARKS = 12;
/** A far-off forecast must leave the recording a third of the chart. */
const FURTHEST_AHEAD = 3;
const MEMORY_NAMES = { device: 'used', reserved: 'reserved by PyTorch', allocated: 'allocated by PyTorch' };

export function timelineSection(recording: Recording, device: RecordedDevice): Markup | null {
  const { series, epochEnds, capacityBytes } = device;
  const { title, unit } = axisOf(recording);
  const forecast = device.firstWarning ?? device.forecast;
  const end = Math.max(recording.endsAt, Math.min(forecast?.fullAt.high ?? 0, FURTHEST_AHEAD * recording.endsAt));
  const shared = {
    kind: 'line',
    xTitle: title,
    xRange: [(series[0]?.at ?? 0) / unit, end / unit],
  } satisfies Partial<LineChart>;
  const memory = series.map(({ at, usedBytes }) => ({ x: at / unit, y: usedBytes === null ? null : usedBytes / GiB }));
  const load = series.map(({ at, utilizationPercent }) => ({ x: at / unit, y: utilizationPercent }));
  const stride = Math.ceil(epochEnds.length / MOST_EPOCH_LINES);
  const ruled = epochEnds.filter((_, i) => (i + 1) % stride === 0);
  const every = ruled[1] ? Math.max(1, ruled[1].completed - ruled[0]!.completed) : 1;
  const events = recording.events.filter((event) => 'id' in event && event.id === device.id);

  const memoryChart: LineChart = {
    ...shared,
    unit: 'GiB',
    line: { label: MEMORY_NAMES[recording.memory], points: memory },
    band: forecast
      ? band(forecast, device.firstWarning ? 'forecast at the first warning' : 'forecast', end, unit)
      : undefined,
    limit: limitAt('capacity', capacityBytes),
    epochEnds: recording.axis === 'epochs' ? undefined : { every, at: ruled.map(({ at }) => at / unit) },
    marks: marks(events, unit),
  };
  const isKnown = (points: Point[]): boolean => points.some(({ y }) => y !== null);
  return section(
    [describeDevice(device), device.name].filter(Boolean).join(': '),
    isKnown(memory) ? chart('Memory over the run', memoryChart) : null,
    isKnown(load)
      ? chart('Utilization over the run', { ...shared, unit: '% busy', line: { label: 'utilization', points: load } })
      : null,
  );
}

export function labelOf(event: RecordedEvent): { label: string; tone: Tone } {
  if (event.type === 'oom-risk')
    return { label: `OOM ${event.level}`, tone: event.level === 'critical' ? 'bad' : 'warning' };
  if (event.type === 'bottleneck') return { label: event.kind, tone: 'note' };
  if (event.type !== 'risk-cleared') return { label: event.type, tone: 'note' };
  if (event.outcome === 'averted') return { label: event.type, tone: 'good' };
  return event.outcome === 'came-true'
    ? { label: 'memory had filled', tone: 'bad' }
    : { label: 'job gone', tone: 'note' };
}

function axisOf({ axis, endsAt }: Recording): Axis {
  if (axis !== 'seconds') return { title: axis, unit: 1 };
  if (endsAt > 3 * 3600) return { title: 'hours', unit: 3600 };
  return endsAt > 180 ? { title: 'minutes', unit: 60 } : { title: 'seconds', unit: 1 };
}

/** The first risks come before any other event. The page lists them all. */
function marks(events: readonly RecordedEvent[], unit: number): LineChart['marks'] {
  const rank = ({ type }: RecordedEvent): number => (type === 'oom-risk' ? 0 : 1);
  return events
    .filter(({ type }) => type !== 'epoch')
    .toSorted((a, b) => rank(a) - rank(b))
    .slice(0, MOST_MARKS)
    .map((event) => ({ x: event.at / unit, ...labelOf(event) }))
    .sort((a, b) => a.x - b.x);
}

function band(
  { at, usedBytes, capacityBytes, fullAt }: RecordedForecast,
  label: string,
  end: number,
  unit: number,
): LineChart['band'] {
  const path = (full: number, until: number): Point[] =>
    [at, Math.min(full, end), Math.min(until, end)].map((x) => ({
      x: x / unit,
      y: (x >= full ? capacityBytes : usedBytes + ((capacityBytes - usedBytes) * (x - at)) / (full - at)) / GiB,
    }));
  const { low, expected, high } = fullAt;
  return { label, low: path(high, high), high: path(low, high), expected: path(expected, expected) };
}
