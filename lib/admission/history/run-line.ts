// One line of a history file.
import type { Observation } from '../../contract/estimate';
import type { Job } from '../../contract/job';
import { checkNumber, checkOptionNames } from '../../contract/misuse';
import type { GpuSample } from '../../contract/sample';
import { parseJson } from '../../contract/schemas';
import { checkObservations } from '../../estimate/calibration/observations';
import { checkJob } from '../../estimate/job-check';
import { findModel } from '../../estimate/models';

export const HISTORY_VERSION = 1;
/** Every line of every version begins so. */
export const LINE_START = '{"watchgpu":"history",';

export type Findings = Omit<Observation, 'job' | 'gpu'>;

export interface PastRun extends Findings {
  job: Omit<Job, 'model'>;
  /** `freeBytes` is what the job had to itself. */
  gpu: Pick<GpuSample, 'name' | 'totalBytes' | 'freeBytes'>;
}

/** The same for every spelling of a name, and short for a config. */
export async function modelKey(model: Job['model']): Promise<string> {
  if (typeof model === 'string') return findModel(model).name;
  if ('parameters' in model) return `parameters:${model.parameters}`;
  const { createHash } = await import('node:crypto');
  return `sha256:${createHash('sha256').update(canonical(model)).digest('hex').slice(0, 32)}`;
}

export function runLine(model: string, run: PastRun, time: Date): string {
  checkRun(run);
  return `${JSON.stringify({ watchgpu: 'history', version: HISTORY_VERSION, time, model, ...run })}\n`;
}

/** Null for a line that is damaged, of another model or of a newer version. */
export function parseRun(line: string, model: string): PastRun | null {
  try {
    const fields = JSON.parse(line) as PastRun & Record<string, unknown>;
    if (fields.watchgpu !== 'history' || fields.version !== HISTORY_VERSION || fields.model !== model) return null;
    const run = { job: fields.job, gpu: fields.gpu, ...findingsOf(fields) };
    checkRun(run);
    return run;
  } catch {
    return null;
  }
}

export function findingsOf({ outcome, deviceBytes, reservedBytes, allocatedBytes }: Findings): Findings {
  // A run that ran out of memory never reached its peak.
  const findings = outcome === 'oom' ? { outcome } : { outcome, deviceBytes, reservedBytes, allocatedBytes };
  return Object.fromEntries(Object.entries(findings).filter(([, value]) => value !== undefined));
}

function checkRun({ job, gpu, ...findings }: PastRun): void {
  checkOptionNames(
    'job',
    job,
    Object.keys(job).filter((name) => name !== 'model'),
  );
  checkJob({ ...job, model: '' });
  checkObservations([findings]);
  checkNumber('gpu.totalBytes', gpu.totalBytes, { min: 1 });
  checkNumber('gpu.freeBytes', gpu.freeBytes, { min: 0, max: gpu.totalBytes });
}

/** Line ends, and the layout and key order of JSON, do not make another model. */
function canonical(value: unknown): string {
  return JSON.stringify(value, (key, part: unknown) => {
    if (key === 'config' && typeof part === 'string') {
      const text = part.trim().replace(/\r\n?/g, '\n');
      part = parseJson(text) ?? text;
    }
    if (typeof part !== 'object' || part === null || Array.isArray(part)) return part;
    return Object.fromEntries(Object.entries(part).sort(([a], [b]) => (a < b ? -1 : 1)));
  });
}
