// BERT, and the encoders that differ from it only in names, embeddings and classification head.
import { embedding, layerNorm } from '../../graph/dense';
import { add, dropout, outputActivation } from '../../graph/elementwise';
import { sizeOf, type Tensor } from '../../graph/graph';
import { slice } from '../../graph/layout';
import { classifier, projection } from '../../graph/projection';
import type { Model } from '../model';
import { ACTIVATIONS, type Activation } from './activations';
import { MOST, type ConfigReader } from './config-reader';
import { attend, constant } from './library';
import { predicting, textModel, wordTable, type TextRun } from './text-model';

interface Encoder {
  vocabulary: number;
  positions: number;
  /** RoBERTa counts positions from past its padding token. */
  unusedPositions: number;
  tokenTypes: number;
  width: number;
  inner: number;
  layers: number;
  heads: number;
  activation: Activation;
  dropout: number;
  attentionDropout: number;
  names: typeof BERT_NAMES;
  /** The layer before the classifier. Null where it is part of the classifier, and so trained under LoRA. */
  pooler: string | null;
  dropsAttentionOutput: boolean;
}

const BERT_NAMES = {
  layers: 'encoder.layer',
  query: 'attention.self.query',
  key: 'attention.self.key',
  value: 'attention.self.value',
  mix: 'attention.output.dense',
  widen: 'intermediate.dense',
  narrow: 'output.dense',
  transform: 'transform.dense',
  logits: 'decoder',
};

const DISTILBERT_NAMES = {
  layers: 'transformer.layer',
  query: 'attention.q_lin',
  key: 'attention.k_lin',
  value: 'attention.v_lin',
  mix: 'attention.out_lin',
  widen: 'ffn.lin1',
  narrow: 'ffn.lin2',
  transform: 'vocab_transform',
  logits: 'vocab_projector',
};

export function bert(name: string, config: ConfigReader): Model {
  return encoderModel(name, config, readBert(config, 30522));
}

export function roberta(name: string, config: ConfigReader, vocabulary = 50265): Model {
  const encoder = readBert(config, vocabulary);
  const unusedPositions = config.size('pad_token_id', 1, encoder.positions - 2, 0) + 1;
  return encoderModel(name, config, { ...encoder, unusedPositions, pooler: null });
}

export function distilbert(name: string, config: ConfigReader): Model {
  const width = config.size('dim', 768, MOST.features);
  return encoderModel(name, config, {
    vocabulary: config.size('vocab_size', 30522, MOST.entries),
    positions: config.size('max_position_embeddings', 512, MOST.entries),
    unusedPositions: 0,
    tokenTypes: 0,
    width,
    inner: config.size('hidden_dim', 3072, MOST.features),
    layers: config.size('n_layers', 6, MOST.layers),
    heads: config.divisor('n_heads', 12, width),
    activation: config.choice('activation', 'gelu', ACTIVATIONS),
    dropout: config.probability('dropout', 0.1),
    attentionDropout: config.probability('attention_dropout', 0.1),
    names: DISTILBERT_NAMES,
    pooler: null,
    dropsAttentionOutput: false,
  });
}

function readBert(config: ConfigReader, vocabulary: number): Encoder {
  config.require('position_embedding_type', 'absolute');
  config.require('is_decoder', false);
  const width = config.size('hidden_size', 768, MOST.features);
  return {
    vocabulary: config.size('vocab_size', vocabulary, MOST.entries),
    positions: config.size('max_position_embeddings', 512, MOST.entries),
    unusedPositions: 0,
    tokenTypes: config.size('type_vocab_size', 2, MOST.entries),
    width,
    inner: config.size('intermediate_size', 3072, MOST.features),
    layers: config.size('num_hidden_layers', 12, MOST.layers),
    heads: config.divisor('num_attention_heads', 12, width),
    activation: config.choice('hidden_act', 'gelu', ACTIVATIONS),
    dropout: config.probability('hidden_dropout_prob', 0.1),
    attentionDropout: config.probability('attention_probs_dropout_prob', 0.1),
    names: BERT_NAMES,
    pooler: 'pooler.dense',
    dropsAttentionOutput: true,
  };
}

function encoderModel(name: string, config: ConfigReader, encoder: Encoder): Model {
  const { names, width, pooler } = encoder;
  const isTied = config.flag('tie_word_embeddings', true);
  return textModel(name, config, {
    heads: ['masked-lm', 'sequence-classification'],
    usualLength: 512,
    positions: { count: encoder.positions - encoder.unusedPositions, key: 'max_position_embeddings' },
    loraTargets: [names.query, names.value],
    forward(run) {
      const { graph, classes } = run;
      const table = wordTable(run, 'embeddings.word_embeddings', encoder.vocabulary, width, isTied);
      let x = graph.module('embeddings', () => embed(run, table, encoder));
      for (let i = 0; i < encoder.layers; i++) x = graph.block(`${names.layers}.${i}`, () => layer(x, encoder));

      if (classes === null) {
        const transformed = layerNorm(encoder.activation(projection(names.transform, x, width)));
        const head = { isHead: true, ...(isTied && { weight: table }) };
        return predicting(projection(names.logits, transformed, encoder.vocabulary, head));
      }
      const first = slice(x, [sizeOf(x, 0), width]);
      const pooled = pooler === null ? classifier('classifier', first, width) : projection(pooler, first, width);
      return predicting(classifier('classifier', dropout(outputActivation(pooled), encoder.dropout), classes));
    },
  });
}

function embed({ graph, ids }: TextRun, table: Tensor, encoder: Encoder): Tensor {
  const { width, tokenTypes } = encoder;
  const words = embedding(ids, table);
  const typed = tokenTypes === 0 ? words : add(words, embedding(ids, graph.parameter([tokenTypes, width])));
  const places = embedding(constant(graph, [1, sizeOf(ids, 1)], 'long'), graph.parameter([encoder.positions, width]));
  return dropout(layerNorm(add(typed, places)), encoder.dropout);
}

function layer(x: Tensor, encoder: Encoder): Tensor {
  const { names, width, heads } = encoder;
  const query = projection(names.query, x, width);
  const key = projection(names.key, x, width);
  const value = projection(names.value, x, width);
  const context = attend({ query, key, value, heads, dropout: encoder.attentionDropout }, 'plain');
  const mixed = dropout(projection(names.mix, context, width), encoder.dropsAttentionOutput ? encoder.dropout : 0);
  const attended = layerNorm(add(mixed, x));

  const hidden = encoder.activation(projection(names.widen, attended, encoder.inner));
  return layerNorm(add(dropout(projection(names.narrow, hidden, width), encoder.dropout), attended));
}
