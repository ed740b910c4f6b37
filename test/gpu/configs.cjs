// The shapes of published language models, as far as they differ from transformers' defaults for their type.
const decoder = (model_type, [hidden, intermediate, layers, heads, sharedHeads], vocab_size, more) => ({
  model_type,
  hidden_size: hidden,
  intermediate_size: intermediate,
  num_hidden_layers: layers,
  num_attention_heads: heads,
  ...(sharedHeads && { num_key_value_heads: sharedHeads }),
  vocab_size,
  ...more,
});
const TIED = { tie_word_embeddings: true };

module.exports = {
  BERT: { model_type: 'bert' },
  BERT_LARGE: decoder('bert', [1024, 4096, 24, 16], 30522),
  DISTILBERT: { model_type: 'distilbert' },
  ROBERTA: { model_type: 'roberta', vocab_size: 50265, max_position_embeddings: 514, type_vocab_size: 1 },
  GPT2: { model_type: 'gpt2' },
  GPT2_MEDIUM: { model_type: 'gpt2', n_embd: 1024, n_layer: 24, n_head: 16 },
  T5: { model_type: 't5', decoder_start_token_id: 0 },
  T5_BASE: { model_type: 't5', decoder_start_token_id: 0, d_model: 768, d_ff: 3072, num_layers: 12, num_heads: 12 },
  SMALL_LLAMA: decoder('llama', [1024, 2816, 8, 16], 32000),
  LLAMA_2_7B: decoder('llama', [4096, 11008, 32, 32, 32], 32000),
  LLAMA_3_1B: decoder('llama', [2048, 8192, 16, 32, 8], 128256, TIED),
  LLAMA_3_3B: decoder('llama', [3072, 8192, 28, 24, 8], 128256, TIED),
  LLAMA_3_8B: decoder('llama', [4096, 14336, 32, 32, 8], 128256),
  MISTRAL_7B: decoder('mistral', [4096, 14336, 32, 32, 8], 32768, { sliding_window: null }),
  QWEN_2_05B: decoder('qwen2', [896, 4864, 24, 14, 2], 151936, TIED),
  QWEN_2_15B: decoder('qwen2', [1536, 8960, 28, 12, 2], 151936, TIED),
  QWEN_3_06B: decoder('qwen3', [1024, 3072, 28, 16, 8], 151936, { ...TIED, head_dim: 128 }),
  GEMMA_2_2B: { model_type: 'gemma2' },
  GEMMA_3_1B: decoder('gemma3_text', [1152, 6912, 26, 4, 1], 262144, { sliding_window: 512 }),
  PHI_1_5: { model_type: 'phi' },
  PHI_3_MINI: { model_type: 'phi3' },
  OLMO_2_1B: decoder('olmo2', [2048, 8192, 16, 16, 16], 100352),
  PYTHIA_410M: decoder('gpt_neox', [1024, 4096, 24, 16], 50304),
  // Mixtures of experts, cut to two layers.
  MIXTRAL: { model_type: 'mixtral', num_hidden_layers: 2 },
  QWEN_3_MOE: { model_type: 'qwen3_moe', num_hidden_layers: 2 },
  GPT_OSS: { model_type: 'gpt_oss', num_hidden_layers: 2, num_local_experts: 32 },
};
