import { remedyOf, type Program, type Setting } from './program';

const CONTEXT: Setting = {
  id: 'shorter-context',
  text: "Lower --max-model-len (max_model_len). By default it is the model's longest context, and the KV cache must hold one request of that length.",
  helps: ['work', 'load'],
  spelt: /max.model.len/,
};
const SEQUENCES: Setting = {
  id: 'fewer-sequences',
  text: 'Run fewer requests at once: lower --max-num-seqs (max_num_seqs) and --max-num-batched-tokens.',
  helps: ['work', 'load'],
  spelt: /max.num.seqs/,
};
const LOWER_SHARE: Setting = {
  id: 'gpu-share',
  text: "Lower vLLM's --gpu-memory-utilization (gpu_memory_utilization). Its KV cache fills that share of the card, and everything else needs the rest.",
  helps: ['work', 'load', 'crowded', 'beside-training'],
  spelt: /gpu.memory.utilization/,
};
const EAGER: Setting = {
  id: 'no-cuda-graphs',
  text: 'Pass --enforce-eager (enforce_eager=True), which saves the memory of CUDA graphs at some cost in speed.',
  helps: ['work', 'load'],
};
const WEIGHTS: Setting = {
  id: 'smaller-weights',
  text: 'Load a quantized model (AWQ, GPTQ or FP8; see --quantization), with --dtype half or bfloat16.',
  helps: ['load', 'work'],
};
const SHARDS: Setting = {
  id: 'shard-model',
  text: 'Spread the model over more GPUs with --tensor-parallel-size, or offload some weights with --cpu-offload-gb.',
  helps: ['load', 'work'],
};
const RAISE_SHARE = {
  id: 'gpu-share',
  text: 'Raise --gpu-memory-utilization (gpu_memory_utilization) towards 0.95, if nothing else needs the card.',
};
const SMALL_CACHE = {
  says: "After the weights, vLLM's share of the GPU leaves too little KV cache for one request of the longest context.",
  isCertain: true,
  remedies: [
    remedyOf(CONTEXT),
    RAISE_SHARE,
    { id: 'smaller-cache', text: 'Halve the KV cache with --kv-cache-dtype fp8.' },
  ],
};

export const vllm: Program = {
  name: 'vLLM',
  // A virtual environment is often named after it.
  sign: /[\\/]vllm[\\/](?!(?:[Ll]ib|bin|\.?venv)[\\/])|\((?:Vllm|EngineCore|APIServer)|\bvLLM\b|cumem_allocator|\bvllm[. ](?:serve|v1|engine)|gpu.memory.utilization|(?:INFO|ERROR|WARNING) \d\d-\d\d \d\d:\d\d:\d\d \[?[\w/]{1,60}\.py:\d/,
  starting:
    /in (?:load_model|init_device|profile_run|capture_model|determine_(?:available_memory|num_available_blocks)|_?initialize_(?:kv_)?caches?)\b|Engine ?[cC]ore (?:initialization failed|failed to start)/,
  formats: [
    {
      id: 'vllm-no-cache',
      kind: 'too-large',
      phase: 'load',
      sign: 'No available memory for the cache blocks',
      says: "The weights and one batch's activations fill vLLM's share of the GPU, and leave nothing for the KV cache. The share may be too low, or another process may hold part of it.",
      remedies: [RAISE_SHARE, ...[CONTEXT, SEQUENCES, WEIGHTS, SHARDS].map(remedyOf)],
    },
    {
      id: 'vllm-cache-tokens',
      kind: 'too-large',
      phase: 'load',
      sign: String.raw`max seq len \(\d{1,12}\) is larger than the maximum number of tokens`,
      ...SMALL_CACHE,
    },
    {
      id: 'vllm-cache-bytes',
      kind: 'too-large',
      phase: 'load',
      sign: String.raw`max seq len \(\d{1,12}\), \(?{requested} KV cache is needed`,
      details: [String.raw`available KV cache memory \({free}`],
      ...SMALL_CACHE,
    },
    {
      id: 'vllm-state-cache',
      kind: 'too-large',
      phase: 'load',
      sign: 'exceeds available Mamba cache blocks',
      says: "vLLM's share of the GPU has no room for the state of so many requests at once.",
      remedies: [remedyOf(SEQUENCES), RAISE_SHARE],
    },
    {
      id: 'vllm-crowded',
      kind: 'crowded',
      phase: 'load',
      sign: String.raw`Free memory on device (?:[a-z]{1,8}:\d{1,3} )?\((?<free>[\d.]{1,12})/{total}\) on startup is less`,
      details: [String.raw`utilization \([\d.]{1,20}?, {requested}`],
      says: 'vLLM wants its whole share of the GPU to be free when it starts, and part of it was taken.',
      isCertain: true,
      remedies: [remedyOf(LOWER_SHARE)],
    },
    {
      id: 'vllm-profiling',
      kind: 'crowded',
      phase: 'load',
      sign: String.raw`Error in memory profiling\.`,
      says: 'Free memory rose while vLLM measured its own use, which happens when another process shares the GPU. Start them one after the other.',
    },
    {
      id: 'vllm-weights',
      kind: 'device',
      phase: 'load',
      sign: 'Failed to load model - not enough GPU memory',
      remedies: [WEIGHTS, SHARDS].map(remedyOf),
    },
    {
      id: 'vllm-warm-up',
      kind: 'device',
      phase: 'load',
      sign: 'CUDA out of memory occurred when warming up',
      remedies: [SEQUENCES, LOWER_SHARE].map(remedyOf),
    },
    {
      id: 'vllm-swap',
      kind: 'host',
      phase: 'load',
      sign: String.raw`Too large swap space\. {requested}`,
      says: "The swap space that vLLM was asked to set aside takes too much of the host's RAM.",
      isCertain: true,
    },
    { id: 'vllm-advice', kind: 'remark', sign: /If (?:out-of-memory error occurs|you are running out of memory)/ },
  ],
  settings: [
    LOWER_SHARE,
    CONTEXT,
    SEQUENCES,
    EAGER,
    WEIGHTS,
    SHARDS,
    {
      id: 'less-swap',
      text: 'Lower --swap-space and --cpu-offload-gb: each GPU takes that much RAM.',
      helps: ['host'],
    },
  ],
};
