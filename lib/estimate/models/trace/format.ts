// The file that python/watchgpu_trace writes. docs/trace.md describes it.
// The schema holds all that the simulation relies on, since a trace may have been edited or written by something else.
import * as v from 'valibot';
import { PRECISIONS } from '../../../contract/job';
import { COUNT, firstIssue, FLAG, isRecord } from '../../../contract/schemas';
import { MOST_OPS } from '../../graph/graph';
import { elementBytesOf } from './tensors';

export const TRACE_FORMAT = 'watchgpu-trace';
export const TRACE_VERSION = 1;

const MOST_TENSORS = 1_000_000;
const MOST_DIMENSIONS = 64;
const LONGEST_TEXT = 100_000;

export type TraceFile = v.InferOutput<typeof TRACE>;
/** One training pass. */
export type Recording = v.InferOutput<ReturnType<typeof recordingSchema>>;
export type TracedOp = Extract<Recording['steps'][number], { op: string }>;
export type TracedNode = Extract<Recording['steps'][number], { saves: unknown }>;
export type TracedTensor = v.InferOutput<typeof TENSOR>;
export type Size = v.InferOutput<typeof SIZE>;
/** A tensor's place in its recording's `tensors`. */
export type TensorNumber = number;

const fields = <Entries extends v.ObjectEntries>(entries: Entries) => v.pipe(v.custom(isRecord), v.object(entries));
const byPrecision = <Schema extends v.GenericSchema>(each: Schema) =>
  fields(v.entriesFromList(PRECISIONS, v.optional(each)));

/** A list that is too long is refused before its entries are looked at. */
function listOf<Item extends v.GenericSchema>(item: Item, most = MOST_TENSORS) {
  // Only the verdict is used, and keeping valibot's copy of each entry would double a large trace's memory.
  const list = v.array(
    v.pipe(
      item,
      v.transform((): v.InferOutput<Item> => null),
    ),
  );
  const tooLong = v.never(({ input }) => `has ${(input as []).length} entries, over the limit of ${most}`);
  return v.lazy((input) => (Array.isArray(input) && input.length > most ? tooLong : list));
}

const TEXT = v.pipe(v.string(), v.maxLength(LONGEST_TEXT));
const FINITE = v.pipe(v.number(), v.finite());
const DTYPE = v.custom<string>((name) => typeof name === 'string' && elementBytesOf(name) !== null);
const LINEAR = v.strictTuple([FINITE, FINITE]);
/** A constant, or `[base, perSample]`. */
const SIZE = v.lazy((size) => (Array.isArray(size) ? LINEAR : COUNT));
const TENSOR = v.pipe(v.tupleWithRest([DTYPE], SIZE), v.maxLength(1 + MOST_DIMENSIONS));

const TRACE = fields({
  format: v.literal(TRACE_FORMAT),
  version: v.literal(TRACE_VERSION),
  name: TEXT,
  torchVersion: v.pipe(v.string(), v.regex(/^\d+\.\d[\w.+-]{0,100}$/)),
  hasLoss: FLAG,
  weightDtypes: listOf(TEXT),
  failures: byPrecision(TEXT),
  recordings: byPrecision(v.lazy(recordingSchema)),
});

export function damageIn(trace: TraceFile): string | null {
  const issue = firstIssue(TRACE, trace);
  if (!issue) return PRECISIONS.some((precision) => trace.recordings[precision]) ? null : 'it holds no recording';
  const fault = issue.type === 'never' ? issue.message : `is ${issue.input === undefined ? 'missing' : 'damaged'}`;
  return `${issue.place.slice(1)} ${fault}`;
}

/** Fields are checked in the order of the pass, and so also that a tensor is made once, and before it is used. */
function recordingSchema(recording: unknown) {
  // These have been checked by the time that anything else is.
  const { tensors } = Object(recording) as { tensors: TracedTensor[] };
  const [made, forward] = [new Set<number>(), new Set<number>()];
  const isFirst = (n: number): boolean => !made.has(n) && made.add(n).has(n);
  const numberThat = (holds: (n: number) => boolean) =>
    v.custom<number>((n) => typeof n === 'number' && tensors[n] !== undefined && holds(n));
  const number = numberThat(() => true);
  const numbers = listOf(number);
  const news = listOf(numberThat((n) => isFirst(n) && forward.add(n).has(n)));
  const existing = listOf(numberThat((n) => forward.has(n)));
  const image = numberThat((n) => tensors[n]!.length > 3);

  const call = {
    op: TEXT,
    usesBlas: v.optional(FLAG),
    /** Its `tensors` are the input, the weight and the output. */
    convolution: v.optional(
      fields({ tensors: v.strictTuple([image, image, image]), stride: COUNT, groups: COUNT, isChannelsLast: FLAG }),
    ),
  };
  // `frees` is what Python let go of before the next op.
  const op = fields({ ...call, reads: existing, makes: news, frees: existing });
  const mark = fields({ checkpoint: v.picklist(['start', 'end']), frees: existing });
  // An autograd node, at the place in the forward pass where it was made. Nodes run from the last to the first.
  const node = fields({
    node: v.unknown(),
    saves: existing,
    takes: numbers,
    ops: listOf(fields({ ...call, reads: numbers, makes: listOf(numberThat(isFirst)), frees: numbers })),
    gives: listOf(fields({ to: number, from: v.optional(number), isView: v.optional(FLAG) })),
  });
  const step = v.lazy((input) => ('node' in Object(input) ? node : 'checkpoint' in Object(input) ? mark : op));
  return fields({
    tensors: listOf(TENSOR),
    parameters: news,
    buffers: news,
    inputs: news,
    frozen: existing,
    steps: listOf(step, MOST_OPS),
    /** What outlives the pass: the outputs, the loss, and whatever the model holds on to. */
    kept: existing,
    /** The loss's gradient. */
    seed: numberThat(isFirst),
  });
}
