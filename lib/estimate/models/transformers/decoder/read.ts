// A family's traits, settled by one config.
import * as v from 'valibot';
import { ACTIVATIONS } from '../activations';
import { MOST, type ConfigReader } from '../config-reader';
import type { ExpertTraits, Family, Trait, WindowTraits } from './family';

export type Decoder = ReturnType<typeof read>;
export type Experts = NonNullable<Decoder['experts']>;

const LAYER_TYPES = v.message(
  v.array(v.picklist(['full_attention', 'sliding_attention'])),
  'an array of "full_attention" and "sliding_attention"',
);
const LAYER_NUMBERS = v.message(v.array(v.pipe(v.number(), v.integer())), 'an array of layer numbers');
const CAP = v.nullable(v.number('a number or null'));

export const readDecoder: (config: ConfigReader, family: Family) => Decoder = read;

function read(config: ConfigReader, family: Family) {
  const { attention, biases = {}, dropouts = {} } = family;
  const flag = (trait: Trait<boolean> = false): boolean => settle(trait, config.flag.bind(config));
  const share = (trait: Trait<number> = 0): number => settle(trait, config.probability.bind(config));
  const isCapped = (trait: Trait<number | null> = null): boolean =>
    settle(trait, (key, fallback) => config.checked(key, fallback, CAP)) !== null;
  for (const [key, value] of Object.entries(family.requires ?? {})) config.require(key, value);

  const sizes = readSizes(config, family);
  return {
    family,
    ...sizes,
    activation: config.choice(...family.activation, ACTIVATIONS),
    isParallel: flag(family.isParallel),
    headNorms: attention.norms && flag(attention.norms.isOn ?? true) ? attention.norms : undefined,
    hasFloatSoftmax: flag(attention.hasFloatSoftmax ?? true),
    capsScores: isCapped(attention.scoreCap),
    capsLogits: isCapped(family.logitCap),
    biases: { qkv: flag(biases.qkv), output: flag(biases.output), mlp: flag(biases.mlp), head: flag(biases.head) },
    dropouts: {
      words: share(dropouts.words),
      attention: share(dropouts.attention),
      residual: share(dropouts.residual),
    },
    /** For each layer, how many tokens back it attends. */
    windows: readWindows(config, family.window ?? { tokens: null, isOn: false }, sizes.layers),
    experts: family.experts && readExperts(config, family, family.experts, sizes.inner),
    isTied: config.flag('tie_word_embeddings', family.isTied ?? false),
    useCache: config.flag('use_cache', true),
    returnsHiddenStates: config.flag('output_hidden_states', false),
  };
}

function readSizes(config: ConfigReader, family: Family) {
  const { sizes, attention, paths } = family;
  const keyOf = (usual: string): string => keyIn(config, family, usual);
  const width = config.size(keyOf('hidden_size'), sizes.width, MOST.features);
  const isDerived = (key: string, fallback: number | undefined): boolean =>
    attention.hasPlainHeads || (fallback === undefined && (config.raw(key) ?? null) === null);

  const sharesWidth = isDerived('head_dim', sizes.headSize);
  const heads = sharesWidth
    ? config.divisor(keyOf('num_attention_heads'), sizes.heads, width)
    : config.size('num_attention_heads', sizes.heads, MOST.heads);
  const isUngrouped = isDerived('num_key_value_heads', sizes.keyValueHeads) || config.raw('num_key_value_heads') === null;
  const mostPositions = paths.places ? MOST.entries : Number.MAX_SAFE_INTEGER;
  return {
    vocabulary: config.size('vocab_size', sizes.vocabulary, MOST.entries),
    positions: config.size(keyOf('max_position_embeddings'), sizes.positions, mostPositions),
    width,
    inner:
      sizes.inner === undefined
        ? config.size('n_inner', 4 * width, 4 * MOST.features)
        : config.size('intermediate_size', sizes.inner, MOST.features),
    layers: config.size(keyOf('num_hidden_layers'), sizes.layers, MOST.layers),
    heads,
    keyValueHeads: isUngrouped ? heads : config.divisor('num_key_value_heads', sizes.keyValueHeads ?? heads, heads),
    headSize: sharesWidth ? width / heads : config.size('head_dim', sizes.headSize ?? 0, MOST.features),
  };
}

function readWindows(config: ConfigReader, traits: WindowTraits, layers: number): number[] {
  const count = (trait: Trait<number>, least: number): number =>
    settle(trait, (key, fallback) => config.size(key, fallback, MOST.layers, least));
  const isOn = settle(traits.isOn ?? true, config.flag.bind(config));
  const given = config.raw('sliding_window');
  if (!isOn || (given === undefined ? traits.tokens : given) === null) return new Array<number>(layers).fill(Infinity);

  const tokens = config.size('sliding_window', traits.tokens ?? 0, MOST.entries);
  const types = traits.ignoresLayerTypes ? null : config.checked('layer_types', null, v.nullable(LAYER_TYPES));
  if (types && types.length !== layers) throw config.refuse('layer_types', `${layers} long, one for each layer`, types.length);
  const { fullEvery = Infinity, from = 0, before = Infinity } = traits;
  const [period, first, end] = [count(fullEvery, 1), count(from, 0), count(before, 0)];
  const slides = (i: number): boolean =>
    types ? types[i] === 'sliding_attention' : (i + 1) % period !== 0 && i >= first && i < end;
  return Array.from({ length: layers }, (_, i) => (slides(i) ? tokens : Infinity));
}

function readExperts(config: ConfigReader, family: Family, traits: ExpertTraits, denseInner: number) {
  const features = (trait: Trait<number>, least: number): number =>
    settle(trait, (key, fallback) => config.size(key, fallback, MOST.features, least));
  const { hasDenseLayers, sharedInner } = traits;
  const count = config.size(keyIn(config, family, 'num_experts'), traits.count, MOST.experts, hasDenseLayers ? 0 : 1);
  if (count === 0) return undefined;
  const step = hasDenseLayers ? config.size('decoder_sparse_step', 1, MOST.layers) : 1;
  const dense = new Set(hasDenseLayers ? config.checked('mlp_only_layers', null, v.nullable(LAYER_NUMBERS)) : []);
  return {
    ...traits,
    count,
    perToken: config.size('num_experts_per_tok', traits.perToken, count),
    inner: features(traits.inner ?? denseInner, 1),
    sharedInner: sharedInner === undefined ? undefined : features(sharedInner, 0),
    jitter: settle(traits.jitter ?? 0, config.probability.bind(config)),
    returnsScores: config.flag('output_router_logits', false),
    isIn: (layer: number): boolean => (layer + 1) % step === 0 && !dense.has(layer),
  };
}

function keyIn(config: ConfigReader, { ownKeys }: Family, usual: string): string {
  return config.raw(usual) === undefined ? (ownKeys?.[usual] ?? usual) : usual;
}

function settle<Value>(trait: Trait<Value>, read: (key: string, fallback: Value) => Value): Value {
  return Array.isArray(trait) ? read(...(trait as unknown as [string, Value])) : (trait as Value);
}
