// One message of each format of a program or a library, by the format's id. The figures are made up.
import { GiB, MiB } from '../../lib/contract/units';
import type { Cause } from '../../lib/core';

export type Example = [text: string, cause: Cause, requestedBytes?: number];

const VAGUE = 'device-oom-unspecified';
const GGML = 'allocating 512.00 MiB on device 0: cudaMalloc failed: out of memory';
const TACTIC = '[TRT] [W] Tactic Device request: 600MB Available: 100MB. Device memory is insufficient to use tactic.';

export const PROGRAM_EXAMPLES: Record<string, Example> = {
  'ollama-eviction': [
    'msg="model requires more gpu memory than is currently available, evicting a model"',
    'not-memory',
  ],
  'ollama-host': ['model requires more system memory (8.0 GiB) than is available (3.5 GiB)', 'host-ram', 8 * GiB],
  'ollama-host-warning': [
    'msg="model request too large for system" requested="8.0 GiB" available="3.5 GiB"',
    'host-ram',
    8 * GiB,
  ],
  'ollama-weights': ['Error: model requires 20.0 GiB but only 11.0 GiB are available', 'capacity', 20 * GiB],
  'vllm-state-cache': ['ValueError: max_num_seqs (1024) exceeds available Mamba cache blocks (300).', 'capacity'],
  'llama.cpp-pool': ["ggml_new_object: not enough space in the context's memory pool", 'not-memory'],
  'ollama-layout': ['Error: memory layout cannot be allocated with num_gpu = 99', 'capacity'],
  'ollama-backoff': [`${GGML}\nmsg="model layout did not fit, applying backoff"`, 'not-memory'],
  'ollama-ready': ['failed to allocate pinned memory\nmsg="llama runner started in 2.01 seconds"', 'not-memory'],
  'ollama-runner': ['Error: model runner has unexpectedly stopped, this may be due to resource limitations', 'unknown'],
  'comfyui-tiles': [
    'Warning: Ran out of memory when regular VAE decoding, retrying with tiled VAE decoding.',
    'not-memory',
  ],
  'comfyui-slices': ['out of memory error, increasing steps and trying again 4', 'not-memory'],
  comfyui: ['Got an OOM, unloading all loaded models.', VAGUE],
  'sglang-share': ['RuntimeError: Not enough memory. Please try to increase --mem-fraction-static.', 'memory-cap'],
  'sglang-unbalanced': ['ValueError: The memory capacity is unbalanced. Some GPUs may be occupied.', 'other-process'],
  'sglang-slots': ['RuntimeError: alloc_req_slots runs out of memory.', 'not-memory'],
  'sglang-tokens': ['Prefill out of memory. Try to lower your batch size.\nTry to allocate 90 tokens.', 'capacity'],
  'sglang-retraction': ['Decode out of memory happened. #retracted_reqs: 1', 'not-memory'],
  'sglang-pool-count': ['ValueError: token_to_kv_pool_allocator memory leak detected!', 'not-memory'],
  'tgi-warm-up': ['RuntimeError: Not enough memory to handle 4096 prefill tokens.', VAGUE],
  'vllm-no-cache': ['ValueError: No available memory for the cache blocks.', 'capacity'],
  'vllm-cache-tokens': [
    "ValueError: The model's max seq len (8192) is larger than the maximum number of tokens that can be stored in KV cache (960).",
    'capacity',
  ],
  'vllm-cache-bytes': [
    "ValueError: To serve at least one request with the models's max seq len (8192), (4.00 GiB KV cache is needed, which is larger than the available KV cache memory (1.00 GiB).",
    'capacity',
    4 * GiB,
  ],
  'vllm-crowded': [
    'ValueError: Free memory on device cuda:0 (4.5/20.0 GiB) on startup is less than desired GPU memory utilization (0.9, 18.0 GiB).',
    'other-process',
    18 * GiB,
  ],
  'vllm-profiling': [
    'AssertionError: Error in memory profiling. Initial free memory 100, current free memory 200.',
    'other-process',
  ],
  'vllm-weights': ['ERROR Failed to load model - not enough GPU memory.', VAGUE],
  'vllm-warm-up': ['CUDA out of memory occurred when warming up sampler with 256 dummy requests.', VAGUE],
  'vllm-swap': [
    'ValueError: Too large swap space. 16.00 GiB out of the 15.00 GiB total CPU memory',
    'host-ram',
    16 * GiB,
  ],
  'vllm-advice': ['If you are running out of memory, consider decreasing `gpu_memory_utilization`.', 'unknown'],
  'tensorrt-request': ['Requested amount of GPU memory (4096 bytes) could not be allocated.', VAGUE, 4096],
  'tensorrt-tactic': [TACTIC, VAGUE, 600 * MiB],
  'tensorrt-myelin': [
    'Error Code: 9: Skipping tactic 0x0 due to exception autotuning: CUDA error 2 allocating 4096-byte buffer',
    VAGUE,
    4096,
  ],
  'tensorrt-skip': ['[TRT] ERROR: Skipping tactic 3 due to insuficient memory on requested size of 600', VAGUE],
  tensorrt: ['Error Code 2: OutOfMemory (Requested size was 4096 bytes.)', VAGUE, 4096],
  'tensorrt-workspace': [
    'ERROR: could not find any implementation for node a, try increasing the workspace size',
    'memory-cap',
  ],
  'tensorrt-advice': ['Some tactics do not have sufficient workspace memory to run.', 'unknown'],
  'tensorrt-built': [`${TACTIC}\nEngine generation completed in 9 seconds.`, 'not-memory', 600 * MiB],
  'llama.cpp-host': ['alloc_tensor_range: failed to allocate CPU_REPACK buffer of size 4096', 'host-ram', 4096],
  'llama.cpp-malloc': [
    'ggml_aligned_malloc: insufficient memory (attempted to allocate 64.00 MB)',
    'host-ram',
    64 * MiB,
  ],
  'llama.cpp-host-weights': ['error loading model: unable to allocate CUDA_Host buffer', 'host-ram'],
  'llama.cpp-weights': ['error loading model: unable to allocate ROCm0 buffer', VAGUE],
  'llama.cpp-cache': ['llama_init_from_model: failed to allocate compute pp buffers', VAGUE],
  'llama.cpp-vulkan': [
    'ggml_vulkan: Device memory allocation of size 4096 failed.\nErrorOutOfDeviceMemory',
    VAGUE,
    4096,
  ],
  'llama.cpp-vulkan-limit': ['Requested buffer size exceeds device memory allocation limit', 'oversized-allocation'],
  'llama.cpp-metal': ['ggml_metal_buffer_init: error: failed to allocate buffer, size =  64.00 MiB', VAGUE, 64 * MiB],
  'llama.cpp-mlock': [
    'warning: failed to mlock 4096-byte buffer (after previously locking 0 bytes): Cannot allocate memory',
    'not-memory',
  ],
  'llama.cpp-retry': [`${GGML}\ncompute buffer allocation failed, retrying without pipeline parallelism`, 'not-memory'],
  'llama.cpp-slots': ['decode: failed to find a memory slot for batch of size 512', 'not-memory'],
  'llama.cpp-ready': ['failed to allocate pinned memory\nmain: server is listening on port 8080', 'not-memory'],
};

