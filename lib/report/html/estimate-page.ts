import type { Estimate, Plan } from '../../contract/estimate';
import { GiB } from '../../contract/units';
import { estimateFacts, estimateHeadline, assumptionLines } from '../estimate-view';
import type { Point } from './charts';
import type { Markup } from './markup';
import type { Page } from './page';
import { breakdownSection, chart, limitAt, list, remedyList, section, table } from './sections';

export interface EstimateFindings {
  subject: string;
  batchSize: number;
  estimate: Estimate;
  plan: Plan | null;
  /** The same job at another batch size. Null where no other can be simulated. */
  estimateAt: ((batchSize: number) => Estimate) | null;
}

const TONES = { fits: 'good', tight: 'warning', oom: 'bad' } as const;
const BATCHES_DRAWN = 12;

export function estimatePage(findings: EstimateFindings): Page {
  const { subject, estimate, plan } = findings;
  const largest = plan && findings.estimateAt && String(plan.maxBatchSize || 'none');
  const hasNoRemedy = plan?.remedies.length === 0 && estimate.verdict !== 'fits';
  return {
    subject: 'an estimate, not a measurement',
    headline: estimateHeadline(subject, estimate),
    tone: estimate.verdict ? TONES[estimate.verdict] : 'note',
    sections: [
      section('Figures', table([...estimateFacts(estimate), ['Largest batch that fits', largest]])),
      breakdownSection(estimate),
      section('Any one of these makes it fit', remedyList(plan?.remedies ?? [])),
      section('What to try', list(hasNoRemedy ? ['No known change or GPU makes it fit.'] : [])),
      section('Memory by batch size', batchChart(findings)),
      section('Assumed', list(assumptionLines(estimate.assumptions))),
    ],
  };
}

function batchChart({ batchSize, estimate, plan, estimateAt }: EstimateFindings): Markup | null {
  const largest = plan?.maxBatchSize ?? 0;
  const last = Math.max(batchSize, largest);
  if (last === 1 || !estimateAt) return null;
  const spread = Array.from({ length: BATCHES_DRAWN }, (_, i) => Math.ceil(((i + 1) * last) / BATCHES_DRAWN));
  const batches = [...new Set([1, batchSize, largest || 1, ...spread])].sort((a, b) => a - b);
  const estimates = batches.map(estimateAt);
  const points = (bytesOf: (estimate: Estimate) => number): Point[] =>
    estimates.map((each, i) => ({ x: batches[i]!, y: bytesOf(each) / GiB }));
  return chart('Estimated GPU memory by batch size', {
    kind: 'line',
    xTitle: 'batch size',
    xRange: [1, last],
    unit: 'GiB',
    line: { label: 'estimate', points: points(({ deviceBytes }) => deviceBytes) },
    band: { label: 'range', low: points(({ range }) => range.lowBytes), high: points(({ range }) => range.highBytes) },
    limit: limitAt('available', estimate.gpu?.availableBytes),
    marks: [
      ...(largest > 0 && largest !== batchSize
        ? [{ x: largest, label: 'largest that fits', tone: 'good' as const }]
        : []),
      { x: batchSize, label: 'this job', tone: estimate.verdict ? TONES[estimate.verdict] : 'note' },
    ],
  });
}
