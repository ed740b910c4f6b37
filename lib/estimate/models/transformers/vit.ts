// The Vision Transformer. Its three libraries have the same parameters, and differ in how they call attention.
import { eagerAttention, fusedAttention, type AttentionCall } from '../../graph/attention';
import { layerNorm } from '../../graph/dense';
import { add, dropout } from '../../graph/elementwise';
import { sizeOf, type Graph, type Tensor } from '../../graph/graph';
import { concat, copy, slice, split, view } from '../../graph/layout';
import { classifier, projection } from '../../graph/projection';
import { areaOf, conv2d } from '../../graph/spatial';
import { imageBatch, type Model } from '../model';
import { ACTIVATIONS } from './activations';
import { MOST, type ConfigReader } from './config-reader';
import { attend } from './library';
import { predicting } from './text-model';

export type VitLibrary = keyof typeof LIBRARIES;
type Vit = ReturnType<typeof read>;

const LIBRARIES = {
  transformers: {
    attention: separateAttention,
    layers: 'encoder.layer.',
    mlp: ['intermediate.dense', 'layer.output.dense'],
    lora: ['query', 'value'],
  },
  timm: { attention: timmAttention, layers: 'blocks.', mlp: ['mlp.fc1', 'mlp.fc2'], lora: ['qkv'] },
  torchvision: {
    attention: multiheadAttention,
    layers: 'encoder.layers.encoder_layer_',
    mlp: ['mlp.0', 'mlp.3'],
    lora: [],
  },
} as const;

/** What transformers 5 calls the layers, and what version 4 did. */
const RENAMED_LAYERS = new Map([
  ['q_proj', 'query'],
  ['k_proj', 'key'],
  ['v_proj', 'value'],
  ['o_proj', 'attention.output.dense'],
  ['fc1', 'intermediate.dense'],
  ['fc2', 'layer.output.dense'],
]);

export function vit(name: string, config: ConfigReader, library: VitLibrary = 'transformers'): Model {
  const model = read(config);
  const { attention, mlp, lora, layers } = LIBRARIES[library];
  const architecture = config.architecture();
  const isClassifier = architecture === '' || architecture.endsWith('ForImageClassification');
  return {
    name,
    usualTrainer: library === 'transformers' ? 'transformers' : 'pytorch',
    defaults: { imageSize: model.imageSize, classes: config.classes(), attention: 'sdpa' },
    hasCheckpoints: true,
    // torchvision's attention calls no linear layers for PEFT to wrap.
    ...(library !== 'torchvision' && {
      lora: { targets: lora, ...(library === 'transformers' && { synonyms: RENAMED_LAYERS }) },
    }),
    notes: isClassifier ? [] : [`The head of ${architecture} is not modelled; an image classifier stands in for it.`],
    caveats: isClassifier || architecture === 'ViTModel' ? [] : [`the head of ${architecture}`],
    forward(graph) {
      const block = (x: Tensor): Tensor => {
        const attended = add(x, dropout(attention(layerNorm(x), model), model.dropout));
        const hidden = model.activation(projection(mlp[0], layerNorm(attended), model.inner));
        return add(attended, dropout(projection(mlp[1], hidden, model.width), model.dropout));
      };
      let x = embed(graph, model, library === 'transformers');
      for (let i = 0; i < model.layers; i++) x = graph.block(`${layers}${i}`, () => block(x));
      const classToken = slice(layerNorm(x), [sizeOf(x, 0), model.width]);
      return predicting(classifier('classifier', classToken, graph.settings.classes!));
    },
  };
}

function read(config: ConfigReader) {
  const width = config.size('hidden_size', 768, MOST.features);
  const imageSize = config.size('image_size', 224, 2 ** 16);
  return {
    imageSize,
    patchSize: config.size('patch_size', 16, imageSize),
    channels: config.size('num_channels', 3, MOST.features),
    width,
    inner: config.size('intermediate_size', 3072, MOST.features),
    layers: config.size('num_hidden_layers', 12, MOST.layers),
    heads: config.divisor('num_attention_heads', 12, width),
    activation: config.choice('hidden_act', 'gelu', ACTIVATIONS),
    dropout: config.probability('hidden_dropout_prob', 0),
    attentionDropout: config.probability('attention_probs_dropout_prob', 0),
    hasQkvBias: config.flag('qkv_bias', true),
  };
}

/** For another image size, transformers interpolates its position table; the others are built with a table to fit. */
function embed(graph: Graph, model: Vit, interpolates: boolean): Tensor {
  const { patchSize, width } = model;
  const grid = conv2d(imageBatch(graph, model.channels), width, {
    kernel: patchSize,
    stride: patchSize,
    padding: 0,
    bias: true,
  });
  const [batch, [rows, columns]] = [sizeOf(grid, 0), areaOf(grid)];
  const classTokens = copy(graph.parameter([1, 1, width]), [batch, 1, width]);
  const tokens = concat([classTokens, view(grid, [batch, rows * columns, width])]);
  const places = interpolates ? Math.floor(model.imageSize / patchSize) ** 2 : rows * columns;
  const table = graph.parameter([1, places + 1, width]);
  const positions = places === rows * columns ? table : copy(table, tokens.shape.with(0, 1));
  return dropout(add(tokens, positions), model.dropout);
}

function separateAttention(x: Tensor, { width, heads, attentionDropout, hasQkvBias }: Vit): Tensor {
  const project = (name: string): Tensor => projection(`attention.${name}`, x, width, { bias: hasQkvBias });
  const [query, key, value] = [project('query'), project('key'), project('value')];
  const context = attend({ query, key, value, heads, dropout: attentionDropout }, 'float');
  return projection('attention.output.dense', context, width);
}

function timmAttention(x: Tensor, model: Vit): Tensor {
  const context = packedAttention(projection('attn.qkv', x, 3 * model.width), model);
  return projection('attn.proj', context, model.width);
}

/** `nn.MultiheadAttention` works with tokens first, and copies to get there and back. */
function multiheadAttention(x: Tensor, model: Vit): Tensor {
  const context = packedAttention(copy(projection('in_proj', copy(x), 3 * model.width)), model);
  // FlashAttention, which half precision gets, lays out its result like the queries.
  const isTokensFirst = context.dtype === 'half' || x.graph.settings.attention === 'eager';
  return projection('out_proj', isTokensFirst ? context : copy(context), model.width);
}

function packedAttention(packed: Tensor, { width, heads, attentionDropout }: Vit): Tensor {
  const [query, key, value] = split(packed, [width, width, width], -1) as [Tensor, Tensor, Tensor];
  const call: AttentionCall = { query, key, value, heads, dropout: attentionDropout };
  return packed.graph.settings.attention === 'eager' ? eagerAttention(call) : fusedAttention(call);
}
