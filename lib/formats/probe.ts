// The lines that python/probe writes. docs/probe.md describes them.
import * as v from 'valibot';
import { LEAK_KINDS } from '../contract/leak';
import { AMOUNT, COUNT, FLAG, parseJson, TEXT } from '../contract/schemas';

const PROBE_VERSION = 1;

export type ProbedDevice = v.InferOutput<typeof DEVICE>;
export type LeakFacts = v.InferOutput<typeof LEAK>;
export type ProbeReport = v.InferOutput<typeof PROBE_REPORT>;

const MEMORY = v.picklist(['gpu', 'host']);
const SOURCE_LINE = v.nullable(v.object({ file: TEXT, line: COUNT }));

const DEVICE = v.object({
  /** CUDA's, within the process. */
  index: COUNT,
  uuid: v.nullable(TEXT),
  allocatedBytes: AMOUNT,
  reservedBytes: AMOUNT,
  peakAllocatedBytes: AMOUNT,
  splitBytes: AMOUNT,
  retries: COUNT,
  /** These three are of allocated memory since the previous line. `stepBytes` is its least at the end of a step. */
  lowBytes: AMOUNT,
  highBytes: AMOUNT,
  stepBytes: v.nullable(AMOUNT),
});

const LEAK = v.object({
  /** The same in every rank, and from one report to the next. */
  key: TEXT,
  kind: v.picklist(LEAK_KINDS),
  memory: MEMORY,
  holder: v.nullable(TEXT),
  keptAt: SOURCE_LINE,
  madeAt: SOURCE_LINE,
  growthBytes: AMOUNT,
  /** A job with no optimizer is followed by its loader. */
  per: v.picklist(['step', 'batch']),
  keptBytes: AMOUNT,
  /** Ends of epochs through which it has grown. */
  epochs: COUNT,
  /** Other holders that are counted with it. */
  alike: COUNT,
  /** It is a deque with a `maxlen`, or its keeper compares its length with something. */
  isBounded: FLAG,
  holdsGraph: FLAG,
  /** Most of it is what a graph has saved for a backward pass that never ran. */
  holdsActivations: FLAG,
  /** Most of it lies outside the views that are kept. */
  holdsViews: FLAG,
  /** Most of it would still be kept without the graph. */
  outweighsGraph: v.optional(FLAG),
});

const HOLDER = v.object({ memory: MEMORY, holder: TEXT, bytes: AMOUNT, holdsGraph: FLAG, frameAt: SOURCE_LINE });

export const PROBE_REPORT = v.object({
  pid: COUNT,
  /** Null where PyTorch is too old to count them. */
  steps: v.nullable(COUNT),
  /** Finished passes over a DataLoader that fed a step. */
  passes: COUNT,
  hasEnded: FLAG,
  devices: v.array(DEVICE),
  /** Those that stand. A probe that cannot name leaks leaves it out. */
  leaks: v.optional(v.array(LEAK)),
  /** In the last report of a process that died for want of memory. */
  holders: v.optional(v.array(HOLDER)),
});

const SIGNATURE = v.object({ watchgpu: v.literal('probe'), version: COUNT });

/** Null for a damaged or foreign line. */
export function parseProbeLine(line: string): ProbeReport | 'newer' | null {
  const value = parseJson(line);
  if (!v.is(SIGNATURE, value)) return null;
  if (value.version > PROBE_VERSION) return 'newer';
  if (!v.is(PROBE_REPORT, value)) return null;
  const { pid, steps, passes, hasEnded, devices, leaks, holders } = value;
  return { pid, steps, passes, hasEnded, devices, leaks, holders };
}
