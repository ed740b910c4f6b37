import { Gauge, type Registry, type RegistryContentType } from 'prom-client';
import type { DeviceStatus } from '../contract/events';
import { checkOptionalNumber, checkOptionNames, wrongType } from '../contract/misuse';
import type { GpuSample } from '../contract/sample';
import { METRIC } from '../contract/metric-names';
import type { Watcher } from '../watch/watcher';
import { DEVICE_FIGURES } from './device-figures';
import { RecentPeak } from './recent-peak';

export interface MetricsOptions {
  /** A prom-client registry, such as its global `register`. */
  registry: Pick<Registry<RegistryContentType>, 'registerMetric' | 'getSingleMetric' | 'removeSingleMetric'>;
  /** How long a peak is shown. Keep it above the slowest scraper's interval. Default: two minutes. */
  peakWindowMs?: number | undefined;
}

export interface MetricsRegistration {
  /** Takes the metrics out of the registry. It is idempotent, and does not stop the watcher. */
  unregister(): void;
}

type Series = [labels: Record<string, string | number>, value: number | null];

/** Twice Prometheus's default scrape interval. */
const DEFAULT_PEAK_WINDOW_MS = 120_000;
const LONGEST_PEAK_WINDOW_MS = 3_600_000;

/** Shows a watcher's figures in a registry. A scrape reads what the watcher already has, never the driver. */
export function registerMetrics(watcher: Watcher, options: MetricsOptions): MetricsRegistration {
  checkArguments(watcher, options);
  const { registry, peakWindowMs = DEFAULT_PEAK_WINDOW_MS } = options;

  const peaks = new Map<string, RecentPeak>();
  const notePeak = ({ id, time, peakUsedBytes }: GpuSample): void => {
    if (peakUsedBytes === null) return;
    if (!peaks.has(id)) peaks.set(id, new RecentPeak(peakWindowMs));
    peaks.get(id)!.add(time, peakUsedBytes);
  };
  const gauges = gaugesOf(readableDevices(watcher), peaks);
  for (const device of watcher.status()) notePeak(device.sample);
  watcher.on('sample', notePeak);
  for (const metric of gauges.values()) registry.registerMetric(metric);

  return {
    unregister() {
      watcher.off('sample', notePeak);
      for (const [name, metric] of gauges) {
        if (registry.getSingleMetric(name) === metric) registry.removeSingleMetric(name);
      }
    },
  };
}

function checkArguments(watcher: Watcher, options: MetricsOptions): void {
  if (typeof (watcher as Partial<Watcher> | null)?.status !== 'function') {
    throw wrongType('watcher', 'what watchGpu() returns', watcher);
  }
  checkOptionNames('registerMetrics', options, ['registry', 'peakWindowMs']);
  checkOptionalNumber('peakWindowMs', options.peakWindowMs, { min: 1, max: LONGEST_PEAK_WINDOW_MS });
  const { registry } = options;
  if (typeof (registry as Partial<Registry> | null)?.registerMetric !== 'function') {
    throw wrongType('registry', 'a prom-client registry', registry);
  }
  const taken = Object.values(METRIC).find((name) => registry.getSingleMetric(name) !== undefined);
  if (taken !== undefined) {
    throw new TypeError(`registry already has ${taken}. It can show one watcher at a time: unregister the other first`);
  }
}

/** A registry collects all its gauges in one tick, so they share one status. */
function readableDevices(watcher: Watcher): () => DeviceStatus[] {
  let devices: DeviceStatus[] | null = null;
  return () => {
    if (devices === null) queueMicrotask(() => (devices = null));
    return (devices ??= watcher.isStopped ? [] : watcher.status().filter((device) => device.error === null));
  };
}

function gaugesOf(devices: () => DeviceStatus[], peaks: ReadonlyMap<string, RecentPeak>): Map<string, Gauge> {
  const byDevice = (read: (device: DeviceStatus) => number | null) => (): Series[] =>
    devices().map((device) => [{ id: device.id }, read(device)]);
  return new Map([
    gauge(METRIC.up, 'Whether any GPU can be read: 1 or 0.', [], () => [[{}, Number(devices().length > 0)]]),
    gauge(METRIC.info, 'Names a GPU and the source of its figures; always 1.', ['id', 'index', 'name', 'source'], () =>
      devices().map(({ id, index, name, source }) => [{ id, index, name: name ?? '', source }, 1]),
    ),
    gauge(
      METRIC.peak,
      'Most GPU memory in use within the peak window, or since the last scrape if that is longer.',
      ['id'],
      byDevice(({ id, sample }) => (sample.usedBytes === null ? null : (peaks.get(id)?.scrape() ?? null))),
    ),
    ...DEVICE_FIGURES.map(({ name, help, read }) => gauge(name, help, ['id'], byDevice(read))),
  ]);
}

function gauge(name: string, help: string, labelNames: string[], read: () => Series[]): [string, Gauge] {
  const metric = new Gauge({
    name,
    help,
    labelNames,
    registers: [],
    // The workers of a cluster all see the same GPUs, so their figures must not be added up.
    aggregator: 'max',
    collect() {
      this.reset();
      for (const [labels, value] of read()) if (value !== null) this.set(labels, value);
    },
  });
  return [name, metric];
}
