// Llama, and the decoders that differ from it only in biases, norms and a sliding window.
import { embedding, rmsNorm } from '../../graph/dense';
import { add, multiply } from '../../graph/elementwise';
import { sizeOf, type Tensor } from '../../graph/graph';
import { copy } from '../../graph/layout';
import { projection } from '../../graph/projection';
import type { Model } from '../model';
import { ACTIVATIONS } from './activations';
import { MOST, type ConfigReader } from './config-reader';
import { attend, causalMask, constant, KeyValueCache } from './library';
import { decoderHead, textModel, wordTable } from './text-model';

/** What sets a family apart, and its defaults in the library. */
interface Variant {
  vocabulary: number;
  inner: number;
  keyValueHeads?: number;
  headSize?: number;
  biases?: { input?: boolean; output?: boolean; mlp?: boolean };
  normalizesHeads?: boolean;
  window?: { tokens: number; firstLayer: number } | undefined;
}

type Decoder = ReturnType<typeof read>;

/** What the layers of one pass share. */
interface Shared {
  cache: KeyValueCache;
  rotation: readonly [cosines: Tensor, sines: Tensor];
}

const QWEN = { vocabulary: 151936, inner: 22016, keyValueHeads: 32 };
const GROUPED_NOTE =
  'Grouped-query sdpa is taken to run FlashAttention in half precision (Ampere or newer); in fp32 it keeps the scores, as eager does.';

export function llama(name: string, config: ConfigReader): Model {
  const bias = config.flag('attention_bias', false);
  const biases = { input: bias, output: bias, mlp: config.flag('mlp_bias', false) };
  return decoderModel(name, config, { vocabulary: 32000, inner: 11008, biases });
}

export function mistral(name: string, config: ConfigReader): Model {
  return decoderModel(name, config, { vocabulary: 32000, inner: 14336, keyValueHeads: 8, window: windowOf(config, 0) });
}

export function qwen2(name: string, config: ConfigReader): Model {
  return decoderModel(name, config, { ...QWEN, biases: { input: true }, window: qwenWindowOf(config) });
}

export function qwen3(name: string, config: ConfigReader): Model {
  const bias = config.flag('attention_bias', false);
  const own = { headSize: 128, normalizesHeads: true, biases: { input: bias, output: bias } };
  return decoderModel(name, config, { ...QWEN, ...own, window: qwenWindowOf(config) });
}

function windowOf(config: ConfigReader, firstLayer: number): Variant['window'] {
  if (config.raw('sliding_window') === null) return undefined;
  return { tokens: config.size('sliding_window', 4096, MOST.entries), firstLayer };
}

function qwenWindowOf(config: ConfigReader): Variant['window'] {
  if (!config.flag('use_sliding_window', false)) return undefined;
  return windowOf(config, config.size('max_window_layers', 28, MOST.layers, 0));
}

function read(config: ConfigReader, variant: Variant) {
  const width = config.size('hidden_size', 4096, MOST.features);
  const hasHeadSize = (config.raw('head_dim') ?? variant.headSize) !== undefined;
  const heads = hasHeadSize
    ? config.size('num_attention_heads', 32, MOST.heads)
    : config.divisor('num_attention_heads', 32, width);
  const usualKeyValueHeads = config.raw('num_key_value_heads') === null ? heads : (variant.keyValueHeads ?? heads);
  return {
    ...variant,
    vocabulary: config.size('vocab_size', variant.vocabulary, MOST.entries),
    width,
    inner: config.size('intermediate_size', variant.inner, MOST.features),
    layers: config.size('num_hidden_layers', 32, MOST.layers),
    heads,
    keyValueHeads: config.divisor('num_key_value_heads', usualKeyValueHeads, heads),
    headSize: config.size('head_dim', variant.headSize ?? width / heads, MOST.features),
    activation: config.choice('hidden_act', 'silu', ACTIVATIONS),
    attentionDropout: config.probability('attention_dropout', 0),
    isTied: config.flag('tie_word_embeddings', false),
    useCache: config.flag('use_cache', true),
  };
}

function decoderModel(name: string, config: ConfigReader, variant: Variant): Model {
  const model = read(config, variant);
  const { window } = model;
  return textModel(name, config, {
    heads: ['causal-lm', 'sequence-classification'],
    usualLength: Math.min(2048, config.size('max_position_embeddings', 2048, Number.MAX_SAFE_INTEGER)),
    loraTargets: ['q_proj', 'v_proj'],
    notes: model.keyValueHeads < model.heads ? [GROUPED_NOTE] : [],
    forward(run) {
      const { graph, ids } = run;
      const table = wordTable(run, 'model.embed_tokens', model.vocabulary, model.width, model.isTied);
      const words = embedding(ids, table);
      const angles = (): Tensor => constant(graph, [1, sizeOf(ids, 1), model.headSize], words.dtype);
      const cache = new KeyValueCache(graph, model.useCache);
      const shared: Shared = { cache, rotation: [angles(), angles()] };
      let x = words;
      let mask: Tensor[] = [];
      for (let i = 0; i < model.layers; i++) {
        if (i === window?.firstLayer) mask = causalMask(words, window.tokens);
        else if (i === 0) mask = causalMask(words);
        x = graph.block(`model.layers.${i}`, () => layer(shared, x, mask, model));
      }
      graph.hold(words);
      const head = { name: 'lm_head', vocabulary: model.vocabulary, weight: model.isTied ? table : undefined };
      return decoderHead(
        run,
        graph.module('model.norm', () => rmsNorm(x)),
        head,
        cache.tensors,
      );
    },
  });
}

function layer(shared: Shared, x: Tensor, mask: Tensor[], model: Decoder): Tensor {
  const attended = add(x, selfAttention(shared, rmsNorm(x), mask, model));
  return add(attended, gatedMlp(rmsNorm(attended), model));
}

function selfAttention({ cache, rotation }: Shared, x: Tensor, mask: Tensor[], model: Decoder): Tensor {
  const { heads, keyValueHeads, headSize, biases } = model;
  const project = (name: string, count: number): Tensor =>
    projection(name, x, count * headSize, { bias: biases?.input ?? false });
  const normalize = (y: Tensor): Tensor => (model.normalizesHeads ? rmsNorm(y, { features: headSize }) : y);
  const rotate = (y: Tensor): Tensor => add(multiply(y, rotation[0]), multiply(copy(y), rotation[1]));

  const query = normalize(project('self_attn.q_proj', heads));
  const key = normalize(project('self_attn.k_proj', keyValueHeads));
  const value = project('self_attn.v_proj', keyValueHeads);
  const rotated = { query: rotate(query), ...cache.update(rotate(key), value) };
  const context = attend({ ...rotated, heads, dropout: model.attentionDropout, biases: mask }, 'float');
  return projection('self_attn.o_proj', context, model.width, { bias: biases?.output ?? false });
}

function gatedMlp(x: Tensor, { activation, inner, width, biases }: Decoder): Tensor {
  const options = { bias: biases?.mlp ?? false };
  const gate = activation(projection('mlp.gate_proj', x, inner, options));
  const hidden = multiply(gate, projection('mlp.up_proj', x, inner, options));
  return projection('mlp.down_proj', hidden, width, options);
}
