// Which GPUs there are, and their latest figures.
import { WatchGpuError } from '../../contract/error';
import { blankSample, type GpuSample } from '../../contract/sample';
import { figureOf, type Exporter, type Figure, type Identity } from './exporters';
import { aggregate, selector, type LabelFilter } from './promql';
import type { Client } from './client';

export interface FleetGpu {
  sample: GpuSample;
  exporter: Exporter;
  match: Identity['match'];
}

export interface Scope {
  exporters: readonly Exporter[];
  labels: LabelFilter;
}

interface Entry {
  identity: Identity;
  description: ReturnType<Exporter['describe']>;
  figures: Partial<Record<Figure, number>>;
}

/** A GPU that has gone silent is listed this long, with an error, and then taken to have left the fleet. */
const REMEMBERED = '1h';

const STALE = {
  code: 'stale-reading',
  message: 'Prometheus has no current reading of its memory. Check the GPU, and that its exporter is scraped.',
} as const;

// Made at first use, since it loads megabytes of locale data.
let collator: Intl.Collator | undefined;
const byName = (a: string, b: string): number =>
  (collator ??= new Intl.Collator('en', { numeric: true })).compare(a, b);

/** In order of host and index, and not empty. All share one `time`: the one given, or else Prometheus's present. */
export async function readRoster(client: Client, { exporters, labels }: Scope, time?: number): Promise<FleetGpu[]> {
  const gpus = new Map<string, FleetGpu>();
  let seconds = time === undefined ? undefined : time / 1000;
  for (const exporter of exporters) {
    const roster = `last_over_time(${selector(exporter.roster, labels)}[${REMEMBERED}])`;
    const names = [...exporter.identityLabels, ...exporter.descriptionLabels];
    const entries = new Map<string, Entry>();
    for (const series of await client.instant(aggregate('max', names, roster), seconds)) {
      const identity = exporter.identify(series.labels);
      if (identity) entries.set(identity.id, { identity, description: exporter.describe(series.labels), figures: {} });
      seconds ??= series.points[0];
    }
    if (entries.size === 0) continue;
    await addFigures(entries, client, { exporter, labels, seconds: seconds! });
    for (const [id, entry] of entries) {
      if (gpus.get(id)?.sample.error === null) continue;
      gpus.set(id, { sample: toSample(entry, seconds!), exporter, match: entry.identity.match });
    }
  }
  if (gpus.size === 0) throw emptyFleet(exporters, client);
  return [...gpus.values()].sort(
    ({ sample: a }, { sample: b }) => byName(a.host ?? '', b.host ?? '') || a.index - b.index || byName(a.id, b.id),
  );
}

async function addFigures(
  entries: ReadonlyMap<string, Entry>,
  client: Client,
  { exporter, labels, seconds }: { exporter: Exporter; labels: LabelFilter; seconds: number },
): Promise<void> {
  for (const figure of Object.keys(exporter.figures) as Figure[]) {
    const metric = exporter.figures[figure]!;
    // Never a sum: pods that share a GPU each have a series, with the whole GPU's figure or their part of it.
    const operator = figure === 'free' ? 'min' : 'max';
    const query = aggregate(operator, exporter.identityLabels, selector(metric.name, labels));
    for (const series of await client.instant(query, seconds)) {
      const identity = exporter.identify(series.labels);
      const [entry, value] = [identity && entries.get(identity.id), figureOf(series.points[1]!, metric)];
      if (!identity || !entry || value === null) continue;
      entry.figures[figure] = Math[operator](value, entry.figures[figure] ?? value);
      // The roster also has the addresses that the exporter had before.
      entry.identity = identity;
    }
  }
}

function toSample({ identity: { id, host }, description, figures }: Entry, seconds: number): GpuSample {
  const { used = null, free = null, total = null, reserved, utilization, temperature = null, power = null } = figures;
  const source = description.isSimulated ? 'simulated' : 'prometheus';
  return {
    ...blankSample(source, Math.round(seconds * 1000), description.index, id),
    ...(host !== undefined && { host }),
    name: description.name,
    totalBytes: total ?? (used === null || free === null || reserved === undefined ? null : used + free + reserved),
    usedBytes: used,
    freeBytes: free,
    peakUsedBytes: used,
    utilizationPercent: utilization === undefined ? null : Math.round(utilization),
    temperatureC: temperature,
    powerWatts: power,
    error: used === null ? { ...STALE } : null,
  };
}

function emptyFleet(exporters: readonly Exporter[], { warnings }: Client): WatchGpuError {
  const metrics = exporters.map((exporter) => exporter.roster).join(' or ');
  const said = warnings.size > 0 ? ` It warned: ${[...warnings].join('; ')}` : '';
  const advice = 'Check that it scrapes "watchgpu serve" or dcgm-exporter, and any labels that were asked for.';
  return new WatchGpuError('no-gpu', `Prometheus has no ${metrics} from the last hour. ${advice}${said}`);
}
