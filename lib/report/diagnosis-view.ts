import type { Cause, Diagnosis, Phase } from '../contract/diagnosis';
import { formatBytes } from '../contract/units';
import { describeHolder } from '../diagnose/leak-wording';
import type { ViewLine } from './device-view';
import { remedyLines } from './estimate-view';
import { printable } from './text';

const HEADLINES: Readonly<Record<Cause, string>> = {
  capacity: 'The job is too large for the GPU',
  fragmentation: 'GPU memory was free, but in pieces',
  'other-process': 'Another process holds the GPU memory',
  creep: 'GPU memory grew as the job ran',
  'oversized-allocation': 'One allocation is too large',
  'memory-cap': 'The job met a limit below the size of the GPU',
  'pinned-host-memory': 'Pinned host memory ran out',
  'host-ram': 'Host RAM ran out',
  'shared-memory': 'Shared memory ran out',
  'device-oom-unspecified': 'The GPU ran out of memory, and the log does not say why',
  'not-memory': 'No memory failure',
  unknown: 'The log does not show the cause',
};
const PHASES: Readonly<Record<Phase, string | null>> = {
  load: 'loading the model',
  forward: 'the forward pass',
  backward: 'the backward pass',
  optimizer: "the optimizer's step",
  validation: 'validation',
  dataloader: 'loading data',
  unknown: null,
};

export function diagnosisView(diagnosis: Diagnosis): ViewLine[] {
  const { cause, summary, evidence, holders, remedies, wontHelp } = diagnosis;
  const width = String(evidence.at(-1)?.line).length;
  const section = (title: string[], lines: string[]): string[] => (lines.length > 0 ? ['', ...title, ...lines] : []);
  const body = [
    '',
    summary,
    ...section(
      [],
      diagnosisFacts(diagnosis).map(([label, text]) => `${label.padEnd(8)}${text}`),
    ),
    ...section(
      ['Evidence:'],
      evidence.map(({ line, text }) => `  ${String(line).padStart(width)}: ${text}`),
    ),
    ...section(
      ['The largest holders at that moment:'],
      holders.map((holder) => `  - ${describeHolder(holder)}`),
    ),
    ...section(['What to try:'], remedies.flatMap(remedyLines)),
    ...section(
      ['What will not help:'],
      wontHelp.map((text) => `  - ${text}`),
    ),
  ];
  return [
    { text: diagnosisHeadline(diagnosis), tone: cause === 'not-memory' ? 'bold' : 'red' },
    ...body.map((text) => ({ text: printable(text) })),
  ];
}

export function diagnosisHeadline({ cause, isCertain }: Diagnosis): string {
  const doubt = isCertain || cause === 'device-oom-unspecified' || cause === 'unknown' ? '' : ', probably';
  return `${HEADLINES[cause]}${doubt} (${cause}).`;
}

export function diagnosisFacts({ phase, program, job, gpu }: Diagnosis): [label: string, text: string][] {
  const settings = Object.entries(job ?? {})
    .filter(([, value]) => typeof value !== 'object' || Array.isArray(value))
    .map(([name, value]) => `${name}: ${[value as string].flat().join(' x ')}`);
  const rows = {
    Program: program,
    During: PHASES[phase],
    Job: settings.join(', '),
    GPU: [gpu?.name, gpu?.totalBytes && formatBytes(gpu.totalBytes)].filter(Boolean).join(', '),
  };
  return Object.entries(rows).flatMap(([label, text]) => (text ? [[label, text]] : []));
}
