import { basename, join, resolve } from 'node:path';
import * as v from 'valibot';
import type { Environment } from '../contract/environment';
import { WatchGpuError } from '../contract/error';
import type { Job } from '../contract/job';
import { check, CHECKED_LATER, checkOptions, isPath, PATH, SIGNAL, wrongType } from '../contract/misuse';
import { isRecord } from '../contract/schemas';
import { checkPartialJob } from '../estimate/job-check';
import { modelNames } from '../estimate/models';
import { isTrace, LARGEST_TRACE_BYTES } from '../estimate/models/trace/read';
import { nearest } from '../estimate/names';
import { parseDocument } from './document';
import { draftsOfCommand, draftsOfFile, type Drafts } from './drafts';
import { absolute, findFile, readText, stopIfAborted, type Surroundings } from './files';
import { isKnown, isModelDocument, MODEL_FILE, modelInFile, resolveModel, type Resolved } from './resolve-model';
import { settle } from './settle';

export interface LoadOptions {
  /** Overrides what is read. Its `model` may be a file, a folder or a hub name too. */
  job?: Partial<Job> | undefined;
  /** Where relative paths start. Default: the process's. */
  cwd?: string | undefined;
  /** For the `HF_` variables. Default: the process's. */
  env?: Environment | undefined;
  signal?: AbortSignal | undefined;
}

export interface Loaded {
  job: Partial<Job>;
  /** Why the model was not found. */
  failure: WatchGpuError | null;
}

type Source = string | { command: string; args?: readonly string[] | undefined };

const KINDS =
  "a launch file of Axolotl, LLaMA-Factory, TRL, torchtune, accelerate, DeepSpeed or Ultralytics, an adapter_config.json, a config.json, a YOLO model's .yaml or a darknet .cfg";
/** Beside config.json, what makes a folder a job. */
const FOLDER_FILES = ['adapter_config.json', 'args.yaml'];
const ARGUMENTS = v.optional(v.array(v.string('a string'), 'an array of strings'));

/**
 * The job in a launch file, a model's file or folder, a hub name or a command line, which is never run.
 * A model that a launch file or a command names, and that is not found, stays a name.
 */
export async function loadJob(from: Source, options: LoadOptions = {}): Promise<Partial<Job>> {
  const { job, failure } = await load(from, options);
  if (failure && (job.model === from || job.model === options.job?.model)) throw failure;
  return job;
}

export async function load(from: Source, options: LoadOptions): Promise<Loaded> {
  checkArguments(from, options);
  const { job: given = {}, cwd = '.', env = process.env, signal } = options;
  const start: Surroundings = { folders: [resolve(cwd)], env, signal };
  stopIfAborted(signal);
  const read =
    typeof from === 'string'
      ? await readSource(from, start)
      : await draftsOfCommand([from.command, ...(from.args ?? [])], start);
  const { model, problem } =
    (given.model === undefined ? await modelOf(read) : await modelGiven(given.model, start)) ?? {};
  stopIfAborted(signal);
  const job = settle(read.drafts, { ...given, model });
  checkRanges(job, given, typeof from === 'string' ? from : 'The command');
  return { job, failure: problem === undefined ? null : notFound(model as string, problem) };
}

function checkArguments(from: Source, options: LoadOptions): void {
  if (!isPath(isRecord(from) ? from.command : from))
    throw wrongType('from', 'a path, a name or { command, args }', from);
  if (typeof from !== 'string') check('from.args', from.args, ARGUMENTS);
  checkOptions('loadJob', options, {
    job: CHECKED_LATER,
    cwd: PATH,
    env: v.custom(isRecord, 'an object'),
    signal: SIGNAL,
  });
  // The rank may come from the file.
  const { job = {} } = options;
  checkPartialJob(
    isRecord(job) && isRecord(job.lora) ? { ...job, lora: { ...job.lora, rank: job.lora.rank ?? 1 } } : job,
    'job',
  );
}

async function readSource(from: string, where: Surroundings): Promise<Drafts & { named?: Job['model'] }> {
  const path = await fileOf(from, where);
  if (path === null) return { drafts: [], where, named: from };
  const text = await readText(path, LARGEST_TRACE_BYTES);
  if (!isTrace(text) && !/\.cfg$/i.test(path)) {
    const document = parseDocument(text, path);
    // A launch file may have a model_type too, and a config any key at all.
    const isConfig =
      'architectures' in document ||
      '_class_name' in document ||
      ('transformers_version' in document && 'model_type' in document);
    const drafts = isConfig ? null : await draftsOfFile(path, text, document, where);
    if (drafts) return drafts;
    if (!isConfig && !isModelDocument(document))
      throw new WatchGpuError('bad-config', `${path} does not describe a model or a job; give ${KINDS}.`);
  }
  return { drafts: [], where, named: modelInFile(text, path) };
}

/** Null for a model's name or folder. */
async function fileOf(from: string, where: Surroundings): Promise<string | null> {
  if (!MODEL_FILE.test(from)) {
    const found = await Promise.all(FOLDER_FILES.map((name) => findFile(join(from, name), where)));
    return found.find(Boolean) ?? null;
  }
  // As in Ultralytics, yolo11x.yaml need not be a file.
  const isName = !(await findFile(from, where)) && /\.(?:ya?ml|cfg)$/i.test(from);
  const isBuiltIn =
    isName &&
    (typeof (await resolveModel(from, where)).model !== 'string' || (from === basename(from) && isKnown(from)));
  return isBuiltIn ? null : absolute(from, where.folders[0]!);
}

async function modelOf({ drafts, where, named }: Drafts & { named?: Job['model'] }): Promise<Resolved | undefined> {
  if (named !== undefined) return modelGiven(named, where);
  const folder = drafts.find(({ modelFolder }) => modelFolder)?.modelFolder;
  if (folder && (await findFile(join(folder, 'config.json'), where)))
    return resolveModel(join(folder, 'config.json'), where);
  const { job, revision, isModelLocal } = drafts.find(({ job }) => job.model !== undefined) ?? {};
  return job && resolveModel(job.model as string, where, { revision, isFromHub: !isModelLocal });
}

function modelGiven(model: Job['model'], where: Surroundings): Promise<Resolved> | Resolved {
  return typeof model === 'string' ? resolveModel(model, where) : { model };
}

/** A value out of range is the file's fault, as the caller's own have been checked. */
function checkRanges(job: Partial<Job>, given: Partial<Job>, source: string): void {
  try {
    checkPartialJob(job, 'job');
  } catch (cause) {
    if (given.lora && job.lora?.rank === undefined) throw cause;
    throw new WatchGpuError('bad-config', `${source}: ${(cause as Error).message}.`, { cause });
  }
}

function notFound(name: string, problem: string): WatchGpuError {
  const names = nearest(basename(name), modelNames());
  return new WatchGpuError(
    'bad-config',
    `The model ${JSON.stringify(name)} is not a known name (the nearest are ${names}); ${problem}. Give its folder or its config.json.`,
  );
}
