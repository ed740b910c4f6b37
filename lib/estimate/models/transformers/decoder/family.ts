// What can set one family of decoders apart from another.

/** Fixed for the family, or a key of the config with the library's default for it. */
export type Trait<Value> = Value | readonly [key: string, fallback: Value];

/** `wide-rms` applies its weight in fp32, where `rms` narrows first. */
export type NormKind = 'layer' | 'rms' | 'wide-rms';

export interface Family {
  /** The library's defaults. Without one, keys have as many heads as queries, and `inner` is four times `width`. */
  sizes: {
    vocabulary: number;
    width: number;
    inner?: number;
    layers: number;
    heads: number;
    keyValueHeads?: number;
    headSize?: number;
    positions: number;
  };
  /** The family's own names for keys of the config. The usual name wins where both are given. */
  ownKeys?: Readonly<Record<string, string>>;
  /** Keys that are modelled with this value only. */
  requires?: Readonly<Record<string, boolean>>;
  /** `places` is a learned table of positions. `formerHead` is transformers 4's name for `lm_head`. */
  paths: { words: string; places?: string; layers: string; norm: string; formerHead?: string };
  norm: NormKind;
  /** Where a layer has norms, by their names. */
  norms: { beforeAttention?: string; afterAttention?: string; beforeMlp?: string; afterMlp?: string };
  /** The MLP reads the layer's input, not attention's result. With no norm of its own, it shares attention's. */
  isParallel?: Trait<boolean>;
  attention: AttentionTraits;
  mlp: MlpNames;
  activation: readonly [key: string, fallback: string];
  biases?: Partial<Record<'qkv' | 'output' | 'mlp' | 'head', Trait<boolean>>>;
  dropouts?: Partial<Record<'words' | 'attention' | 'residual', Trait<number>>>;
  window?: WindowTraits;
  experts?: ExpertTraits;
  scalesWords?: boolean;
  isTied?: boolean;
  /** The limit of a soft cap on the logits. */
  logitCap?: Trait<number | null>;
  /** PEFT's default. It has none for some families. */
  loraTargets?: readonly string[];
}

export interface AttentionTraits {
  module: string;
  /** One name is a projection that makes all three. */
  qkv: readonly [packed: string] | readonly [query: string, key: string, value: string];
  output: string;
  /** Of queries and keys, over each head or over all. */
  norms?: { names: readonly [query: string, key: string]; over: 'head' | 'all'; isOn?: Trait<boolean> };
  /** `joined` concatenates parts of each head. `narrowed` turns in fp32, and returns to the input's type. */
  rotary?: 'plain' | 'joined' | 'narrowed';
  /** `head_dim` and `num_key_value_heads` are not read. */
  hasPlainHeads?: boolean;
  hasFloatSoftmax?: Trait<boolean>;
  /** The limit of a soft cap on the scores. */
  scoreCap?: Trait<number | null>;
  /** Each head has a learned score for attending to nothing, which sdpa cannot take. */
  hasSinks?: boolean;
}

/** The names of its projections. With `isPacked`, `up` makes the gate as well. */
export interface MlpNames {
  gate?: string;
  up: string;
  isPacked?: boolean;
  down: string;
}

export interface WindowTraits {
  /** The default of `sliding_window`. */
  tokens: number | null;
  isOn?: Trait<boolean>;
  /** Which layers slide where the config has no `layer_types`: all, unless these narrow it. */
  fullEvery?: Trait<number>;
  from?: Trait<number>;
  before?: Trait<number>;
  ignoresLayerTypes?: boolean;
}

export interface ExpertTraits {
  count: number;
  perToken: number;
  /** Default: that of a dense MLP. */
  inner?: Trait<number>;
  /** Of an MLP that every token passes through as well. */
  sharedInner?: Trait<number>;
  /** `decoder_sparse_step` and `mlp_only_layers` say which layers are dense. */
  hasDenseLayers?: boolean;
  router: string;
  hasFloatShares?: boolean;
  jitter?: Trait<number>;
  hasBiases?: boolean;
  /** gpt-oss's gate, in place of the activation. */
  isClamped?: boolean;
  /** How transformers 4 named them, if it had a linear module for each expert. */
  separate?: { module: string; mlp: Required<Omit<MlpNames, 'isPacked'>> };
  /** PEFT takes those names for the parameters that replaced them. */
  isRenamedByPeft?: boolean;
}
