// The file that python/watchgpu_trace writes. docs/trace.md describes it.
// The schema holds all that the simulation relies on, since a trace may have been edited or written by something else.
import * as v from 'valibot';
import { ATTENTIONS, HEADS, PRECISIONS, QUANTIZATIONS } from '../../../contract/job';
import { COUNT, FLAG } from '../../../contract/schemas';
import { MOST_OPS } from '../../graph/graph';
import { damageBy, fields, listOf, TEXT, VERSION_TEXT } from './schemas';
import { elementBytesOf } from './tensors';

export const TRACE_FORMAT = 'watchgpu-trace';
export const TRACE_VERSION = 2;

const MOST_DIMENSIONS = 64;
const MOST_RECORDINGS = 100;
const MOST_NAMES = 1000;

export type TraceV2 = v.InferOutput<typeof TRACE_V2>;
export type TraceFile = v.InferOutput<typeof TRACE_V1> | TraceV2;
/** One training pass. */
export type Recording = v.InferOutput<ReturnType<typeof recordingSchema>>;
export type TracedOp = Extract<Recording['steps'][number], { op: string }>;
export type TracedNode = Extract<Recording['steps'][number], { saves: unknown }>;
export type TracedCall = Extract<Recording['steps'][number], { linear: number }>;
export type TracedMark = Partial<Record<'checkpoint' | 'block', 'start' | 'end'>>;
export type TracedLinear = Recording['linears'][number];
export type TracedTensor = v.InferOutput<typeof TENSOR>;
export type Size = v.InferOutput<typeof SIZE>;
/** A tensor's place in its recording's `tensors`. */
export type TensorNumber = number;

const byPrecision = <Schema extends v.GenericSchema>(each: Schema) =>
  fields(v.entriesFromList(PRECISIONS, v.optional(each)));

const FINITE = v.pipe(v.number(), v.finite());
const DTYPE = v.custom<string>((name) => typeof name === 'string' && elementBytesOf(name) !== null);
const FACTORS = v.pipe(v.array(FINITE), v.minLength(2), v.maxLength(6));
/** A constant, or the factors of the first few of 1, b, s, bs, s² and bs², for a batch of b sequences of s tokens. */
const SIZE = v.lazy((size) => (Array.isArray(size) ? FACTORS : COUNT));
const TENSOR = v.pipe(v.tupleWithRest([DTYPE], SIZE), v.maxLength(1 + MOST_DIMENSIONS));

const POSITIVE = v.pipe(COUNT, v.minValue(1));

const HEADING = {
  format: v.literal(TRACE_FORMAT),
  name: TEXT,
  torchVersion: VERSION_TEXT,
  hasLoss: FLAG,
  weightDtypes: listOf(TEXT),
  failures: byPrecision(TEXT),
};
const TRACE_V1 = fields({
  version: v.literal(1),
  ...HEADING,
  recordings: byPrecision(v.lazy((recording) => fields(entriesOf(recording).pass))),
});
const TRACE_V2 = fields({
  version: v.literal(TRACE_VERSION),
  ...HEADING,
  /** Of the inputs, as they were given. */
  sequenceLength: v.optional(POSITIVE),
  transformersVersion: v.optional(VERSION_TEXT),
  /** PEFT's default. */
  loraTargets: v.optional(listOf(TEXT, MOST_NAMES)),
  /** Only where the model was built from a config: the job's options that are traced in. */
  setup: v.optional(
    fields({
      head: v.optional(v.picklist(HEADS)),
      attention: v.optional(v.picklist(ATTENTIONS)),
      classes: v.optional(POSITIVE),
      imageSize: v.optional(v.strictTuple([POSITIVE, POSITIVE])),
    }),
  ),
  checkpoint: v.optional(
    fields({
      precision: v.optional(v.picklist(['fp16', 'bf16'])),
      quantization: v.optional(v.picklist(QUANTIZATIONS)),
      foreignQuantization: v.optional(TEXT),
    }),
  ),
  caveats: v.optional(listOf(TEXT, MOST_NAMES)),
  recordings: listOf(v.lazy(recordingSchema), MOST_RECORDINGS),
});

