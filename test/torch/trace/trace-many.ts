import { readFileSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { requestFrom, type TraceOptions } from '../../../lib/trace/request';
import { ROOT, run } from '../../support/fake';
import { scratchFolder } from '../../support/scratch';
import type { Traced } from '../../support/traced';

export const PYTHON = process.env.WATCHGPU_PYTHON ?? 'python3';
export const TIMEOUT_MS = 900_000;

export interface Case extends TraceOptions {
  build: string;
  /** The argument of `build`. */
  buildFor?: object;
  /** A job to measure directly as well. */
  measure?: object;
}

export type Answer = { trace: object; failure?: string; measured: Traced; seconds: number };

/** Files are named from this folder. */
export async function traceMany(cases: Record<string, Case>): Promise<Record<string, Answer>> {
  const requests = Object.entries(cases).map(([name, { build, buildFor, measure, loss, ...options }]) => {
    const request = requestFrom(join(__dirname, build), { ...options, loss: loss && join(__dirname, loss) });
    return [name, { request, buildFor, measure }];
  });
  return answersTo(Object.fromEntries(requests));
}

export async function answersTo<Result = Answer>(requests: Record<string, object>): Promise<Record<string, Result>> {
  const folder = scratchFolder();
  const [source, target] = [join(folder, 'cases.json'), join(folder, 'answers.json')];
  writeFileSync(source, JSON.stringify(requests));
  const env = { ...process.env, PYTHONPATH: ['python', 'test/estimate/tracing'].join(delimiter) };
  const args = ['-B', join(__dirname, 'trace_many.py'), source, target];
  const { code, stderr } = await run(PYTHON, args, env, ROOT, TIMEOUT_MS);
  if (code !== 0) throw new Error(stderr);
  return JSON.parse(readFileSync(target, 'utf8'));
}
