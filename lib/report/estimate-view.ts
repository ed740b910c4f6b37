import type { Breakdown, Estimate, Plan } from '../contract/estimate';
import type { Remedy } from '../contract/remedy';
import { forShell } from '../contract/printable';
import { formatBytes } from '../contract/units';
import type { ViewLine } from './device-view';
import { printable } from './text';

const BAR_WIDTH = 40;
const VERDICTS = {
  fits: { words: 'fits', tone: 'green' },
  tight: { words: 'is tight', tone: 'yellow' },
  oom: { words: 'runs out of memory', tone: 'red' },
} as const;

export function estimateView(
  subject: string,
  estimate: Estimate,
  plan: Plan | null,
  largest = String(plan?.maxBatchSize || 'none'),
): ViewLine[] {
  const { deviceBytes, breakdown, peakLines = [], assumptions, verdict } = estimate;
  const [memory = '', ...facts] = estimateFacts(estimate).map(([label, text]) => label.padEnd(12) + text);
  const lines = [
    '',
    memory,
    ...breakdownBars(breakdown, deviceBytes),
    ...facts,
    ...(peakLines.length > 0 ? ['', 'Held at the peak, by the line that made it:'] : []),
    ...peakLines.map(({ file, line, bytes }) => `  ${formatBytes(bytes).padStart(10)}  ${file}:${line}`),
    ...(plan ? ['', `Largest batch size that fits: ${largest}`] : []),
    ...(plan?.remedies.length ? ['', 'Any one of these makes it fit:', ...plan.remedies.flatMap(remedyLines)] : []),
    ...(plan?.remedies.length === 0 && estimate.verdict !== 'fits' ? ['No known change or GPU makes it fit.'] : []),
    '',
    'Assumed:',
    ...assumptionLines(assumptions).map((text) => `  ${text}`),
  ];
  const headline: ViewLine = {
    text: printable(estimateHeadline(subject, estimate)),
    tone: verdict ? VERDICTS[verdict].tone : 'bold',
  };
  return [headline, ...lines.map((text) => ({ text: printable(text) }))];
}

export function estimateHeadline(subject: string, { verdict, gpu, caveats }: Estimate): string {
  const without = caveats.length > 0 ? ` Not counted: ${caveats.join('; ')}.` : '';
  if (verdict === null) return `${subject}; add --gpu for a verdict.${without}`;
  const where = `${gpu?.name ?? 'the GPU'}, which has ${formatBytes(gpu!.availableBytes!)} for it`;
  return `${verdict.toUpperCase()}: ${subject} ${VERDICTS[verdict].words} on ${where}.${without}`;
}

export function estimateFacts({ deviceBytes, range, host, parameters }: Estimate): [label: string, text: string][] {
  return [
    ['GPU memory', `${formatBytes(deviceBytes)} (${formatBytes(range.lowBytes)} to ${formatBytes(range.highBytes)})`],
    ['Host RAM', `${formatBytes(host.ramBytes)}, of which ${formatBytes(host.pinnedBytes)} is pinned`],
    ['Parameters', parameters.toLocaleString('en-US')],
  ];
}

export function remedyLines(remedy: Remedy): string[] {
  const typed = typedForm(remedy);
  return [`  - ${remedy.text}`, ...(typed ? [`      ${typed}`] : [])];
}

/** What to add to the command line; empty if the change is made elsewhere. */
export function typedForm({ args = [], env = {} }: Remedy): string {
  return [...Object.entries(env).map(([name, value]) => `${name}=${value}`), ...args.map(forShell)].join(' ');
}

/** Each part's bar starts where the one above ends, so together they read as one bar. */
function breakdownBars(breakdown: Breakdown, totalBytes: number): string[] {
  let beforeBytes = 0;
  return (Object.entries(breakdown) as [string, number][]).map(([key, bytes]) => {
    const start = Math.round((BAR_WIDTH * beforeBytes) / totalBytes);
    const end = Math.round((BAR_WIDTH * (beforeBytes += bytes)) / totalBytes);
    const bar = '█'
      .repeat(end - start)
      .padStart(end, '·')
      .padEnd(BAR_WIDTH, '·');
    return `  ${key.replace('Bytes', '').padEnd(12)}${formatBytes(bytes).padStart(10)}  ${bar}`;
  });
}

/** The defaults of options share a line; each sentence has its own. */
export function assumptionLines(assumptions: readonly string[]): string[] {
  const isDefault = (text: string): boolean => /^\w+: \S+$/.test(text);
  const lines = [assumptions.filter(isDefault).join(', '), ...assumptions.filter((text) => !isDefault(text))];
  return lines.filter(Boolean);
}
