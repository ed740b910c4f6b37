// The lines that python/probe writes. docs/probe.md describes them.
import { LEAK_KINDS, type HeldMemory, type Leak } from '../contract/leak';
import {
  isAmount,
  isCount,
  isFlag,
  isText,
  listOf,
  oneOf,
  optional,
  orNull,
  parseJson,
  shape,
} from '../contract/shape';

const PROBE_VERSION = 1;

export interface ProbedDevice {
  /** CUDA's, within the process. */
  index: number;
  uuid: string | null;
  allocatedBytes: number;
  reservedBytes: number;
  peakAllocatedBytes: number;
  splitBytes: number;
  retries: number;
  /** These three are of allocated memory since the previous line. `stepBytes` is its least at the end of a step. */
  lowBytes: number;
  highBytes: number;
  stepBytes: number | null;
}

export interface LeakFacts extends Pick<
  Leak,
  'memory' | 'kind' | 'holder' | 'keptAt' | 'madeAt' | 'keptBytes' | 'holdsGraph'
> {
  /** The same in every rank, and from one report to the next. */
  key: string;
  growthBytes: number;
  /** A job with no optimizer is followed by its loader. */
  per: 'step' | 'batch';
  /** Ends of epochs through which it has grown. */
  epochs: number;
  /** Other holders that are counted with it. */
  alike: number;
  /** It is a deque with a `maxlen`, or its keeper compares its length with something. */
  isBounded: boolean;
  /** Most of it is what a graph has saved for a backward pass that never ran. */
  holdsActivations: boolean;
  /** Most of it lies outside the views that are kept. */
  holdsViews: boolean;
  /** Most of it would still be kept without the graph. */
  outweighsGraph?: boolean;
}

export interface ProbeReport {
  pid: number;
  /** Null where PyTorch is too old to count them. */
  steps: number | null;
  /** Finished passes over a DataLoader that fed a step. */
  passes: number;
  hasEnded: boolean;
  devices: ProbedDevice[];
  /** Those that stand. A probe that cannot name leaks leaves it out. */
  leaks?: LeakFacts[] | undefined;
  /** In the last report of a process that died for want of memory. */
  holders?: HeldMemory[] | undefined;
}

const isMemory = oneOf('gpu', 'host');
const isLine = orNull(shape({ file: isText, line: isCount }));
const isLeak = shape({
  key: isText,
  kind: oneOf(...LEAK_KINDS),
  memory: isMemory,
  holder: orNull(isText),
  keptAt: isLine,
  madeAt: isLine,
  growthBytes: isAmount,
  per: oneOf('step', 'batch'),
  keptBytes: isAmount,
  epochs: isCount,
  alike: isCount,
  isBounded: isFlag,
  holdsGraph: isFlag,
  holdsActivations: isFlag,
  holdsViews: isFlag,
  outweighsGraph: optional(isFlag),
});
const isHolder = shape({ memory: isMemory, holder: isText, bytes: isAmount, holdsGraph: isFlag, frameAt: isLine });

export const isProbeReport = shape({
  pid: isCount,
  steps: orNull(isCount),
  passes: isCount,
  hasEnded: isFlag,
  devices: listOf(
    shape({
      index: isCount,
      uuid: orNull(isText),
      allocatedBytes: isAmount,
      reservedBytes: isAmount,
      peakAllocatedBytes: isAmount,
      splitBytes: isAmount,
      retries: isCount,
      lowBytes: isAmount,
      highBytes: isAmount,
      stepBytes: orNull(isAmount),
    }),
  ),
  leaks: optional(listOf(isLeak)),
  holders: optional(listOf(isHolder)),
});
const isOurs = shape({ watchgpu: oneOf('probe'), version: isCount });

/** Null for a damaged or foreign line. */
export function parseProbeLine(line: string): ProbeReport | 'newer' | null {
  const value = parseJson(line) as ProbeReport & { version: number };
  if (!isOurs(value)) return null;
  if (value.version > PROBE_VERSION) return 'newer';
  const { pid, steps, passes, hasEnded, devices, leaks, holders } = value;
  return isProbeReport(value) ? { pid, steps, passes, hasEnded, devices, leaks, holders } : null;
}
