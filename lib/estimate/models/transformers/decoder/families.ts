// Each family as transformers builds it. Most are written as their differences from Llama.
import type { ExpertTraits, Family } from './family';

const QUERY_AND_VALUE = ['q_proj', 'v_proj'];
const GATED = { gate: 'gate_proj', up: 'up_proj', down: 'down_proj' };
const ATTENTION_BIAS = { qkv: ['attention_bias', false], output: ['attention_bias', false] } as const;
const HEAD_NORMS = { names: ['q_norm', 'k_norm'], over: 'head' } as const;
const QWEN_WINDOW = { tokens: 4096, isOn: ['use_sliding_window', false] } as const;
const WINDOW_LAYERS = ['max_window_layers', 28] as const;

const LLAMA_LIKE = {
  paths: { words: 'model.embed_tokens', layers: 'model.layers', norm: 'model.norm' },
  norm: 'rms',
  norms: { beforeAttention: 'input_layernorm', beforeMlp: 'post_attention_layernorm' },
  attention: { module: 'self_attn', qkv: ['q_proj', 'k_proj', 'v_proj'], output: 'o_proj', rotary: 'plain' },
  mlp: GATED,
  activation: ['hidden_act', 'silu'],
  dropouts: { attention: ['attention_dropout', 0] },
} as const satisfies Omit<Family, 'sizes'>;

const llama: Family = {
  ...LLAMA_LIKE,
  sizes: { vocabulary: 32000, width: 4096, inner: 11008, layers: 32, heads: 32, positions: 2048 },
  biases: { ...ATTENTION_BIAS, mlp: ['mlp_bias', false] },
  loraTargets: QUERY_AND_VALUE,
};

const mistral: Family = {
  ...LLAMA_LIKE,
  sizes: { ...llama.sizes, inner: 14336, keyValueHeads: 8, positions: 131072 },
  window: { tokens: 4096 },
  loraTargets: QUERY_AND_VALUE,
};

const mixtral: Family = {
  ...mistral,
  ownKeys: { num_experts: 'num_local_experts' },
  window: { tokens: null, ignoresLayerTypes: true },
  experts: {
    count: 8,
    perToken: 2,
    router: 'gate',
    hasFloatShares: true,
    jitter: ['router_jitter_noise', 0],
    separate: { module: 'block_sparse_moe', mlp: { gate: 'w1', up: 'w3', down: 'w2' } },
    isRenamedByPeft: true,
  },
};

const qwen2: Family = {
  ...LLAMA_LIKE,
  sizes: { ...llama.sizes, vocabulary: 151936, inner: 22016, keyValueHeads: 32, positions: 32768 },
  biases: { qkv: true },
  window: { ...QWEN_WINDOW, from: WINDOW_LAYERS },
  loraTargets: QUERY_AND_VALUE,
};

const qwen3: Family = {
  ...qwen2,
  sizes: { ...qwen2.sizes, headSize: 128 },
  attention: { ...LLAMA_LIKE.attention, norms: HEAD_NORMS },
  biases: ATTENTION_BIAS,
};

const QWEN_EXPERTS = {
  router: 'gate',
  hasDenseLayers: true,
  separate: { module: 'mlp', mlp: GATED },
} satisfies Partial<ExpertTraits>;

const qwen2Moe: Family = {
  ...LLAMA_LIKE,
  sizes: { ...qwen2.sizes, width: 2048, inner: 5632, layers: 24, heads: 16, keyValueHeads: 16 },
  biases: { qkv: ['qkv_bias', true] },
  window: { ...QWEN_WINDOW, fullEvery: 2, before: WINDOW_LAYERS },
  experts: {
    ...QWEN_EXPERTS,
    count: 60,
    perToken: 4,
    inner: ['moe_intermediate_size', 1408],
    sharedInner: ['shared_expert_intermediate_size', 5632],
  },
};

const qwen3Moe: Family = {
  ...LLAMA_LIKE,
  sizes: { ...qwen2.sizes, width: 2048, inner: 6144, layers: 24, keyValueHeads: 4 },
  ownKeys: { num_experts: 'num_local_experts' },
  attention: qwen3.attention,
  biases: ATTENTION_BIAS,
  window: { ...QWEN_WINDOW, ignoresLayerTypes: true },
  experts: { ...QWEN_EXPERTS, count: 128, perToken: 8, inner: ['moe_intermediate_size', 768], isRenamedByPeft: true },
};

const gptOss: Family = {
  ...LLAMA_LIKE,
  sizes: { ...mistral.sizes, vocabulary: 201088, width: 2880, inner: 2880, layers: 36, heads: 64, headSize: 64 },
  ownKeys: { num_experts: 'num_local_experts' },
  norm: 'wide-rms',
  attention: { ...LLAMA_LIKE.attention, rotary: 'joined', hasSinks: true },
  biases: { qkv: ['attention_bias', true], output: ['attention_bias', true] },
  window: { tokens: 128, fullEvery: 2 },
  experts: { count: 128, perToken: 4, router: 'router', hasBiases: true, isClamped: true },
};

const gemma: Family = {
  ...LLAMA_LIKE,
  sizes: {
    vocabulary: 256000,
    width: 3072,
    inner: 24576,
    layers: 28,
    heads: 16,
    keyValueHeads: 16,
    headSize: 256,
    positions: 8192,
  },
  norm: 'wide-rms',
  activation: ['hidden_act', 'gelu_pytorch_tanh'],
  biases: ATTENTION_BIAS,
  scalesWords: true,
  isTied: true,
  loraTargets: QUERY_AND_VALUE,
};