export const LIBRARY_EXAMPLES: Record<string, Example> = {
  'quantized-offload': [
    'ValueError:\n    Some modules are dispatched on the CPU or the disk. Make sure you have enough GPU RAM',
    'capacity',
  ],
  'disk-offload': ['ValueError: You are trying to offload the whole model to the disk.', 'capacity'],
  'offloaded-model': [
    "RuntimeError: You can't move a model that has some modules offloaded to cpu or disk.",
    'capacity',
  ],
  'no-batch-fits': ['RuntimeError: No executable batch size found, reached zero.', 'capacity'],
  'split-loader': ['RuntimeError: Insufficient VRAM for model and cache', 'capacity'],
  triton: ['OutOfResources: out of resource: shared memory, Required: 131072, Hardware limit: 101376.', 'not-memory'],
  flashinfer: ['Failed to allocate memory for batch_prefill_tmp_v with size 4096 and alignment 16', 'not-memory', 4096],
  'device-assertion': ['RuntimeError: CUDA error: device-side assert triggered', 'not-memory'],
  'bad-address': ['RuntimeError: CUDA error: an illegal memory access was encountered', 'not-memory'],
  'thread-storage': ['ImportError: libgomp.so.1: cannot allocate memory in static TLS block', 'not-memory'],
  'pytorch-allocator-retry': [
    'memory allocation failed with OOM on device 0 while trying to allocate 4096 bytes',
    'not-memory',
    4096,
  ],
  'cudnn-plan': [
    'UserWarning: Plan failed with an OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB.',
    'not-memory',
    2 * GiB,
  ],
};
