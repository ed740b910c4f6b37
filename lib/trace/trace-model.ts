import { mkdtemp, readFile, rm, stat, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { WatchGpuError } from '../contract/error';
import type { Precision } from '../contract/job';
import { LARGEST_TRACE_BYTES, oversizeError, readTrace } from '../estimate/models/trace/read';
import { runTracer, type PythonOptions } from './python';
import { requestFrom, type TraceOptions } from './request';

/** Plain JSON, for `{ model: { trace } }`. Its other fields are private to its version. */
export interface Trace {
  version: number;
  /** The model's class. */
  name: string;
  torchVersion: string;
  /** Why the model could not run in a precision. */
  failures: Partial<Record<Precision, string>>;
}

/** Records a training pass of a PyTorch model, with no GPU. `build` is like `net.py:build`, and that file is run. */
export async function traceModel(build: string, options: TraceOptions): Promise<Trace> {
  return traceOf(requestFrom(build, options), options);
}

export async function traceOf(request: object, options: PythonOptions): Promise<Trace> {
  const folder = await mkdtemp(join(tmpdir(), 'watchgpu-trace-'));
  try {
    const [requestPath, path] = [join(folder, 'request.json'), join(folder, 'answer.json')];
    await writeFile(requestPath, JSON.stringify(request));
    const ending = await runTracer('config' in request ? 'config' : 'files', [requestPath, path], options);
    const size = (await stat(path).catch(() => null))?.size;
    if (size === undefined) throw new WatchGpuError('trace-failed', ending);
    if (size > LARGEST_TRACE_BYTES) throw oversizeError('The trace');
    const answer = JSON.parse(await readFile(path, 'utf8')) as { trace: object } | { failure: string };
    if ('failure' in answer) throw new WatchGpuError('trace-failed', `The model cannot be traced. ${answer.failure}`);
    return readTrace(answer.trace) as Trace;
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}
