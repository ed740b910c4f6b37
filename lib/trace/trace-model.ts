import { mkdtemp, readFile, rm, stat } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { WatchGpuError } from '../contract/error';
import type { Precision } from '../contract/job';
import { LARGEST_TRACE_BYTES, oversizeError, readTrace } from '../estimate/models/trace/read';
import { runTracer } from './python';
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
  const request = requestFrom(build, options);
  const folder = await mkdtemp(join(tmpdir(), 'watchgpu-trace-'));
  try {
    const path = join(folder, 'answer.json');
    const ending = await runTracer(request, path, options);
    const size = (await stat(path).catch(() => null))?.size;
    if (size === undefined) throw new WatchGpuError('trace-failed', ending);
    if (size > LARGEST_TRACE_BYTES) throw oversizeError('The trace');
    const answer = JSON.parse(await readFile(path, 'utf8')) as { trace: object } | { failure: string };
    if ('failure' in answer) throw new WatchGpuError('trace-failed', `The model cannot be traced. ${answer.failure}`);
    return readTrace(answer.trace);
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}
