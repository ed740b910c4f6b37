import type { Program } from './program';

export const tensorrtLlm: Program = {
  name: 'TensorRT-LLM',
  sign: /\[(?:TensorRT|TRT)-LLM\]|[\\/]tensorrt_llm[\\/]|trtllm-(?:build|serve)/,
  starting: /creating modelInstanceState/,
  settings: [
    {
      id: 'fewer-sequences',
      text: 'Lower max_batch_size and max_num_tokens, and build the engine again if there is one.',
      helps: ['load', 'work'],
    },
    {
      id: 'gpu-share',
      text: "Lower the KV cache's free_gpu_memory_fraction (kv_cache_free_gpu_mem_fraction under Triton).",
      helps: ['load', 'work', 'crowded'],
    },
    { id: 'shorter-context', text: 'Lower the context length: max_seq_len.', helps: ['load', 'work'] },
    { id: 'smaller-weights', text: 'Use a quantized checkpoint.', helps: ['load', 'work', 'host'] },
    { id: 'shard-model', text: 'Spread the model over more GPUs with tp_size.', helps: ['load', 'work'] },
  ],
};