const gemma2: Family = {
  ...gemma,
  sizes: { ...gemma.sizes, width: 2304, inner: 9216, layers: 26, heads: 8, keyValueHeads: 4 },
  norms: {
    beforeAttention: 'input_layernorm',
    afterAttention: 'post_attention_layernorm',
    beforeMlp: 'pre_feedforward_layernorm',
    afterMlp: 'post_feedforward_layernorm',
  },
  attention: { ...LLAMA_LIKE.attention, scoreCap: ['attn_logit_softcapping', 50] },
  activation: ['hidden_activation', 'gelu_pytorch_tanh'],
  window: { tokens: 4096, fullEvery: 2 },
  logitCap: ['final_logit_softcapping', 30],
};

// Its attention reads attn_logit_softcapping, and never applies it.
const gemma3: Family = {
  ...gemma2,
  sizes: { ...gemma2.sizes, vocabulary: 262208, positions: 131072 },
  requires: { use_bidirectional_attention: false },
  attention: qwen3.attention,
  window: { tokens: 4096, fullEvery: ['sliding_window_pattern', 6] },
  logitCap: ['final_logit_softcapping', null],
};

const phi: Family = {
  ...LLAMA_LIKE,
  sizes: { ...llama.sizes, vocabulary: 51200, width: 2048, inner: 8192, layers: 24 },
  paths: { ...LLAMA_LIKE.paths, norm: 'model.final_layernorm' },
  norm: 'layer',
  norms: { beforeAttention: 'input_layernorm' },
  isParallel: true,
  attention: {
    ...LLAMA_LIKE.attention,
    output: 'dense',
    rotary: 'joined',
    norms: { names: ['q_layernorm', 'k_layernorm'], over: 'head', isOn: ['qk_layernorm', false] },
  },
  mlp: { up: 'fc1', down: 'fc2' },
  activation: ['hidden_act', 'gelu_new'],
  biases: { qkv: true, output: true, mlp: true, head: true },
  dropouts: { ...LLAMA_LIKE.dropouts, words: ['embd_pdrop', 0], residual: ['resid_pdrop', 0] },
  loraTargets: [...QUERY_AND_VALUE, 'fc1', 'fc2'],
};

const phi3: Family = {
  ...LLAMA_LIKE,
  sizes: { ...llama.sizes, vocabulary: 32064, width: 3072, inner: 8192, positions: 4096 },
  attention: { ...LLAMA_LIKE.attention, qkv: ['qkv_proj'], rotary: 'joined' },
  mlp: { up: 'gate_up_proj', isPacked: true, down: 'down_proj' },
  dropouts: { ...LLAMA_LIKE.dropouts, residual: ['resid_pdrop', 0] },
  window: { tokens: null, ignoresLayerTypes: true },
};

const olmo2: Family = {
  ...LLAMA_LIKE,
  sizes: { ...llama.sizes, vocabulary: 50304 },
  norm: 'wide-rms',
  norms: { afterAttention: 'post_attention_layernorm', afterMlp: 'post_feedforward_layernorm' },
  attention: { ...LLAMA_LIKE.attention, rotary: 'narrowed', norms: { ...HEAD_NORMS, over: 'all' } },
  biases: ATTENTION_BIAS,
};

const gptNeoX: Family = {
  ...LLAMA_LIKE,
  sizes: { vocabulary: 50432, width: 6144, inner: 24576, layers: 44, heads: 64, positions: 2048 },
  paths: {
    words: 'gpt_neox.embed_in',
    layers: 'gpt_neox.layers',
    norm: 'gpt_neox.final_layer_norm',
    formerHead: 'embed_out',
  },
  norm: 'layer',
  isParallel: ['use_parallel_residual', true],
  attention: { module: 'attention', qkv: ['query_key_value'], output: 'dense', rotary: 'joined', hasPlainHeads: true },
  mlp: { up: 'dense_h_to_4h', down: 'dense_4h_to_h' },
  activation: ['hidden_act', 'gelu'],
  biases: { qkv: ['attention_bias', true], output: ['attention_bias', true], mlp: true },
  dropouts: { ...LLAMA_LIKE.dropouts, words: ['hidden_dropout', 0], residual: ['hidden_dropout', 0] },
  loraTargets: ['query_key_value'],
};

const gpt2: Family = {
  sizes: { vocabulary: 50257, width: 768, layers: 12, heads: 12, positions: 1024 },
  ownKeys: {
    hidden_size: 'n_embd',
    max_position_embeddings: 'n_positions',
    num_hidden_layers: 'n_layer',
    num_attention_heads: 'n_head',
  },
  requires: { add_cross_attention: false },
  paths: { words: 'transformer.wte', places: 'transformer.wpe', layers: 'transformer.h', norm: 'transformer.ln_f' },
  norm: 'layer',
  norms: { beforeAttention: 'ln_1', beforeMlp: 'ln_2' },
  attention: {
    module: 'attn',
    qkv: ['c_attn'],
    output: 'c_proj',
    hasPlainHeads: true,
    hasFloatSoftmax: ['reorder_and_upcast_attn', false],
  },
  mlp: { up: 'c_fc', down: 'c_proj' },
  activation: ['activation_function', 'gelu_new'],
  biases: { qkv: true, output: true, mlp: true },
  dropouts: { words: ['embd_pdrop', 0.1], attention: ['attn_pdrop', 0.1], residual: ['resid_pdrop', 0.1] },
  isTied: true,
  loraTargets: ['c_attn'],
};

/** By `model_type`. */
export const DECODERS: Readonly<Record<string, Family>> = {
  gpt2,
  gpt_neox: gptNeoX,
  gpt_oss: gptOss,
  llama,
  mistral,
  mixtral,
  qwen2,
  qwen2_moe: qwen2Moe,
  qwen3,
  qwen3_moe: qwen3Moe,
  gemma,
  gemma2,
  gemma3_text: gemma3,
  phi,
  phi3,
  olmo2,
};
