// The trace of a dry run. python/watchgpu_dry writes each of its runs; docs/dry-run.md describes it.
import * as v from 'valibot';
import { COUNT, FLAG, POSITIVE_COUNT } from '../../../../contract/schemas';
import type { Phase, Use } from '../../../allocator/tape';
import { damageBy, fields, listOf, TEXT, VERSION_TEXT } from '../schemas';
import { elementBytesOf } from '../tensors';

export const DRY_RUN_FORMAT = 'watchgpu-dry-run';
export const DRY_RUN_VERSION = 1;

/** `events` holds pairs of one of these and its operand. */
export enum Event {
  /** A row of `allocations`. */
  Allocate,
  /** How many allocations came before the one that is freed. */
  Free,
  /** A row of `calls`. */
  Call,
  EmptyCache,
  /** One of PHASES. */
  Begin,
}

export const PHASES: readonly Phase[] = ['load', 'forward', 'backward', 'optimizer', 'validation'];
const USES: readonly Use[] = ['weights', 'gradients', 'optimizer', 'activations'];
const MOST_RUNS = 10;
const MOST_EVENTS = 10_000_000;

export type DryRunFile = v.InferOutput<typeof DRY_RUN>;
export type Run = v.InferOutput<typeof RUN>;

const DTYPE = v.custom<string>((name) => typeof name === 'string' && elementBytesOf(name) !== null);
const RUN = fields({
  batchSize: POSITIVE_COUNT,
  torchVersion: VERSION_TEXT,
  gpus: POSITIVE_COUNT,
  steps: COUNT,
  parameters: COUNT,
  trainableParameters: COUNT,
  workers: COUNT,
  pinMemory: FLAG,
  cudnnBenchmark: FLAG,
  /** PYTORCH_CUDA_ALLOC_CONF, as the script left it. */
  allocatorConfig: v.optional(TEXT),
  /** Of one batch, as the loader gave it. */
  batchBytes: COUNT,
  /** What the figures may have wrong: by kind, a place or nothing. */
  findings: v.record(TEXT, TEXT),
  /** An op, and the user's line that was running. */
  sites: listOf(v.strictTuple([TEXT, v.nullable(TEXT)])),
  /** The bytes, the use and the site. */
  allocations: listOf(v.strictTuple([COUNT, v.picklist(USES), COUNT])),
  tensors: listOf(v.tupleWithRest([DTYPE], COUNT)),
  calls: listOf(
    fields({
      op: TEXT,
      isBackward: FLAG,
      reads: listOf(COUNT),
      makes: listOf(COUNT),
      usesBlas: v.optional(FLAG),
      convolution: v.optional(
        fields({ tensors: v.strictTuple([COUNT, COUNT, COUNT]), stride: COUNT, groups: COUNT, isChannelsLast: FLAG }),
      ),
    }),
  ),
  // `unsoundPart` reads the entries, much faster than a schema would.
  events: v.custom<number[]>((events) => Array.isArray(events) && events.length <= 2 * MOST_EVENTS),
});
const DRY_RUN = fields({
  format: v.literal(DRY_RUN_FORMAT),
  version: v.literal(DRY_RUN_VERSION),
  name: TEXT,
  /** The one that the script believed in. */
  gpu: TEXT,
  /** The first is at the batch size that was asked for. */
  runs: listOf(RUN, MOST_RUNS),
});

export function damageInDryRun(trace: DryRunFile): string | null {
  const damage = damageBy(DRY_RUN, trace);
  if (damage !== null) return damage;
  if (trace.runs.length === 0) return 'it holds no run';
  if (new Set(trace.runs.map(({ batchSize }) => batchSize)).size < trace.runs.length)
    return 'two runs have one batch size';
  const parts = trace.runs.map(unsoundPart);
  const at = parts.findIndex((part) => part !== null);
  return at < 0 ? null : `runs[${at}].${parts[at]} is damaged`;
}

/** Every number must name a row, and what is freed must be live. */
function unsoundPart({ sites, allocations, tensors, calls, events }: Run): string | null {
  if (allocations.some(([, , site]) => site >= sites.length)) return 'allocations';
  const isSound = ({ reads, makes, convolution }: Run['calls'][number]): boolean =>
    [...reads, ...makes].every((n) => n < tensors.length) &&
    (convolution?.tensors ?? []).every((n) => (tensors[n]?.length ?? 0) > 3);
  if (!calls.every(isSound)) return 'calls';

  const isLive: boolean[] = [];
  let hasBytes = false;
  for (let i = 0; i < events.length; i += 2) {
    const [event, operand] = [events[i] as Event, events[i + 1]!];
    if (!Number.isInteger(operand)) return `events[${i + 1}]`;
    if (event === Event.Allocate && allocations[operand]) {
      isLive.push(true);
      hasBytes ||= allocations[operand][0] > 0;
    } else if (event === Event.Free && isLive[operand]) isLive[operand] = false;
    else if (!(
      event === Event.EmptyCache || (event === Event.Call ? calls : event === Event.Begin ? PHASES : [])[operand]
    )) {
      return `events[${i}]`;
    }
  }
  return hasBytes ? null : 'events';
}
