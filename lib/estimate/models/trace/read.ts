// Opens a trace, and refuses one that is not whole.
import { messageOf, WatchGpuError } from '../../../contract/error';
import { formatBytes, MiB } from '../../../contract/units';
import { damageInDryRun, DRY_RUN_FORMAT, DRY_RUN_VERSION, type DryRunFile } from './dry-run/format';
import { damageIn, TRACE_FORMAT, TRACE_VERSION, type TraceFile } from './format';

export const LARGEST_TRACE_BYTES = 128 * MiB;
const REMAKE = 'Make it again with `watchgpu trace`.';

/** Also true of the text of one that was cut short. */
export function isTrace(file: object | string): boolean {
  return [TRACE_FORMAT, DRY_RUN_FORMAT].some((format) =>
    typeof file === 'string' ? file.includes(`"${format}"`) : (file as TraceFile).format === format,
  );
}

export function readTrace(given: object | string, subject = 'The trace'): TraceFile | DryRunFile {
  const refuse = (reason: string): WatchGpuError => new WatchGpuError('bad-trace', `${subject} ${reason}`);
  const trace = Object(typeof given === 'string' ? parse(given, refuse) : given) as TraceFile | DryRunFile;
  if (!isTrace(trace)) {
    const origin = 'traceEvents' in trace ? "is a profiler's timeline, and " : '';
    throw refuse(`${origin}was not written by \`watchgpu trace\`: its "format" is not "${TRACE_FORMAT}".`);
  }
  const newest = trace.format === DRY_RUN_FORMAT ? DRY_RUN_VERSION : TRACE_VERSION;
  if (typeof trace.version === 'number' && trace.version > newest) {
    throw refuse(
      `has version ${trace.version}, and this watchgpu reads up to ${newest}. Update watchgpu, or trace the model again.`,
    );
  }
  const damage = trace.format === DRY_RUN_FORMAT ? damageInDryRun(trace) : damageIn(trace);
  if (damage !== null) throw refuse(`cannot be used: ${damage}.`);
  return trace;
}

export function oversizeError(subject: string): WatchGpuError {
  const limit = formatBytes(LARGEST_TRACE_BYTES);
  return new WatchGpuError('bad-trace', `${subject} is over the limit of ${limit}. Trace fewer precisions or layers.`);
}

function parse(text: string, refuse: (reason: string) => WatchGpuError): unknown {
  if (text.length > LARGEST_TRACE_BYTES) throw oversizeError('The trace');
  // This also takes off a byte order mark.
  const trimmed = text.trim();
  try {
    return JSON.parse(trimmed);
  } catch (error) {
    if (trimmed === '') throw refuse(`is empty. ${REMAKE}`);
    if (isTrace(trimmed)) throw refuse(`is cut short or damaged (${messageOf(error)}). ${REMAKE}`);
    throw refuse('is not JSON in UTF-8. Give the content of a file that `watchgpu trace` wrote, not its name.');
  }
}
