import { WatchGpuError } from '../../../contract/error';
import { isRecord } from '../../../contract/schemas';
import type { Model } from '../model';
import { bert, distilbert, roberta } from './bert';
import { checkpointOf, skipsLayers } from './checkpoint';
import { ConfigReader } from './config-reader';
import { decoder } from './decoder';
import { DECODERS } from './decoder/families';
import { t5 } from './t5';
import { vit } from './vit';

type Builder = (name: string, config: ConfigReader) => Model;

/** By `model_type`. */
const BUILDERS = new Map<unknown, Builder>([
  ['bert', bert],
  ['distilbert', distilbert],
  ['roberta', roberta],
  ['xlm-roberta', (name, config) => roberta(name, config, 30522)],
  ['t5', t5],
  ...Object.entries(DECODERS).map(([type, family]): [string, Builder] => [
    type,
    (name, config) => decoder(name, config, family),
  ]),
  ['vit', vit],
]);

/** Keys that make another model of any family: one with more towers, or with layers that differ. */
const BEYOND_BUILDERS = ['text_config', 'vision_config', 'audio_config', 'per_layer_config'];

const WAY_ON =
  '`watchgpu estimate config.json` traces it with your own transformers (--python or WATCHGPU_PYTHON names the interpreter), as traceConfig() does in the library.';

/** Whether a parsed config.json is of a kind that is estimated with no Python. Its values may still be wrong. */
export function isBuiltIn(config: unknown): boolean {
  return isRecord(config) && BUILDERS.has(config['model_type']) && !BEYOND_BUILDERS.some((key) => config[key]);
}

export function modelFromHuggingFace(config: object, name?: string): Model {
  const reader = new ConfigReader(config);
  if (!isBuiltIn(config)) throw notBuiltIn(reader);
  const type = reader.raw('model_type');
  const model = BUILDERS.get(type)!(name ?? `this ${String(type)} model`, reader);
  const caveats = [...(model.caveats ?? []), ...unmodelledIn(reader)];
  return { ...model, checkpoint: checkpointOf(reader), caveats };
}

function notBuiltIn(config: ConfigReader): WatchGpuError {
  const key = BEYOND_BUILDERS.find((name) => config.raw(name));
  const fault =
    key && BUILDERS.has(config.raw('model_type'))
      ? config.refuse(key, 'left out for an estimate with no Python')
      : config.refuse('model_type', `one that is built in (${[...BUILDERS.keys()].join(', ')})`);
  return new WatchGpuError('bad-config', `${fault.message}. ${WAY_ON}`);
}

function unmodelledIn(config: ConfigReader): string[] {
  const experts = config.raw('_experts_implementation') ?? config.raw('experts_implementation') ?? 'grouped_mm';
  return [
    config.flag('output_attentions', false) && 'output_attentions',
    experts !== 'grouped_mm' && 'experts_implementation',
    skipsLayers(config) && 'llm_int8_skip_modules',
  ].filter((key) => key !== false);
}
