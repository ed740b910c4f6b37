// With ggml's back ends, which whisper.cpp and the bindings share.
import type { Program, Setting } from './program';

const GPU_BUFFER = String.raw`(?:CUDA|ROCm|Vulkan|SYCL|MUSA|CANN|MTL|Metal|OpenCL)\d{0,3}(?:_Split)?`;
const HOST_BUFFER = '(?:CPU(?:_[A-Z\\d]{1,12}?)?|[A-Z]{1,8}_Host)';
const CONTEXT: Setting = {
  id: 'shorter-context',
  text: "Lower the context length: -c (--ctx-size; n_ctx in the bindings). The KV cache grows with it, and 0 means the model's longest.",
  helps: ['load', 'work', 'host'],
  spelt: /kv.cache/i,
};

export const llamaCpp: Program = {
  name: 'llama.cpp',
  sign: /\bggml[_-]\w|\bGGML_|\bllama[._-](?:cpp|server|cli|model_load|init_from|new_context|context|kv_cache)|\b(?:llm_)?load_tensors:|alloc_tensor_range|InsufficientMemoryError/,
  starting:
    /(?:error loading|(?:failed|unable) to load(?: the)?) model|failed to (?:create|initialize)(?: the)? (?:llama_)?context|llama_(?:kv_cache_init|init_from_model|new_context_with_model)|whisper_model_load|for kv cache|alloc_tensor_range|(?:graph|sched)_reserve/i,
  words: /ggml_new_|y slot for|is listening/,
  formats: [
    {
      id: 'llama.cpp',
      kind: 'device',
      sign: String.raw`allocating {requested} on device \d{1,3}: (?:cuda|hip)Malloc failed`,
    },
    { id: 'llama.cpp-buffer', kind: 'device', sign: `failed to allocate ${GPU_BUFFER} buffer of size {#requested}` },
    {
      id: 'llama.cpp-host',
      kind: 'host',
      sign: `(?:failed to allocate ${HOST_BUFFER}|cpu_buffer_type_alloc_buffer: failed to allocate) buffer of size {#requested}`,
    },
    { id: 'llama.cpp-malloc', kind: 'host', sign: String.raw`insufficient memory \(attempted to allocate {requested}` },
    { id: 'llama.cpp-host-weights', kind: 'host', phase: 'load', sign: `unable to allocate ${HOST_BUFFER} buffer` },
    {
      id: 'llama.cpp-weights',
      kind: 'device',
      phase: 'load',
      sign: `unable to allocate (?:${GPU_BUFFER}|backend) buffer`,
    },
    {
      id: 'llama.cpp-cache',
      kind: 'device',
      phase: 'load',
      sign: 'failed to allocate (?:buffer for (?:kv|rs) cache|compute (?:pp |tg )?buffers)',
    },
    {
      id: 'llama.cpp-vulkan',
      kind: 'device',
      sign: 'ggml_vulkan: (?:Device )?memory allocation of size {#requested} failed',
    },
    {
      id: 'llama.cpp-vulkan-limit',
      kind: 'oversized',
      sign: 'Requested buffer size exceeds device (?:buffer size|memory allocation) limit',
    },
    { id: 'llama.cpp-metal', kind: 'device', sign: 'error: failed to allocate buffer, size = {requested}' },
    {
      id: 'llama.cpp-pinned',
      kind: 'pinned',
      sign: 'failed to allocate (?:{requested} of )?pinned memory',
      isRetried: true,
      isSecondary: true,
    },
    {
      id: 'llama.cpp-mlock',
      kind: 'harmless',
      sign: String.raw`failed to mlock \d{1,20}-byte buffer(?: \(after.{0,60}?\): Cannot allocate memory)?`,
    },
    { id: 'llama.cpp-retry', kind: 'retry', sign: /allocation failed, retrying without pipeline/ },
    {
      id: 'llama.cpp-slots',
      kind: 'look-alike',
      sign: 'failed to find (?:a memory slot|free space in the KV cache|KV cache slot)',
      isSecondary: true,
      says: 'The context has no room for more tokens. Its size was fixed at the start, and the GPU did not run out.',
      remedies: [{ id: 'longer-context', text: 'Raise the context length (-c), or run fewer requests at once (-np).' }],
    },
    {
      id: 'llama.cpp-pool',
      kind: 'look-alike',
      sign: "not enough space in the (?:context's memory pool|scratch memory|buffer)",
      says: 'One of the pools that ggml sizes in advance was too small, however much memory the machine has. That is most often a fault in the program, met on a long or large input.',
      remedies: [
        { id: 'update-framework', text: 'Try a newer version of the program.' },
        { id: 'smaller-inputs', text: 'Lower the batch size (-b), or give it a shorter or smaller input.' },
      ],
    },
    { id: 'llama.cpp-ready', kind: 'success', sign: /server is listening|llama_(?:perf_context_print|print_timings)/ },
    { id: 'node-llama-cpp', kind: 'too-large', sign: 'InsufficientMemoryError|too large for the available VRAM' },
  ],
  settings: [
    {
      id: 'fewer-gpu-layers',
      text: 'Put fewer layers on the GPU: lower -ngl (--n-gpu-layers; n_gpu_layers in the bindings). The rest is offloaded to the CPU.',
      helps: ['load', 'work', 'crowded'],
    },
    CONTEXT,
    {
      id: 'smaller-compute-buffer',
      text: 'Shrink the compute buffers: lower the batch size with -ub (--ubatch-size) and -b, and turn on flash attention (-fa).',
      helps: ['load', 'work'],
      spelt: /compute (?:\w\w )?buffer/,
    },
    {
      id: 'smaller-cache',
      text: 'Quantize the KV cache: --cache-type-k q8_0 --cache-type-v q8_0.',
      helps: ['load', 'work', 'host'],
    },
    { id: 'smaller-weights', text: 'Use a smaller quantization of the model.', helps: ['load', 'work', 'host'] },
    {
      id: 'shard-model',
      text: 'With several GPUs, move layers off the full one with --tensor-split.',
      helps: ['load'],
    },
    {
      id: 'map-weights',
      text: 'Leave out --no-mmap and --mlock, so that the weights need not all be in RAM.',
      helps: ['host'],
    },
  ],
};
