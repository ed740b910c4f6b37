import {
  ATTENTIONS,
  HEADS,
  LOSSES,
  OFFLOADS,
  OPTIMIZERS,
  PRECISIONS,
  QUANTIZATIONS,
  SHARDINGS,
  type Job,
} from '../contract/job';
import {
  checkArray,
  checkNumber,
  checkOneOf,
  checkOptionNames,
  outOfRange,
  wrongType,
  type NumberRule,
} from '../contract/misuse';
import { TRAINERS } from '../trainers';

type Check = (name: string, value: unknown) => void;

export const LARGEST_BATCH = 1_000_000;
const LARGEST_SIDE = 65_536;
const LONGEST_NAME = 1000;

const number =
  (rule: NumberRule): Check =>
  (name, value) =>
    checkNumber(name, value, rule);
const count = (max: number, min = 1): Check => number({ min, max, integer: true });
const oneOf =
  (choices: readonly string[]): Check =>
  (name, value) =>
    checkOneOf(name, value, choices);
const listOf =
  (each: Check, min = 0): Check =>
  (name, list) => {
    checkArray(name, list, { min, max: 1000 });
    for (const item of list as unknown[]) each(name, item);
  };
/** The first `needed` of the fields must be there. */
const fields =
  (checks: Record<string, Check>, needed = 0): Check =>
  (name, given) => {
    checkOptionNames(name, given, Object.keys(checks));
    Object.entries(checks).forEach(([field, check], i) => {
      const value = (given as Record<string, unknown>)[field];
      if (value !== undefined || i < needed) check(`${name}.${field}`, value);
    });
  };

const CHECKS: Readonly<Record<keyof Job, Check>> = {
  model: checkModel,
  batchSize: count(LARGEST_BATCH),
  trainer: oneOf(TRAINERS),
  imageSize: checkImageSize,
  sequenceLength: count(2 ** 24),
  classes: count(10_000_000),
  labelsPerImage: number({ min: 0, max: 100_000 }),
  head: oneOf(HEADS),
  precision: oneOf(PRECISIONS),
  optimizer: oneOf(OPTIMIZERS),
  attention: oneOf(ATTENTIONS),
  checkpointing: checkBoolean,
  gradientAccumulation: count(LARGEST_BATCH),
  lora: fields(
    {
      rank: count(65_536),
      targets: listOf(checkText, 1),
      dropout: number({ min: 0, max: 1 }),
      alsoTrain: listOf(checkText),
    },
    1,
  ),
  frozen: listOf(checkText),
  autocast: checkBoolean,
  quantization: oneOf(QUANTIZATIONS),
  loss: oneOf(LOSSES),
  sharding: oneOf(SHARDINGS),
  zero: fields({ reduceBucketSize: count(1e12, 0), prefetchBucketSize: count(1e12, 0), overlapComm: checkBoolean }),
  fsdpVersion: count(2),
  offload: listOf(oneOf(OFFLOADS)),
  gpus: count(1_000_000),
  workers: count(1024, 0),
  pinMemory: checkBoolean,
  cudnnBenchmark: checkBoolean,
  expandableSegments: checkBoolean,
  maxSplitSizeMb: count(1_000_000, 20),
  torchVersion: checkVersion,
  transformersVersion: checkVersion,
  unmodelled: listOf(checkText),
};

export function checkJob(job: Job, owner = 'job'): void {
  checkPartialJob(job, owner);
  for (const name of ['model', 'batchSize'] as const) CHECKS[name](name, job[name]);
}

export function checkPartialJob(job: Partial<Job>, owner: string): void {
  checkOptionNames(owner, job, Object.keys(CHECKS));
  for (const [name, value] of Object.entries(job)) if (value !== undefined) CHECKS[name as keyof Job](name, value);
}

function checkModel(name: string, model: unknown): void {
  if (typeof model === 'string') return checkText(name, model);
  if (typeof model !== 'object' || model === null || Object.keys(model).length !== 1) {
    throw wrongType(name, 'a name, { config }, { parameters } or { trace }', model);
  }
  checkOptionNames(name, model, ['config', 'parameters', 'trace']);
  const [kind, value] = Object.entries(model)[0] as [string, unknown];
  if (kind === 'parameters') checkNumber('model.parameters', value, { min: 1e5, max: 1e13 });
  else if (typeof value !== 'string' && (typeof value !== 'object' || value === null || Array.isArray(value))) {
    throw wrongType(`model.${kind}`, 'an object or the text of a file', value);
  }
}

function checkImageSize(name: string, size: unknown): void {
  if (Array.isArray(size)) checkArray(name, size, { min: 2, max: 2 });
  for (const side of Array.isArray(size) ? size : [size]) count(LARGEST_SIDE)(name, side);
}

function checkVersion(name: string, version: unknown): void {
  checkText(name, version);
  if (!/^\d+(\.\d|$)/.test(version)) throw outOfRange(name, 'a version such as "2.4" or "1.13.1+cu117"', version);
}

export function checkText(name: string, value: unknown): asserts value is string {
  if (typeof value !== 'string') throw wrongType(name, 'a string', value);
  if (value.length > LONGEST_NAME) throw outOfRange(name, `at most ${LONGEST_NAME} characters`, value);
}

function checkBoolean(name: string, value: unknown): void {
  if (typeof value !== 'boolean') throw wrongType(name, 'true or false', value);
}
