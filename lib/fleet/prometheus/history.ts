// The memory history of a fleet, a page of GPUs at a time, so that neither side ever holds all of it.
import { figureOf } from './exporters';
import { aggregate, selector, type LabelFilter } from './promql';
import { BETWEEN_JOBS_BYTES, BETWEEN_JOBS_SHARE, type StepHistory } from './step-history';
import { isTooHeavy, type Client, type TimeRange } from './client';
import type { FleetGpu } from './roster';

const POINTS_A_PAGE = 75_000;
/** Each is named in the query. */
const MOST_GPUS_A_PAGE = 500;
/** Steep, because each page that is still too heavy may cost a whole timeout. */
const PAGE_SHRINK = 4;
/** So that Prometheus works on one page while the other is forecast. More would crowd out its other users. */
const PAGES_AT_ONCE = 2;

const stepsIn = ({ start, end, step }: TimeRange): number => Math.round((end - start) / step) + 1;

export async function readHistories(
  client: Client,
  gpus: readonly FleetGpu[],
  { labels, range }: { labels: LabelFilter; range: TimeRange },
  onHistory: (gpu: FleetGpu, history: StepHistory) => void,
): Promise<void> {
  const waiting = groupsOf(gpus);
  let pageSize = Math.min(MOST_GPUS_A_PAGE, Math.ceil(POINTS_A_PAGE / stepsIn(range)));
  let hasFailed = false;

  async function readPages(): Promise<void> {
    while (waiting.length > 0 && !hasFailed) {
      const page = waiting[0]!.splice(0, pageSize);
      if (waiting[0]!.length === 0) waiting.shift();
      try {
        for (const [gpu, history] of await readPage(client, page, labels, range)) onHistory(gpu, history);
      } catch (error) {
        hasFailed ||= page.length === 1 || !isTooHeavy(error);
        if (hasFailed) throw error;
        pageSize = Math.min(pageSize, Math.ceil(page.length / PAGE_SHRINK));
        waiting.unshift(page);
      }
    }
  }
  await Promise.all(Array.from({ length: PAGES_AT_ONCE }, readPages));
}

/** One selector can name only GPUs that have the same metrics, and are told apart by the same labels. */
function groupsOf(gpus: readonly FleetGpu[]): FleetGpu[][] {
  const groups = new Map<string, FleetGpu[]>();
  for (const gpu of gpus) {
    const key = [gpu.exporter.name, ...Object.keys(gpu.match)].join();
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key)!.push(gpu);
  }
  return [...groups.values()];
}

async function readPage(
  client: Client,
  page: readonly FleetGpu[],
  labels: LabelFilter,
  range: TimeRange,
): Promise<[FleetGpu, StepHistory][]> {
  const { exporter } = page[0]!;
  const queries = queriesFor(page, labels, range.step);
  const steps = stepsIn(range);
  const stepAt = (seconds: number): number => Math.round((seconds - range.start) / range.step);
  const histories = new Map<string | undefined, StepHistory>(
    page.map(({ sample }) => [sample.id, { stepSeconds: range.step, steps, peaksByJob: new Map(), lastEmptied: -1 }]),
  );

  for (const series of await client.range(queries.peaks, range)) {
    const peaksByJob = histories.get(exporter.identify(series.labels)?.id)?.peaksByJob;
    if (peaksByJob === undefined) continue;
    const job = exporter.jobLabels.map((name) => series.labels[name]).find(Boolean) ?? '';
    const peaks = peaksByJob.get(job) ?? new Float64Array(steps).fill(-1);
    peaksByJob.set(job, peaks);
    for (let i = 0; i < series.points.length; i += 2) {
      const step = stepAt(series.points[i]!);
      const bytes = figureOf(series.points[i + 1]!, exporter.peak);
      if (bytes !== null && bytes > (peaks[step] ?? Infinity)) peaks[step] = bytes;
    }
  }
  for (const series of await client.range(queries.emptyings, range)) {
    const history = histories.get(exporter.identify(series.labels)?.id);
    if (history) history.lastEmptied = Math.max(history.lastEmptied, stepAt(series.points.at(-2)!));
  }
  return page.map((gpu) => [gpu, histories.get(gpu.sample.id)!]);
}

function queriesFor(
  page: readonly FleetGpu[],
  labels: LabelFilter,
  step: number,
): Record<'peaks' | 'emptyings', string> {
  const { exporter, match } = page[0]!;
  const { peak, figures, identityLabels, jobLabels } = exporter;
  const ofPage = Object.fromEntries(
    Object.keys(match).map((name) => [name, [...new Set(page.map((gpu) => gpu.match[name]!))]]),
  );
  const overStep = (extreme: 'min' | 'max', metric: string, by: readonly string[]): string =>
    aggregate('max', by, `${extreme}_over_time(${selector(metric, labels, ofPage)}[${step}s])`);
  const [floor, top] = (['min', 'max'] as const).map((extreme) => overStep(extreme, figures.used.name, identityLabels));
  return {
    peaks: overStep('max', peak.name, [...identityLabels, ...jobLabels]),
    // Peaks hide the moment between two jobs. This is `isBetweenJobs`, left to Prometheus so that only those steps come.
    emptyings: `${floor} < clamp_max(${top} * ${BETWEEN_JOBS_SHARE}, ${BETWEEN_JOBS_BYTES / figures.used.scale})`,
  };
}
