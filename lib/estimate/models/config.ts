// Tells the kinds of model file apart.
import { messageOf, type WatchGpuError } from '../../contract/error';
import type { Model } from './model';
import { modelFromTrace } from './trace';
import { isTrace } from './trace/read';
import { modelFromHuggingFace } from './transformers';
import { modelFromDarknet } from './yolo/files/darknet';
import { isDarknet } from './yolo/files/darknet-text';
import { LIMITS, Place } from './yolo/files/layers';
import { isYoloYaml, modelFromYaml } from './yolo/files/yaml';
import { parseYaml } from './yolo/files/yaml-text';

const KINDS = "the text of a Hugging Face config.json, a YOLO model's .yaml (with backbone and head) or a darknet .cfg";

/** A config.json may list the names of many thousands of labels. */
const LONGEST_JSON = 2 ** 24;

export function modelFromConfig(config: object | string): Model {
  if (isTrace(config)) return modelFromTrace(config);
  if (typeof config !== 'string')
    return { ...(isYoloYaml(config) ? modelFromYaml(config) : modelFromHuggingFace(config)), source: { config } };
  const text = config.replace(/^\uFEFF/, '');
  const isJson = /^\s*\{/.test(text);
  const longest = isJson ? LONGEST_JSON : LIMITS.characters;
  if (text.length > longest) throw unreadable(`it has ${text.length} characters, over the limit of ${longest}`);
  if (text.includes('\0')) throw unreadable(`it is binary or UTF-16; give ${KINDS}, in UTF-8`);
  if (isJson) return modelFromConfig(parseJson(text));
  if (isDarknet(text)) return { ...modelFromDarknet(text), source: { config: text.replaceAll('\r', '') } };

  const { document, lines } = parseYaml(text);
  if (typeof document === 'object' && document !== null && isYoloYaml(document))
    return { ...modelFromYaml(document, lines), source: { config: document } };
  throw unreadable(`it does not describe a model; give ${KINDS}`);
}

function unreadable(problem: string): WatchGpuError {
  return new Place('The config').error(problem);
}

function parseJson(text: string): object {
  try {
    return JSON.parse(text) as object;
  } catch (error) {
    throw unreadable(`it is not valid JSON (${messageOf(error)})`);
  }
}
