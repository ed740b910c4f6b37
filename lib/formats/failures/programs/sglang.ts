import { remedyOf, type Program, type Setting } from './program';

const REQUESTS: Setting = {
  id: 'fewer-sequences',
  text: 'Run fewer requests at once: lower --max-running-requests.',
  helps: ['work'],
  spelt: /max.running.requests/,
};
const PREFILL: Setting = {
  id: 'smaller-prefill',
  text: 'Lower --chunked-prefill-size, to 4096 or 2048.',
  helps: ['work'],
  spelt: /chunked.prefill.size/,
};
const RAISE_SHARE = {
  id: 'gpu-share',
  text: 'Raise --mem-fraction-static (mem_fraction_static), the share of the card for the weights and the KV cache.',
};

export const sglang: Program = {
  name: 'SGLang',
  sign: /[\\/]sglang[\\/](?!(?:[Ll]ib|bin|\.?venv)[\\/])|\bsglang\.\w|\bSGLang|torch_memory_saver|mem.fraction.static|:\d\d (?:[DP]P\d{1,3} )?TP\d{1,3}[\] ]|Scheduler hit an exception/,
  starting: /in (?:load_model|init_memory_pool|init_(?:cuda|device)_graphs)\b|Capture cuda graph failed/,
  formats: [
    {
      id: 'sglang-share',
      kind: 'capped',
      phase: 'load',
      sign: String.raw`(?:Not enough memory\. Please try to increase|no GPU memory for the KV cache.{0,80}?) --mem-fraction-static`,
      says: "The weights fill SGLang's share of the GPU, and leave nothing for the KV cache. The share may be too low, the model too large, or another process may hold part of the card.",
      remedies: [RAISE_SHARE],
    },
    {
      id: 'sglang-unbalanced',
      kind: 'crowded',
      phase: 'load',
      sign: 'The memory capacity is unbalanced',
      says: "SGLang's GPUs have unlike amounts free. Another process holds one of them, unless they differ in size.",
    },
    {
      id: 'sglang-slots',
      kind: 'look-alike',
      sign: String.raw`alloc_req_slots runs out of memory|Out of memory\. Please set a smaller number for .?--max-running`,
      says: "SGLang's table of running requests is full. It has a fixed number of slots, and the GPU did not run out.",
      isCertain: true,
      remedies: [remedyOf(REQUESTS)],
    },
    {
      id: 'sglang-tokens',
      kind: 'too-large',
      sign: String.raw`out of memory\. Try to lower your batch size`,
      says: 'The KV cache that SGLang set aside at its start is full.',
      remedies: [remedyOf(REQUESTS), remedyOf(PREFILL), RAISE_SHARE],
    },
    { id: 'sglang-retraction', kind: 'harmless', sign: /Decode out of memory happened/ },
    {
      id: 'sglang-pool-count',
      kind: 'look-alike',
      sign: '_pool(?:_allocator)? memory leak detected',
      says: "SGLang's count of the slots in one of its pools does not add up. That is a fault in SGLang, and the GPU did not run out.",
      remedies: [{ id: 'update-framework', text: 'Try a newer version of SGLang.' }],
    },
  ],
  settings: [
    {
      id: 'gpu-share',
      text: "Lower SGLang's --mem-fraction-static (mem_fraction_static), to 0.8 or 0.7. Its weights and KV cache fill that share of the card, and everything else needs the rest.",
      helps: ['work', 'load', 'crowded', 'beside-training'],
      spelt: /mem.fraction.static/,
    },
    PREFILL,
    REQUESTS,
    {
      id: 'no-cuda-graphs',
      text: 'Lower --cuda-graph-max-bs, or pass --disable-cuda-graph.',
      helps: ['work', 'load'],
      spelt: /cuda.graph/,
    },
    { id: 'shorter-context', text: 'Lower --context-length.', helps: ['work', 'load'] },
    { id: 'smaller-weights', text: 'Load a quantized model (see --quantization).', helps: ['load', 'work'] },
    {
      id: 'shard-model',
      text: 'Spread the model over more GPUs with --tp-size, or offload some weights with --cpu-offload-gb.',
      helps: ['load', 'work'],
    },
  ],
};