export function damageIn(trace: TraceFile): string | null {
  const damage = damageBy(trace.version === 1 ? TRACE_V1 : TRACE_V2, trace);
  if (damage !== null) return damage;
  const isEmpty = trace.version === 1 ? !PRECISIONS.some((name) => trace.recordings[name]) : !trace.recordings[0];
  return isEmpty ? 'it holds no recording' : null;
}

function recordingSchema(recording: unknown) {
  const { pass, modules } = entriesOf(recording, true);
  const { tensors, parameters, buffers, inputs, ...rest } = pass;
  return fields({
    precision: v.picklist(PRECISIONS),
    /** On half-precision weights. */
    autocast: FLAG,
    isQuantized: FLAG,
    /** The sequence lengths that it holds for. */
    shortest: v.optional(POSITIVE),
    longest: v.optional(POSITIVE),
    ...{ tensors, parameters, buffers, inputs, ...modules, ...rest },
  });
}

/** Fields are checked in the order of the pass, and so also that a tensor is made once, and before it is used. */
function entriesOf(recording: unknown, hasModules = false) {
  // These have been checked by the time that anything else is.
  const { tensors, parameters, linears } = Object(recording) as Record<'parameters' | 'linears', unknown[]> & {
    tensors: TracedTensor[];
  };
  let weights: Set<unknown> | undefined;
  const [made, forward] = [new Set<number>(), new Set<number>()];
  const isFirst = (n: number): boolean => !made.has(n) && made.add(n).has(n);
  const numberThat = (holds: (n: number) => boolean) =>
    v.custom<number>((n) => typeof n === 'number' && tensors[n] !== undefined && holds(n));
  const number = numberThat(() => true);
  const numbers = listOf(number);
  const [fresh, old] = [numberThat((n) => isFirst(n) && forward.add(n).has(n)), numberThat((n) => forward.has(n))];
  const [news, existing] = [listOf(fresh), listOf(old)];
  const weight = numberThat((n) => (weights ??= new Set(parameters)).has(n));
  const gradient = numberThat((n) => !forward.has(n));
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
  const edge = v.picklist(['start', 'end']);
  const checkpoint = fields({ checkpoint: edge, frees: existing });
  const block = fields({ block: edge, path: v.optional(TEXT), frees: existing });
  // A call of one of `linears`, on rows of the shape of `input`. It is its own autograd node.
  const linear = fields({
    linear: v.custom<number>((n) => hasModules && typeof n === 'number' && linears[n] !== undefined),
    input: numberThat((n) => tensors[n]!.length === 3),
    isAutocast: FLAG,
    reads: v.strictTuple([old]),
    makes: v.strictTuple([fresh]),
    frees: existing,
    gradients: v.optional(
      fields({ output: numberThat(isFirst), input: v.optional(gradient), weight: v.optional(gradient) }),
    ),
  });
  // An autograd node, at the place in the forward pass where it was made. Nodes run from the last to the first.
  const node = fields({
    node: v.unknown(),
    saves: existing,
    takes: numbers,
    ops: listOf(fields({ ...call, reads: numbers, makes: listOf(numberThat(isFirst)), frees: numbers })),
    gives: listOf(fields({ to: number, from: v.optional(number), isView: v.optional(FLAG) })),
  });
  const step = v.lazy((input) => {
    const has = (key: string): boolean => key in Object(input);
    return has('node') ? node : has('linear') ? linear : has('op') ? op : has('block') ? block : checkpoint;
  });
  const modules = {
    /** Of the module of each of `parameters`. */
    paths: listOf(TEXT),
    linears: listOf(
      fields({
        path: TEXT,
        /** In and out. */
        features: v.strictTuple([COUNT, COUNT]),
        weight,
        bias: v.optional(weight),
        head: v.optional(v.picklist(['next-token', 'other'])),
      }),
      MOST_OPS,
    ),
  };
  const pass = {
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
  };
  return { pass, modules };
}
