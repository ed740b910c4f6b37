import { embedding, layerNorm } from '../../graph/dense';
import { add, dropout } from '../../graph/elementwise';
import { sizeOf, type Tensor } from '../../graph/graph';
import { copy, split } from '../../graph/layout';
import { projection } from '../../graph/projection';
import type { Model } from '../model';
import { ACTIVATIONS } from './activations';
import { MOST, type ConfigReader } from './config-reader';
import { attend, causalMask, constant, isOldLibrary, KeyValueCache } from './library';
import { decoderHead, textModel, wordTable } from './text-model';

type Gpt2 = ReturnType<typeof read>;

export function gpt2(name: string, config: ConfigReader): Model {
  const model = read(config);
  return textModel(name, config, {
    heads: ['causal-lm', 'sequence-classification'],
    usualLength: 1024,
    positions: { count: model.positions, key: 'n_positions' },
    loraTargets: ['c_attn'],
    forward(run) {
      const { graph, ids } = run;
      const table = wordTable(run, 'transformer.wte', model.vocabulary, model.width, model.isTied);
      const words = embedding(ids, table);
      const indices = constant(graph, [1, sizeOf(ids, 1)], 'long');
      const places = embedding(
        indices,
        graph.module('transformer.wpe', () => graph.parameter([model.positions, model.width])),
      );
      const mask = causalMask(words);
      const cache = new KeyValueCache(graph, model.useCache);
      let x = dropout(add(words, places), model.embeddingDropout);
      for (let i = 0; i < model.layers; i++) x = graph.block(`transformer.h.${i}`, () => block(x, mask, cache, model));
      graph.hold(words, places);
      const head = { name: 'lm_head', vocabulary: model.vocabulary, weight: model.isTied ? table : undefined };
      return decoderHead(
        run,
        graph.module('transformer.ln_f', () => layerNorm(x)),
        head,
        cache.tensors,
      );
    },
  });
}

function read(config: ConfigReader) {
  config.require('add_cross_attention', false);
  // The library takes the names that other families use as well.
  const either = (common: string, own: string): string => (config.raw(common) === undefined ? own : common);
  const width = config.size(either('hidden_size', 'n_embd'), 768, MOST.features);
  return {
    vocabulary: config.size('vocab_size', 50257, MOST.entries),
    positions: config.size(either('max_position_embeddings', 'n_positions'), 1024, MOST.entries),
    width,
    inner: config.size('n_inner', 4 * width, 4 * MOST.features),
    layers: config.size(either('num_hidden_layers', 'n_layer'), 12, MOST.layers),
    heads: config.divisor(either('num_attention_heads', 'n_head'), 12, width),
    activation: config.choice('activation_function', 'gelu_new', ACTIVATIONS),
    embeddingDropout: config.probability('embd_pdrop', 0.1),
    attentionDropout: config.probability('attn_pdrop', 0.1),
    residualDropout: config.probability('resid_pdrop', 0.1),
    upcastsScores: config.flag('reorder_and_upcast_attn', false),
    isTied: config.flag('tie_word_embeddings', true),
    useCache: config.flag('use_cache', true),
  };
}

function block(x: Tensor, mask: Tensor[], cache: KeyValueCache, model: Gpt2): Tensor {
  const { width, heads } = model;
  const packed = projection('attn.c_attn', layerNorm(x), 3 * width);
  const [query, key, value] = split(packed, [width, width, width], -1) as [Tensor, Tensor, Tensor];
  let call = { query, ...cache.update(key, value), heads, dropout: model.attentionDropout, biases: mask };
  if (x.graph.settings.attention === 'sdpa' && isOldLibrary(x.graph)) {
    call = { ...call, query: copy(query), key: copy(key), value: copy(value) };
  }
  const context = attend(call, model.upcastsScores ? 'float' : 'narrowed');
  const attended = add(dropout(projection('attn.c_proj', context, width), model.residualDropout), x);

  const hidden = model.activation(projection('mlp.c_fc', layerNorm(attended), model.inner));
  return add(attended, dropout(projection('mlp.c_proj', hidden, width), model.residualDropout));
}
