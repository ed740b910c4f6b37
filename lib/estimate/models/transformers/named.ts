// Published models, as the keys of their config.json that bear on memory. Each series runs from small to large.
import { DECODER_SERIES } from './decoder/named';
import type { Series } from './series';
import type { VitLibrary } from './vit';

const encoder = (width: number, layers: number, heads = width / 64) => ({
  hidden_size: width,
  intermediate_size: 4 * width,
  num_hidden_layers: layers,
  num_attention_heads: heads,
});

const bert = (vocabulary: number, width: number, layers: number) => ({
  model_type: 'bert',
  vocab_size: vocabulary,
  ...encoder(width, layers),
});

const roberta = (width: number, layers: number) => ({
  model_type: 'roberta',
  max_position_embeddings: 514,
  type_vocab_size: 1,
  ...encoder(width, layers),
});

const gpt2 = (width: number, layers: number) => ({
  model_type: 'gpt2',
  n_embd: width,
  n_layer: layers,
  n_head: width / 64,
});

const t5 = (width: number, inner: number, layers: number, heads: number, headSize = 64) => ({
  model_type: 't5',
  d_model: width,
  d_ff: inner,
  num_layers: layers,
  num_heads: heads,
  d_kv: headSize,
});

const gatedT5s = (prefix: string): Series => {
  const gated = { feed_forward_proj: 'gated-gelu', tie_word_embeddings: false };
  return {
    [`${prefix}-small`]: { ...t5(512, 1024, 8, 6), ...gated },
    [`${prefix}-base`]: { ...t5(768, 2048, 12, 12), ...gated },
    [`${prefix}-large`]: { ...t5(1024, 2816, 24, 16), ...gated },
    [`${prefix}-xl`]: { ...t5(2048, 5120, 24, 32), ...gated },
    [`${prefix}-xxl`]: { ...t5(4096, 10240, 24, 64), ...gated },
  };
};

export const TEXT_SERIES: readonly Series[] = [
  {
    'distilbert-base-uncased': { model_type: 'distilbert' },
    'bert-base-uncased': bert(30522, 768, 12),
    'bert-large-uncased': bert(30522, 1024, 24),
  },
  {
    'distilbert-base-cased': { model_type: 'distilbert', vocab_size: 28996 },
    'bert-base-cased': bert(28996, 768, 12),
    'bert-large-cased': bert(28996, 1024, 24),
  },
  { 'distilroberta-base': roberta(768, 6), 'roberta-base': roberta(768, 12), 'roberta-large': roberta(1024, 24) },
  {
    distilgpt2: gpt2(768, 6),
    gpt2: gpt2(768, 12),
    'gpt2-medium': gpt2(1024, 24),
    'gpt2-large': gpt2(1280, 36),
    'gpt2-xl': gpt2(1600, 48),
  },
  {
    't5-small': t5(512, 2048, 6, 8),
    't5-base': t5(768, 3072, 12, 12),
    't5-large': t5(1024, 4096, 24, 16),
    't5-3b': t5(1024, 16384, 24, 32, 128),
    't5-11b': t5(1024, 65536, 24, 128, 128),
  },
  gatedT5s('t5-v1_1'),
  gatedT5s('flan-t5'),
  ...DECODER_SERIES,
];

const VIT_SIZES = {
  tiny: encoder(192, 12),
  small: encoder(384, 12),
  base: encoder(768, 12),
  large: encoder(1024, 24),
  huge: encoder(1280, 32, 16),
};
type VitSize = keyof typeof VIT_SIZES;

const vit = (size: VitSize, patch: number, image = 224) => ({
  ...VIT_SIZES[size],
  patch_size: patch,
  image_size: image,
  num_labels: 1000,
});

const timmVits = (sizes: readonly VitSize[], patch: number, image: number): Series =>
  Object.fromEntries(sizes.map((size) => [`vit_${size}_patch${patch}_${image}`, vit(size, patch, image)]));

export const VIT_SERIES: Readonly<Record<VitLibrary, readonly Series[]>> = {
  torchvision: [
    { vit_b_16: vit('base', 16), vit_l_16: vit('large', 16), vit_h_14: vit('huge', 14) },
    { vit_b_32: vit('base', 32), vit_l_32: vit('large', 32) },
  ],
  timm: [224, 384].flatMap((image) => [
    timmVits(['tiny', 'small', 'base', 'large'], 16, image),
    timmVits(['small', 'base', 'large'], 32, image),
  ]),
  transformers: [224, 384].map((image) => ({
    [`vit-base-patch16-${image}`]: vit('base', 16, image),
    [`vit-large-patch16-${image}`]: vit('large', 16, image),
  })),
};
