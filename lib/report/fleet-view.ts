import type { FleetDevice, FleetForecast } from '../fleet/forecast-fleet';
import { deviceName } from '../watch/warnings/advice';
import type { ViewLine } from './device-view';
import { printable } from './text';

type Judged = Pick<FleetDevice, 'trend' | 'level' | 'source' | 'error'>;

/** The GPUs that need attention, most urgent first, and a count of the rest. */
export function fleetView({ devices }: FleetForecast): ViewLine[] {
  const line = (kind: string, text: string, { id }: FleetDevice, tone?: ViewLine['tone']): ViewLine => ({
    text: `${kind.padEnd(10)}${printable(`${text} [${id}]`)}`,
    tone,
  });
  const creeping = devices
    .filter((device) => device.trend === 'creep')
    .sort((a, b) => +(a.level === 'ok') - +(b.level === 'ok') || a.secondsLeft!.expected - b.secondsLeft!.expected);
  return [
    ...creeping.map((device) =>
      device.level === 'ok'
        ? line('creep', device.message!, device)
        : line(device.level.toUpperCase(), device.message!, device, device.level === 'critical' ? 'red' : 'yellow'),
    ),
    ...devices.flatMap((device) =>
      device.error ? line('silent', `${deviceName(device)}: ${device.error.message}`, device) : [],
    ),
    fleetSummary(devices),
  ];
}

export function fleetSummary(devices: readonly Judged[]): ViewLine {
  const stateOf = ({ trend, level, error }: Judged): string => {
    if (error) return 'not read';
    return level === 'ok' ? { creep: 'creeping', stable: 'stable', unknown: 'unknown' }[trend] : 'at risk';
  };
  const states = devices.map(stateOf);
  const counts = ['at risk', 'creeping', 'stable', 'unknown', 'not read'].map(
    (state) => `${states.filter((one) => one === state).length} ${state}`,
  );
  const simulated = devices.filter((device) => device.source === 'simulated').length;
  const fleet = `${devices.length} ${devices.length === 1 ? 'GPU' : 'GPUs'}${simulated ? ` (${simulated} simulated)` : ''}`;
  return { text: `${fleet}: ${counts.join(', ')}.`, tone: 'bold' };
}
