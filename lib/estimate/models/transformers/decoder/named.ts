// Published decoders, as the keys of their config.json that bear on memory.
import type { Series } from '../series';

const sized =
  (type: string, vocabulary: number, others: object = {}) =>
  (width: number, inner: number, layers: number, heads: number, keyValueHeads: number, own: object = {}) => ({
    model_type: type,
    dtype: 'bfloat16',
    vocab_size: vocabulary,
    hidden_size: width,
    intermediate_size: inner,
    num_hidden_layers: layers,
    num_attention_heads: heads,
    num_key_value_heads: keyValueHeads,
    ...others,
    ...own,
  });

/** The same models under other names, with some keys changed. */
const renamed = (series: Series, nameOf: (name: string) => string, keys: object = {}): Series =>
  Object.fromEntries(Object.entries(series).map(([name, config]) => [nameOf(name), { ...config, ...keys }]));

const TIED = { tie_word_embeddings: true };
const [FP32, FP16, BF16] = [{ dtype: 'float32' }, { dtype: 'float16' }, { dtype: 'bfloat16' }];

const llama2 = sized('llama', 32000, FP16);
const llama3 = sized('llama', 128256);
const LLAMA_3 = { '8B': llama3(4096, 14336, 32, 32, 8), '70B': llama3(8192, 28672, 80, 64, 8) };
const LLAMA_3_1 = { ...LLAMA_3, '405B': llama3(16384, 53248, 126, 128, 8) };
const SMALL_LLAMAS = {
  'Llama-3.2-1B': llama3(2048, 8192, 16, 32, 8, TIED),
  'Llama-3.2-3B': llama3(3072, 8192, 28, 24, 8, TIED),
  'Llama-3.1-8B': LLAMA_3['8B'],
};
const LLAMAS = [
  {
    'Llama-2-7b': llama2(4096, 11008, 32, 32, 32),
    'Llama-2-13b': llama2(5120, 13824, 40, 40, 40),
    'Llama-2-70b': llama2(8192, 28672, 80, 64, 8),
  },
  renamed(LLAMA_3, (size) => `Llama-3-${size}`),
  renamed(LLAMA_3, (size) => `Meta-Llama-3-${size}`),
  renamed(LLAMA_3_1, (size) => `Meta-Llama-3.1-${size}`),
  { ...SMALL_LLAMAS, ...renamed(LLAMA_3_1, (size) => `Llama-3.1-${size}`) },
  { ...SMALL_LLAMAS, 'Llama-3.3-70B': LLAMA_3['70B'] },
];

const MISTRAL_7B = sized('mistral', 32000)(4096, 14336, 32, 32, 8);
const MISTRAL_VERSIONS = {
  'v0.1': MISTRAL_7B,
  'v0.2': { ...MISTRAL_7B, sliding_window: null },
  'v0.3': { ...MISTRAL_7B, sliding_window: null, vocab_size: 32768 },
};
const mixtral = sized('mixtral', 32000);
const MIXTRALS = { 'Mixtral-8x7B': mixtral(4096, 14336, 32, 32, 8), 'Mixtral-8x22B': mixtral(6144, 16384, 56, 48, 8) };
const MISTRALS = [
  { 'Mistral-7B': MISTRAL_7B },
  ...Object.entries(MISTRAL_VERSIONS).flatMap(([version, config]) => [
    { [`Mistral-7B-${version}`]: config },
    { [`Mistral-7B-Instruct-${version}`]: config },
  ]),
  MIXTRALS,
  renamed(MIXTRALS, (name) => `${name}-v0.1`),
  {
    'Mixtral-8x7B-Instruct-v0.1': MIXTRALS['Mixtral-8x7B'],
    'Mixtral-8x22B-Instruct-v0.1': { ...MIXTRALS['Mixtral-8x22B'], vocab_size: 32768 },
  },
];

const qwen2 = sized('qwen2', 152064);
const smallQwen2 = sized('qwen2', 151936, TIED);
const qwen3 = sized('qwen3', 151936);
const qwen3Moe = sized('qwen3_moe', 151936, { head_dim: 128 });
const QWEN_2 = {
  '0.5B': smallQwen2(896, 4864, 24, 14, 2),
  '1.5B': smallQwen2(1536, 8960, 28, 12, 2),
  '7B': qwen2(3584, 18944, 28, 28, 4),
  '72B': qwen2(8192, 29568, 80, 64, 8),
};
const QWENS = [
  { 'Qwen1.5-MoE-A2.7B': sized('qwen2_moe', 151936)(2048, 5632, 24, 16, 16) },
  renamed(QWEN_2, (size) => `Qwen2-${size}`),
  {
    'Qwen2.5-0.5B': QWEN_2['0.5B'],
    'Qwen2.5-1.5B': QWEN_2['1.5B'],
    'Qwen2.5-3B': smallQwen2(2048, 11008, 36, 16, 2),
    'Qwen2.5-7B': QWEN_2['7B'],
    'Qwen2.5-14B': qwen2(5120, 13824, 48, 40, 8),
    'Qwen2.5-32B': qwen2(5120, 27648, 64, 40, 8),
    'Qwen2.5-72B': QWEN_2['72B'],
  },
  {
    'Qwen3-0.6B': qwen3(1024, 3072, 28, 16, 8, TIED),
    'Qwen3-1.7B': qwen3(2048, 6144, 28, 16, 8, TIED),
    'Qwen3-4B': qwen3(2560, 9728, 36, 32, 8, TIED),
    'Qwen3-8B': qwen3(4096, 12288, 36, 32, 8),
    'Qwen3-14B': qwen3(5120, 17408, 40, 40, 8),
    'Qwen3-32B': qwen3(5120, 25600, 64, 64, 8),
  },
  {
    'Qwen3-30B-A3B': qwen3Moe(2048, 6144, 48, 32, 4),
    'Qwen3-235B-A22B': qwen3Moe(4096, 12288, 94, 64, 4, { moe_intermediate_size: 1536 }),
  },
  { 'Qwen3-Coder-480B-A35B': qwen3Moe(6144, 8192, 62, 96, 8, { num_experts: 160, moe_intermediate_size: 2560 }) },
];

