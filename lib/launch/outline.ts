// What settling a job needs to know of its model.
import { defined } from '../contract/defined';
import type { Job } from '../contract/job';
import { isRecord } from '../contract/schemas';
import { Estimator } from '../estimate/estimator';
import { buildNetwork } from '../estimate/step/network';
import { hasTransformers } from '../estimate/settings';
import type { Half, Outline } from '../trainers/shared/draft';

export interface ModelFacts {
  /** The type of the checkpoint, and the one that it is loaded in unless told. Undefined for a model not found. */
  stored: Half | 'fp32' | undefined;
  loaded: Half | 'fp32' | undefined;
  outline(): Outline & { synonyms?: ReadonlyMap<string, string> | undefined };
}

const HALVES = new Map<unknown, Half>([
  ['bfloat16', 'bf16'],
  ['float16', 'fp16'],
]);

export function factsOf({ model, head, torchVersion, transformersVersion }: Partial<Job>): ModelFacts {
  if (model === undefined) return { stored: 'fp32', loaded: 'fp32', outline: () => bareOutline(null) };
  try {
    const plain = {
      model,
      batchSize: 1,
      trainer: 'transformers',
      ...defined({ head, torchVersion, transformersVersion }),
    };
    const { setup } = new Estimator(plain as Job, {}, 'loadJob');
    const outline: ModelFacts['outline'] = () => {
      const { parameters, projections } = buildNetwork(setup.model, { ...setup.settings, lora: null }).graph;
      const embedding = parameters.find(({ shape }) => shape.length === 2);
      return {
        hiddenSize: hiddenSizeIn(model) ?? (setup.settings.sequenceLength ? (embedding?.shape[1] ?? null) : null),
        modules: [...new Set(parameters.map(({ path }) => path))].filter(Boolean),
        projections,
        synonyms: setup.model.lora?.synonyms,
      };
    };
    const { precision } = setup.settings;
    const loaded = precision === 'bf16' || precision === 'fp16' ? precision : 'fp32';
    return { stored: setup.model.checkpoint?.precision ?? 'fp32', loaded, outline };
  } catch {
    // `estimate` will say what is wrong with it, unless it is traced first.
    const types = configsIn(model).map((config) => HALVES.get(config.dtype ?? config.torch_dtype));
    const stored = typeof model === 'string' ? undefined : (types.find(Boolean) ?? 'fp32');
    const isKept = hasTransformers({ transformersVersion: transformersVersion ?? null }, 5, 0);
    return { stored, loaded: isKept ? stored : 'fp32', outline: () => bareOutline(hiddenSizeIn(model)) };
  }
}

function bareOutline(hiddenSize: number | null): Outline {
  return { hiddenSize, modules: [], projections: [] };
}

/** A multimodal model keeps its language model's config within its own. */
function configsIn(model: Job['model']): Record<string, unknown>[] {
  const config = typeof model === 'object' && 'config' in model && isRecord(model.config) ? model.config : {};
  return [config, config.text_config].filter(isRecord);
}

function hiddenSizeIn(model: Job['model']): number | null {
  const sizes = configsIn(model).map((config) => config.hidden_size ?? config.d_model ?? config.n_embd);
  return (sizes.find(Number.isInteger) as number | undefined) ?? null;
}
