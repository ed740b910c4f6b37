import { GiB, MiB } from '../../lib/contract/units';
import { diagnose } from '../../lib/core';
import { cleanLines } from '../../lib/formats/failures/clean';
import { FORMATS, readMessages } from '../../lib/formats/failures/messages';
import { LogSieve } from '../../lib/formats/failures/sieve';
import { transcriptOf } from '../../lib/formats/failures/transcript';
import { LIBRARY_EXAMPLES, PROGRAM_EXAMPLES, type Example } from './examples';
import { CASES, torchOom } from './logs';

const VAGUE = 'device-oom-unspecified';
const TENSOR = 'OOM when allocating tensor with shape[4,256,1024] and type';
const POOL = 'Allocator (GPU_0_bfc) ran out of memory trying to allocate 64.00MiB';

/** One made-up message of each format. */
const EXAMPLES: Record<string, Example> = {
  ...PROGRAM_EXAMPLES,
  ...LIBRARY_EXAMPLES,
  'pytorch-mps': [
    'MPS backend out of memory (MPS allocated: 8.00 GB, other allocations: 1.00 GB, max allowed: 9.07 GB). Tried to allocate 184. MiB on private pool.',
    'capacity',
    184 * MiB,
  ],
  'pytorch-mps-buffer': ['RuntimeError: Invalid buffer size: 20.00 GB', 'oversized-allocation', 20 * GiB],
  'pytorch-mps-array': ["failed assertion `Error: total bytes of NDArray > 2**32'", 'oversized-allocation'],
  metal: ['error: Insufficient Memory (00000008:kIOGPUCommandBufferCallbackErrorOutOfMemory)', VAGUE],
  directml: ['Could not allocate tensor with 4096 bytes. There is not enough GPU video memory available!', VAGUE, 4096],
  mmap: [
    'RuntimeError: unable to mmap 4096 bytes from file <a.safetensors>: Cannot allocate memory (12)',
    'host-ram',
    4096,
  ],
  'pytorch-exabyte': ['CUDA out of memory. Tried to allocate more than 1EB memory.', 'oversized-allocation', 2 ** 60],
  pytorch: [torchOom(), 'capacity', GiB / 4],
  'pytorch-async': ['torch.OutOfMemoryError: Allocation on device', VAGUE],
  'pytorch-pinned': [
    'cuda runtime error (2) : out of memory at /THC/THCCachingHostAllocator.cpp:278',
    'pinned-host-memory',
  ],
  'pytorch-0.4': ['cuda runtime error (2) : out of memory at /THC/generic/THCStorage.cu:58', VAGUE],
  'tensorflow-harmless': [`${POOL}. The caller indicates that this is not a failure`, 'not-memory', 64 * MiB],
  'tensorflow-pinned': ['could not allocate pinned host memory of size: 4096', 'pinned-host-memory', 4096],
  'tensorflow-on-host': ['failed to alloc 4096 bytes on host: CUDA_ERROR_OUT_OF_MEMORY', 'pinned-host-memory', 4096],
  'tensorflow-cpu': [`${TENSOR} double on /job:localhost/replica:0/task:0/device:CPU:0`, 'host-ram', 8 * MiB],
  'tensorflow-cpu-pool': ['Allocator (mklcpu) ran out of memory trying to allocate 1.00GiB', 'host-ram'],
  'tensorflow-tensor': [`${TENSOR} half on /job:localhost/replica:0/task:0/device:GPU:0`, VAGUE, 2 * MiB],
  'tensorflow-pool': [POOL, VAGUE, 64 * MiB],
  'tensorflow-driver': [
    'failed to allocate 1.00G (1073741824 bytes) from device: CUDA_ERROR_OUT_OF_MEMORY',
    VAGUE,
    GiB,
  ],
  'tensorflow-stats': [`${POOL}\nLimit:   10.97GiB\nInUse:   10.95GiB\nMaxInUse: 10.96GiB`, 'capacity', 64 * MiB],
  'tensorflow-card': [
    `totalMemory: 11.00GiB freeMemory: 300.00MiB\n${POOL}\nLimit: 99000000\nInUse: 90000000`,
    'other-process',
    64 * MiB,
  ],
  'tensorflow-card-0.x': [
    `Total memory: 7.92GiB\nFree memory: 1.00GiB\n${POOL}\nLimit: 99000000\nInUse: 90000000`,
    'other-process',
    64 * MiB,
  ],
  'tensorflow-created': [`Created device /device:GPU:0 with 50 MB memory\n${POOL}`, 'oversized-allocation', 64 * MiB],
  'tensorflow-driver-short': ['failed to allocate 1.00G from device: hipError_t(1002)', VAGUE, GiB],
  'tensorflow-in-use': [`${POOL}\nSum Total of in-use chunks: 2.00GiB`, VAGUE, 64 * MiB],
  'tensorflow-copy': ['Internal: Dst tensor is not initialized.', VAGUE],
  'xla-buffer': ['Attempting to allocate 2.00G. That was not possible. There are 1.50G free.', VAGUE, 2 * GiB],
  'onnxruntime-limit': ['Available memory of 0 is smaller than requested bytes of 4096', 'memory-cap', 4096],
  'paddle-old': ['enforce allocating <= available failed, 4096 > 1024', VAGUE, 4096],
  'pytorch-cpu-old': ['$ Torch: not enough memory: you tried to allocate 3GB.', 'host-ram'],
  opencv: ["(-4:Insufficient memory) Failed to allocate 4096 bytes in function 'OutOfMemoryError'", 'host-ram', 4096],
  'vulkan-host': ['vk::Device::allocateMemory: ErrorOutOfHostMemory', 'host-ram'],
  colab: ['Your session crashed after using all available RAM.', 'host-ram'],
  'ray-worker': ['(1) The process is killed by SIGKILL by OOM killer due to high memory usage.', 'host-ram'],
  refusal: ['EngineError: could not allocate a scratch buffer', VAGUE],
  'library-start': ['cuDNN error: CUDNN_STATUS_NOT_INITIALIZED', 'not-memory'],
  tfjs: ['Error: Invalid TF_Status: 8', VAGUE],
  tao: ['Ran out of GPU memory, please lower the batch size', VAGUE],
  jax: ['RESOURCE_EXHAUSTED: Out of memory while trying to allocate 4096 bytes.', VAGUE, 4096],
  'xla-budget': [`Can't reduce memory use below 32.00MiB (33554432 bytes)\n${POOL}`, 'oversized-allocation', 64 * MiB],
  onnxruntime: ['Failed to allocate memory for requested buffer of size 4096', VAGUE, 4096],
  cupy: [
    'Out of memory allocating 1,000,000 bytes (allocated so far: 500 bytes, limit set to: 1,024 bytes).',
    'memory-cap',
    1e6,
  ],
  'cupy-old': ['out of memory to allocate 4096 bytes (total 8192 bytes)', VAGUE, 4096],
  paddle: ['Cannot allocate 2.000000GB memory on GPU 0, available memory is only 1.171448GB.', VAGUE, 2 * GiB],
  'llama.cpp': ['allocating 144,50 MiB on device 0: cudaMalloc failed: out of memory', VAGUE, 144.5 * MiB],
  'llama.cpp-buffer': ['failed to allocate CUDA0 buffer of size 4096', VAGUE, 4096],
  'llama.cpp-pinned': ['failed to allocate 1900,00 MiB of pinned memory', 'pinned-host-memory', 1900 * MiB],
  'node-llama-cpp': ['InsufficientMemoryError: Not enough VRAM to fit the model', 'capacity'],
  nccl: ['NCCL WARN Failed to CUDA calloc 4096 bytes', VAGUE, 4096],
  'nccl-pinned': ['NCCL WARN Failed to CUDA host alloc 4096 bytes', 'pinned-host-memory', 4096],
  'opencl-limit': [
    'Exceeded max size of memory object allocation: requested 4096 bytes, but max alloc size supported by device is 1024 bytes.',
    'oversized-allocation',
    4096,
  ],
  'opencl-buffer': ['clCreateBuffer: CL_INVALID_BUFFER_SIZE', 'oversized-allocation'],
  'mlx-buffer': [
    'Attempting to allocate 4096 bytes which is greater than the maximum allowed buffer size of 1024 bytes.',
    'oversized-allocation',
    4096,
  ],
  opencl: ['CL_MEM_OBJECT_ALLOCATION_FAILURE', VAGUE],
  'cuda-pinned': ['cudaHostAlloc(&ptr, size, 0) failed: out of memory', 'pinned-host-memory'],
  'tensorflow-library': ['failed to create cublas handle: CUBLAS_STATUS_ALLOC_FAILED', VAGUE],
  'cuda-library': ['CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`', VAGUE],
  'cuda-driver': ['cuMemAlloc: CUDA_ERROR_OUT_OF_MEMORY', VAGUE],
  'cuda-runtime': ['CUDA Error: out of memory: File exists', VAGUE],
  'worker-bus-error': ['DataLoader worker (pid 7) is killed by signal: Bus error.', 'shared-memory'],
  'torch-shm-file': ['unable to write to file </torch_18_42>: No space left on device (28)', 'shared-memory'],
  'nccl-shm': ['NCCL WARN Error while creating shared memory segment /dev/shm/nccl-a1', 'shared-memory'],
  'bus-error': ['Bus error (core dumped)', 'shared-memory'],
  kernel: ['Memory cgroup out of memory: Killed process 7 (python)', 'host-ram'],
  slurm: ['slurmstepd: error: Detected 1 oom_kill event in StepId=7.0.', 'host-ram'],
  'slurm-state': ['State: OUT_OF_MEMORY (exit code 0)', 'host-ram'],
  kubernetes: ['Reason: OOMKilled', 'host-ram'],
  ray: ['ray.exceptions.OutOfMemoryError: Task was killed due to the node running low on memory.', 'host-ram'],
  'pytorch-cpu': [
    "DefaultCPUAllocator: can't allocate memory: you tried to allocate 4096 bytes. Error code 12",
    'host-ram',
    4096,
  ],
  'windows-commit': ['OSError: [WinError 1455] Die Auslagerungsdatei ist zu klein', 'host-ram'],
  r: ['Error: cannot allocate vector of size 1.5 Gb', 'host-ram', 1.5 * GiB],
  numpy: ['MemoryError: Unable to allocate 12.0 GiB for an array with shape (3, 1073741824)', 'host-ram', 12 * GiB],
  'paddle-cpu': ['ResourceExhaustedError: Fail to alloc memory of 4096 size.', 'host-ram', 4096],
  errno: ['OSError: [Errno 12] Cannot allocate memory', 'host-ram'],
  python: ['MemoryError', 'host-ram'],
  'c++': ['what():  std::bad_alloc', 'host-ram'],
  heap: ['FATAL ERROR: Reached heap limit Allocation failed - JavaScript heap out of memory', 'host-ram'],
  'worker-killed': ['DataLoader worker (pid 7) is killed by signal: Killed.', 'host-ram'],
  'shell-killed': [' 12%|█▏  | 12/100 [00:03<00:22]已杀死', 'host-ram'],
  'exit-137': ['failed (exitcode: -9) local_rank: 0 (pid: 7)', 'host-ram'],
  mention: ['what(): Error while calling the allocator, reason: out of memory', VAGUE],
  stopped: ['*** JOB 7 ON node1 CANCELLED AT 2024-01-01T00:00:00 DUE TO TIME LIMIT ***\nKilled', 'not-memory'],
  diverged: ['ERROR Loss is nan, stopping training', 'not-memory'],
  'lost-peer': ['Watchdog caught collective operation timeout', 'not-memory'],
  exception: ['    if "out of memory" in str(e):\nValueError: Expected more than 1 value per channel', 'not-memory'],
  trouble: ['Aborted (core dumped)', 'not-memory'],
};

function idsIn(text: string): string[] {
  const sieve = new LogSieve();
  sieve.push(text);
  return readMessages(transcriptOf(cleanLines(sieve.end()))).map(({ id }) => id);
}

const quiet = 'saved a checkpoint\n'.repeat(1500);

test.each(FORMATS.map(({ id }) => id))('%s is read, also in the middle of a long log', (id) => {
  const [text, cause, requestedBytes = null] = EXAMPLES[id]!;
  expect(idsIn(text)).toContain(id);
  for (const log of [text, `${quiet}${text}\n${quiet}`]) {
    expect(diagnose(log)).toMatchObject({ cause, figures: { requestedBytes } });
  }
});

test.each(CASES)('the public report $file', ({ log, cause, alsoAcceptable, figures }) => {
  const result = diagnose(log);
  expect([cause, ...alsoAcceptable]).toContain(result.cause);
  for (const [name, bytes] of Object.entries(figures)) {
    expect(Math.abs((result.figures[name as keyof typeof figures] ?? NaN) - bytes)).toBeLessThanOrEqual(0.01 * bytes);
  }
  for (const { line, text } of result.evidence) expect(log.split('\n')[line - 1]).toContain(text);
});