const gemma = sized('gemma', 256000);
const gemma2 = sized('gemma2', 256000, FP32);
const gemma3 = sized('gemma3_text', 262144, { sliding_window: 512 });
const GEMMA_1 = { '2b': gemma(2048, 16384, 18, 8, 1), '7b': gemma(3072, 24576, 28, 16, 16) };
const GEMMA_2 = {
  'gemma-2-2b': gemma2(2304, 9216, 26, 8, 4),
  'gemma-2-9b': gemma2(3584, 14336, 42, 16, 8),
  'gemma-2-27b': gemma2(4608, 36864, 46, 32, 16, { head_dim: 128, _attn_implementation: 'eager' }),
};
// The larger models of Gemma 3 have a vision tower, and so are traced.
const GEMMAS = [
  renamed(GEMMA_1, (size) => `gemma-${size}`),
  renamed(GEMMA_1, (size) => `gemma-1.1-${size}`),
  GEMMA_2,
  renamed(GEMMA_2, (name) => `${name}-it`, { ...BF16, _attn_implementation: null }),
  { 'gemma-3-270m': gemma3(640, 2048, 18, 4, 1), 'gemma-3-1b': gemma3(1152, 6912, 26, 4, 1) },
];

const phi = sized('phi', 51200, FP16);
const phi3 = sized('phi3', 32064);
const PHI_3 = { 'Phi-3-mini': phi3(3072, 8192, 32, 32, 32), 'Phi-3-medium': phi3(5120, 17920, 40, 40, 10) };
const PHIS = [
  { 'phi-1_5': phi(2048, 8192, 24, 32, 32), 'phi-2': phi(2560, 10240, 32, 32, 32, { resid_pdrop: 0.1 }) },
  renamed(PHI_3, (name) => `${name}-4k`, { sliding_window: 2047 }),
  renamed(PHI_3, (name) => `${name}-128k`),
  { 'Phi-3.5-mini': PHI_3['Phi-3-mini'] },
  {
    'Phi-4-mini': phi3(3072, 8192, 32, 24, 8, { ...TIED, vocab_size: 200064 }),
    'phi-4': phi3(5120, 17920, 40, 40, 10, { vocab_size: 100352 }),
  },
];

const olmo2 = sized('olmo2', 100352, FP32);
const OLMO_2 = {
  'OLMo-2-0425-1B': olmo2(2048, 8192, 16, 16, 16),
  'OLMo-2-1124-7B': olmo2(4096, 11008, 32, 32, 32),
  'OLMo-2-1124-13B': olmo2(5120, 13824, 40, 40, 40),
  'OLMo-2-0325-32B': olmo2(5120, 27648, 64, 40, 8),
};

const neoX = (width: number, layers: number, heads: number, vocabulary = 50304) =>
  sized('gpt_neox', vocabulary, FP16)(width, 4 * width, layers, heads, heads);
const PYTHIAS = {
  'pythia-70m': neoX(512, 6, 8),
  'pythia-160m': neoX(768, 12, 12),
  'pythia-410m': neoX(1024, 24, 16),
  'pythia-1b': neoX(2048, 16, 8),
  'pythia-1.4b': neoX(2048, 24, 16),
  'pythia-2.8b': neoX(2560, 32, 32),
  'pythia-6.9b': neoX(4096, 32, 32, 50432),
  'pythia-12b': neoX(5120, 36, 40, 50688),
  'gpt-neox-20b': { ...neoX(6144, 44, 64, 50432), hidden_act: 'gelu_fast' },
};

const gptOss = sized('gpt_oss', 201088, { quantization_config: { quant_method: 'mxfp4' } });

export const DECODER_SERIES: readonly Series[] = [
  ...LLAMAS,
  ...MISTRALS,
  ...QWENS,
  ...GEMMAS,
  ...PHIS,
  OLMO_2,
  renamed(OLMO_2, (name) => `${name}-Instruct`, BF16),
  PYTHIAS,
  {
    'gpt-oss-20b': gptOss(2880, 2880, 24, 64, 8, { num_local_experts: 32 }),
    'gpt-oss-120b': gptOss(2880, 2880, 36, 64, 8),
  },
];
