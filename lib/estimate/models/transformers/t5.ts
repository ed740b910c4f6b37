import type { Attention } from '../../../contract/job';
import { cast } from '../../graph/casts';
import { embedding, rmsNorm } from '../../graph/dense';
import { add, dropout, multiply, scale } from '../../graph/elementwise';
import { sizeOf, type Graph, type Tensor } from '../../graph/graph';
import { view } from '../../graph/layout';
import { projection } from '../../graph/projection';
import type { Model } from '../model';
import { ACTIVATIONS } from './activations';
import { MOST, type ConfigReader } from './config-reader';
import { attend, causalMask, constant, isOldLibrary, KeyValueCache } from './library';
import { predicting, textModel, type TextRun } from './text-model';

type T5 = ReturnType<typeof read>;

/** One attention sublayer of a stack. */
interface Sublayer {
  name: 'SelfAttention' | 'EncDecAttention';
  biases: Tensor[];
  cache: KeyValueCache;
  /** Where keys and values come from, if not from the stack itself. */
  source?: Tensor;
}

const NO_BIAS = { bias: false };
const FEED_FORWARDS = Object.fromEntries(
  Object.entries(ACTIVATIONS).flatMap(([name, activation]) => [
    [name, { activation, isGated: false }],
    [`gated-${name}`, { activation: name === 'gelu' ? ACTIVATIONS['gelu_new']! : activation, isGated: true }],
  ]),
);

export function t5(name: string, config: ConfigReader): Model {
  const model = read(config);
  return textModel(name, config, {
    heads: ['seq2seq'],
    usualLength: 512,
    loraTargets: ['q', 'v'],
    notes: [
      'The labels are taken to be as long as the input; shorter ones need less.',
      'T5 has no flash attention, so that is estimated as sdpa. transformers 4 has only eager.',
    ],
    forward(run) {
      const { graph, ids } = run;
      // Its users' gradients are gathered apart from the parameter's, until the encoder's has come.
      const shape = [model.vocabulary, model.width];
      const table = view(
        graph.module('shared', () => graph.parameter(shape)),
        shape,
      );
      const encoded = graph.module('encoder', () => encode(run, embedding(ids, table), model));
      const cache = new KeyValueCache(graph, model.useCache);
      const decoded = graph.module('decoder', () => decode(run, embedding(ids, table), encoded, cache, model));
      const { isTied } = model;
      const head = { bias: false, isHead: true, ...(isTied && { weight: table }) };
      const logits = projection('lm_head', isTied ? scale(decoded) : decoded, model.vocabulary, head);
      return predicting(logits, [encoded, ...cache.tensors]);
    },
  });
}

function read(config: ConfigReader) {
  const layers = config.size('num_layers', 6, MOST.layers);
  return {
    vocabulary: config.size('vocab_size', 32128, MOST.entries),
    width: config.size('d_model', 512, MOST.features),
    inner: config.size('d_ff', 2048, MOST.features),
    layers,
    decoderLayers: config.size('num_decoder_layers', layers, MOST.layers),
    heads: config.size('num_heads', 8, MOST.heads),
    headSize: config.size('d_kv', 64, MOST.features),
    buckets: config.size('relative_attention_num_buckets', 32, MOST.entries),
    ...config.choice('feed_forward_proj', 'relu', FEED_FORWARDS),
    dropout: config.probability('dropout_rate', 0.1),
    // transformers 5 always writes tie_word_embeddings as true, and tells v1.1 by the other key.
    isTied: config.flag('tie_word_embeddings', true) && config.flag('scale_decoder_outputs', true),
    useCache: config.flag('use_cache', true),
  };
}

function encode(run: TextRun, words: Tensor, model: T5): Tensor {
  const cache = new KeyValueCache(run.graph, false);
  return stack(
    run,
    words,
    model.layers,
    [{ name: 'SelfAttention', biases: [positionBias(words, model)], cache }],
    model,
  );
}

function decode(run: TextRun, words: Tensor, encoded: Tensor, cache: KeyValueCache, model: T5): Tensor {
  const tokens = sizeOf(words, 1);
  const biases = [positionBias(words, model), ...causalMask(words, Infinity, kindOf(run.graph))];
  const zeros = constant(run.graph, [1, model.heads, tokens, tokens], run.graph.autocast ? 'half' : words.dtype);
  const sublayers: Sublayer[] = [
    { name: 'SelfAttention', biases, cache },
    { name: 'EncDecAttention', biases: [zeros], cache, source: encoded },
  ];
  return stack(run, words, model.decoderLayers, sublayers, model);
}

function stack({ graph }: TextRun, words: Tensor, layers: number, sublayers: Sublayer[], model: T5): Tensor {
  const residual = (x: Tensor, branch: (normalized: Tensor) => Tensor): Tensor =>
    add(x, dropout(branch(norm(x)), model.dropout));
  const block = (input: Tensor): Tensor => {
    const attended = sublayers.reduce((x, sublayer) => residual(x, (y) => attention(y, sublayer, model)), input);
    return residual(attended, (y) => feedForward(y, model));
  };
  let x = dropout(words, model.dropout);
  for (let i = 0; i < layers; i++) x = graph.block(`block.${i}`, () => block(x));
  graph.hold(words);
  return dropout(norm(x), model.dropout);
}

function norm(x: Tensor): Tensor {
  return rmsNorm(x, { widensInput: false });
}

function positionBias(words: Tensor, { buckets, heads }: T5): Tensor {
  const { graph } = words;
  const tokens = sizeOf(words, 1);
  const bias = embedding(constant(graph, [tokens, tokens], 'long'), graph.parameter([buckets, heads]));
  return view(bias, [1, heads, tokens, tokens]);
}

function kindOf(graph: Graph): Attention {
  return graph.settings.attention === 'eager' || isOldLibrary(graph) ? 'eager' : 'sdpa';
}

function attention(x: Tensor, { name, biases, cache, source = x }: Sublayer, model: T5): Tensor {
  const { heads } = model;
  const features = heads * model.headSize;
  const query = projection(`${name}.q`, x, features, NO_BIAS);
  const key = projection(`${name}.k`, source, features, NO_BIAS);
  const value = projection(`${name}.v`, source, features, NO_BIAS);
  const call = { query, ...cache.update(key, value), heads, dropout: model.dropout, biases };
  const context = attend(call, isOldLibrary(x.graph) ? 'float' : 'plain', kindOf(x.graph));
  return projection(`${name}.o`, context, model.width, NO_BIAS);
}

function feedForward(x: Tensor, model: T5): Tensor {
  const { graph } = x;
  const { activation, inner, width } = model;
  const widen = (name: string): Tensor => projection(`DenseReluDense.${name}`, x, inner, NO_BIAS);
  const hidden = model.isGated ? multiply(activation(widen('wi_0')), widen('wi_1')) : activation(widen('wi'));
  // This layer overflows in fp16, so the library loads it in fp32.
  const isWide = graph.settings.precision === 'fp16';
  const input = cast(dropout(hidden, model.dropout), isWide ? 'float' : graph.weightType);
  const wide = isWide && { weight: graph.parameter([width, inner], { dtype: 'float' }) };
  return projection('DenseReluDense.wo', input, width, { ...NO_BIAS, ...wide });
}
