import type { Job } from '../../contract/job';
import { outOfRange } from '../../contract/misuse';
import { keyOf, nearest } from '../names';
import { CONVNETS } from './convnets';
import { modelFromConfig } from './config';
import type { Catalog, Model } from './model';
import { modelFromTrace } from './trace';
import { transformerOfSize, TRANSFORMERS } from './transformers';
import { YOLOS } from './yolo';

const CATALOG: Catalog = { ...YOLOS, ...CONVNETS, ...TRANSFORMERS };

/** What surrounds a name in a path or on a model hub. */
const OWNER = /^.*[/\\]/;
const VARIANT = /(\.(pt|pth|ya?ml|cfg|weights)|-(hf|chat|instruct))+$/i;

export function modelNames(): string[] {
  return Object.keys(CATALOG);
}

export function findModel(model: Job['model']): Model {
  if (typeof model === 'string') return namedModel(model);
  if ('trace' in model) return modelFromTrace(model.trace);
  return 'config' in model ? modelFromConfig(model.config) : transformerOfSize(model.parameters);
}

function namedModel(given: string): Model {
  const bare = given.trim().replace(OWNER, '').replace(VARIANT, '');
  const name = Object.hasOwn(CATALOG, bare) ? bare : modelNames().find((known) => keyOf(known) === keyOf(bare));
  if (name !== undefined) return { ...CATALOG[name]!(), source: name };
  const accepted = `a known name (the nearest are ${nearest(bare, modelNames())}), { config }, { parameters } or { trace }`;
  throw outOfRange('model', accepted, given);
}
