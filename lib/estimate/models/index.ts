import type { Job } from '../../contract/job';
import { outOfRange } from '../../contract/misuse';
import { keyOf, nearest } from '../names';
import { CONVNETS } from './convnets';
import { modelFromConfig } from './config';
import type { Catalog, Model } from './model';
import { modelFromTrace } from './trace';
import { transformerOfSize, TRANSFORMERS } from './transformers';
import { YOLOS } from './yolo';

/** Functions, so that the build can leave a family unloaded until the search gets to it. */
const CATALOGS: readonly (() => Catalog)[] = [() => YOLOS, () => CONVNETS, () => TRANSFORMERS];

/** What surrounds a name in a path or on a model hub. */
const OWNER = /^.*[/\\]/;
const VARIANT =
  /(\.(pt|pth|ya?ml|cfg|weights)|-(hf|chat|instruct|it|pt|base|deduped|(instruct|thinking)-2507|reasoning(-plus)?))$/i;
/** unsloth's copies. Those with its name in the suffix leave some layers unquantized. */
const FOUR_BIT = /(-unsloth)?-bnb-4bit$/i;
const MOST_VARIANTS = 4;

export function modelNames(): string[] {
  return CATALOGS.flatMap((catalog) => Object.keys(catalog()));
}

export function findModel(model: Job['model']): Model {
  if (typeof model === 'string') return namedModel(model);
  if ('trace' in model) return modelFromTrace(model.trace);
  return 'config' in model ? modelFromConfig(model.config) : transformerOfSize(model.parameters);
}

function namedModel(given: string): Model {
  const whole = given.trim().replace(OWNER, '');
  const suffix = FOUR_BIT.exec(whole)?.[0].toLowerCase();
  const spellings = spellingsOf(whole.replace(FOUR_BIT, ''));
  const name = spellings.map(catalogName).find((known) => known !== undefined);
  const model = name === undefined ? undefined : { ...builderOf(name)!(), source: name };
  if (model && !suffix) return model;
  if (model?.checkpoint && suffix) return inFourBits(model, model.source, suffix);
  const accepted = `a known name (the nearest are ${nearest(spellings.at(-1)!, modelNames())}), { config }, { parameters } or { trace } (loadJob looks up other names on the Hub)`;
  throw outOfRange('model', accepted, given);
}

/** With ever fewer suffixes, since a variant has an entry of its own where it is stored in another type. */
function spellingsOf(name: string): string[] {
  const spellings = [name];
  while (spellings.length <= MOST_VARIANTS && VARIANT.test(spellings.at(-1)!)) {
    spellings.push(spellings.at(-1)!.replace(VARIANT, ''));
  }
  return spellings;
}

function catalogName(spelling: string): string | undefined {
  const key = keyOf(spelling);
  return builderOf(spelling) ? spelling : modelNames().find((known) => keyOf(known) === key);
}

function builderOf(name: string): Catalog[string] | undefined {
  return CATALOGS.find((catalog) => Object.hasOwn(catalog(), name))?.()[name];
}

function inFourBits(model: Model, name: string, suffix: string): Model {
  return {
    ...model,
    source: name + suffix,
    checkpoint: { precision: model.checkpoint?.precision ?? 'bf16', quantization: 'nf4-double' },
    caveats: suffix.includes('unsloth') ? ['the layers that this checkpoint leaves unquantized'] : [],
    smaller: (model.smaller ?? []).map((smaller) => smaller + suffix),
  };
}
