import type { Model } from '../model';
import { bert, distilbert, roberta } from './bert';
import { checkpointOf } from './checkpoint';
import { ConfigReader } from './config-reader';
import { gpt2 } from './gpt2';
import { llama, mistral, qwen2, qwen3 } from './llama';
import { t5 } from './t5';
import { vit } from './vit';

/** By `model_type`. */
const FAMILIES: Readonly<Record<string, (name: string, config: ConfigReader) => Model>> = {
  bert,
  distilbert,
  roberta,
  'xlm-roberta': (name, config) => roberta(name, config, 30522),
  gpt2,
  t5,
  llama,
  mistral,
  qwen2,
  qwen3,
  vit,
};

export function modelFromHuggingFace(config: object, name?: string): Model {
  const reader = new ConfigReader(config);
  const family = reader.choice('model_type', undefined, FAMILIES);
  return {
    ...family(name ?? `this ${String(reader.raw('model_type'))} model`, reader),
    checkpoint: checkpointOf(reader),
  };
}
