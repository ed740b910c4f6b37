// From what a user or a launch file calls a model to a job's `model`.
import { basename, join } from 'node:path';
import { WatchGpuError } from '../contract/error';
import type { Job } from '../contract/job';
import { findModel } from '../estimate/models';
import { isTrace, LARGEST_TRACE_BYTES, readTrace } from '../estimate/models/trace/read';
import { succeeds } from '../estimate/usable';
import type { Values } from '../trainers/shared/keys';
import { LARGEST_DOCUMENT_BYTES, parseDocument } from './document';
import { absolute, findFile, readText, type Surroundings } from './files';
import { cachedConfig, fetchConfig, isHubName } from './hub';

export interface Resolved {
  model: Job['model'];
  /** Why the model is still only a name, which `estimate` does not know. */
  problem?: string;
}

export interface Lookup {
  revision?: string | undefined;
  /** A name with no owner is a hub name, and not a slip in one of ours. */
  isFromHub?: boolean;
}

export const MODEL_FILE = /\.(?:json|ya?ml|cfg)$/i;

const PARAMETER_COUNT = /^(\d+(?:\.\d+)?(?:e\d+)?) ?([kmb]?)$/i;
const COUNT_SUFFIXES: Readonly<Record<string, number>> = { '': 1, k: 1e3, m: 1e6, b: 1e9 };
/** Ultralytics takes the scale from the file's name, and keeps all scales in a file without the letter. */
const YOLO_SCALE = /(yolo(?:e-)?v?\d+)([nslmx])(?=[^/\\]*$)/i;

/** A config is passed on as it is, whatever its `model_type`. */
export async function resolveModel(name: string, where: Surroundings, lookup: Lookup = {}): Promise<Resolved> {
  const [, count, suffix = ''] = PARAMETER_COUNT.exec(name) ?? [];
  if (count) return { model: { parameters: Math.round(Number(count) * COUNT_SUFFIXES[suffix.toLowerCase()]!) } };
  const isFile = MODEL_FILE.test(name);
  const path = isFile
    ? ((await findFile(name, where)) ?? (await findFile(name.replace(YOLO_SCALE, '$1'), where)))
    : await findFile(join(name, 'config.json'), where);
  if (path) return { model: modelInFile(await readText(path, LARGEST_TRACE_BYTES), path, name) };
  if (isKnown(name)) return { model: name };
  if (isFile) return { model: name, problem: `there is no file ${absolute(name, where.folders[0]!)}` };
  return isHubName(name)
    ? fromHub(name, where, lookup)
    : { model: name, problem: 'it is no folder with a config.json' };
}

export function isKnown(name: string): boolean {
  return succeeds(() => findModel(name));
}

export function isModelDocument(document: Values): boolean {
  return ['model_type', 'backbone', 'head'].some((key) => key in document);
}

export function modelInFile(text: string, path: string, name = path): Job['model'] {
  if (isTrace(text)) return { trace: readTrace(text, path) };
  if (/\.cfg$/i.test(path)) return { config: text };
  const document = parseDocument(text, path);
  const scale = YOLO_SCALE.exec(basename(name))?.[2]?.toLowerCase();
  if (scale && 'scales' in document) return { config: { ...document, scale } };
  // As text, an error in a layer is told by its line.
  return { config: /\.json$/i.test(path) ? document : text };
}

async function fromHub(name: string, where: Surroundings, { revision = 'main', isFromHub }: Lookup): Promise<Resolved> {
  const text = await cachedConfig(name, revision, where);
  if (text === null && !isFromHub && !name.includes('/'))
    return { model: name, problem: 'it is not in the Hugging Face cache' };
  const answer = text === null ? await fetchConfig(name, revision, where) : { text };
  if ('problem' in answer)
    return { model: name, problem: `it is not in the Hugging Face cache, and ${answer.problem}` };
  try {
    return { model: { config: parseDocument(answer.text.slice(0, LARGEST_DOCUMENT_BYTES), 'its config.json') } };
  } catch (error) {
    if (!(error instanceof WatchGpuError)) throw error;
    return { model: name, problem: error.message.slice(0, -1) };
  }
}
