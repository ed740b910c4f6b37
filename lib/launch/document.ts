// The text of a JSON or YAML file as keys and values.
import { messageOf, WatchGpuError } from '../contract/error';
import { isRecord, parseJson } from '../contract/schemas';
import { formatBytes, MiB } from '../contract/units';
import { parseYaml } from '../estimate/models/yolo/files/yaml-text';
import type { Values } from '../trainers/shared/keys';

/** A config.json may list the names of many thousands of labels. */
export const LARGEST_DOCUMENT_BYTES = 16 * MiB;
const LARGEST_YAML_BYTES = MiB;
/** Python writes these, though JSON has no such numbers. transformers 5 spells them `{ "__float__": … }`. */
const NOT_FINITE = /(?<=[:,[]\s{0,200})(?:-?Infinity|NaN)(?=\s{0,200}[,\]}])/g;

export function parseDocument(text: string, source: string): Values {
  const refuse = (reason: string): WatchGpuError => new WatchGpuError('bad-config', `${source}: ${reason}.`);
  const isJson = /\.json$/i.test(source);
  const mostBytes = isJson ? LARGEST_DOCUMENT_BYTES : LARGEST_YAML_BYTES;
  if (text.length > mostBytes) throw refuse(`it is over the limit of ${formatBytes(mostBytes)}`);
  if (text.includes('\0')) throw refuse('it is binary, or UTF-16 with no byte order mark; save it as UTF-8');
  if (text.trim() === '') throw refuse('it is empty');
  let document: unknown;
  try {
    document = isJson
      ? (parseJson(text) ?? JSON.parse(text.replace(NOT_FINITE, '{"__float__":"$&"}')))
      : parseYaml(text).document;
  } catch (error) {
    if (isJson) throw refuse(`it is not valid JSON (${messageOf(error)})`);
    throw new WatchGpuError(
      'bad-config',
      messageOf(error).replace('The config', () => source),
    );
  }
  if (!isRecord(document)) throw refuse('it does not hold keys and their values');
  return document;
}
