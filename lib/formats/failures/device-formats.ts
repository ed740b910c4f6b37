// What frameworks print when a GPU allocation fails. Where two signs overlap, the earlier entry wins.
import type { MessageFormat } from './format';

const TORCH_OOM = '(?:CUDA|HIP|XPU|NPU) out of memory';

const PYTORCH: MessageFormat[] = [
  {
    id: 'pytorch-mps',
    kind: 'device',
    sign: 'MPS backend out of memory',
    details: [
      'MPS allocated: {allocated}',
      'other allocations: {other}',
      'max allowed: {pool}',
      'Tried to allocate {requested}',
    ],
    remedies: [
      {
        id: 'raise-memory-cap',
        text: 'Raise PYTORCH_MPS_HIGH_WATERMARK_RATIO, or set it to 0.0 for no limit. The Mac then swaps, and may freeze.',
      },
    ],
  },
  { id: 'pytorch-mps-buffer', kind: 'oversized', sign: 'Invalid buffer size: {requested}' },
  { id: 'pytorch-mps-array', kind: 'oversized', sign: String.raw`total bytes of NDArray > 2\*\*32` },
  { id: 'pytorch-exabyte', kind: 'oversized', sign: 'Tried to allocate more than {requested}' },
  {
    id: 'pytorch',
    kind: 'device',
    family: 'pytorch',
    sign: [
      String.raw`(?:${TORCH_OOM}\.? Tried to allocate|(?<!you )Tried to allocate(?= [\d.]{1,20} \w{1,5} (?:[.(]|$))) {requested}`,
      String.raw`${TORCH_OOM}\.`,
      // The figures alone, where the start was cut off.
      String.raw`GPU(?<!allocate.{0,30}) \d{0,3}(?=; [\d.]{1,20} GiB total capacity| has a total capaci?ty)`,
    ].join('|'),
    details: [
      // Up to 2.0. What 1.3 and earlier call cached is the slack, not all that is reserved.
      '; {total} total capacity',
      '; {allocated} already allocated',
      '; {free} free',
      '; {cached} cached',
      '; {reserved} reserved',
      // From 2.1, which misspells capacity.
      'total capaci?ty of {total}',
      'of which {free} is free',
      'this process has {own}',
      String.raw`is free\. Process \d{1,10} has {sole} memory in use\. Of the`,
      'allocated memory {allocated} is allocated',
      'and {slack} is reserved',
      String.raw`(?:;|use\.|free\.) {allowed} allowed`,
    ],
  },
  {
    id: 'pytorch-async',
    kind: 'device',
    sign: String.raw`Allocation on device(?: \d{1,3} would exceed allowed memory)|(?:Error|Message|processing|executing \w{1,60}?)\W{0,4} Allocation on device`,
    details: [
      'Currently allocated : {allocated}',
      'Requested : {requested}',
      'Device limit : {total}',
      String.raw`according to CUDA\): {free}`,
      String.raw`memory fraction\) : {allowed}`,
    ],
  },
  { id: 'pytorch-pinned', kind: 'pinned', sign: 'out of memory at .{0,200}?CachingHostAllocator' },
  { id: 'pytorch-0.4', kind: 'device', sign: String.raw`cuda runtime error \(2\)|error=2 : out of memory` },
];

const BFC = String.raw`(?:Allocator \(\w{1,40}\) )?ran out of memory trying to allocate {requested}`;
const TENSOR = String.raw`OOM when allocating tensor (?:with|of) shape \[(?<shape>[\d,]{0,200})\](?: and type (?<type>[a-z]{1,8}?\d{0,3})(?=on|\W|$))?`;

const TENSORFLOW: MessageFormat[] = [
  { id: 'tensorflow-harmless', kind: 'harmless', sign: `${BFC}.{0,40}?The caller indicates that this is not a fail` },
  {
    id: 'tensorflow-pinned',
    kind: 'pinned',
    sign: String.raw`could not allocate pinned host memory(?: of size:? {#requested})?|Allocator \((?:gpu|cuda)_host_bfc\) ran out`,
  },
  { id: 'tensorflow-on-host', kind: 'pinned', sign: 'failed to alloc {requested} on host' },
  { id: 'tensorflow-cpu', kind: 'host', sign: `${TENSOR} on [\\w/:]{0,80}device:CPU` },
  { id: 'tensorflow-cpu-pool', kind: 'host', sign: String.raw`Allocator \((?:mklcpu|cpu\w{0,20})\) ran out of memory` },
  { id: 'tensorflow-tensor', kind: 'device', family: 'tensorflow', sign: TENSOR },
  { id: 'tensorflow-pool', kind: 'device', family: 'tensorflow', sign: BFC },
  {
    id: 'tensorflow-driver',
    kind: 'device',
    backsOff: true,
    sign: String.raw`failed to allocate [\d.]{1,12}\w{1,3} \({requested}\) from device`,
  },
  {
    id: 'tensorflow-driver-short',
    kind: 'device',
    backsOff: true,
    sign: String.raw`failed to allocate (?<requested>[\d.]{1,12}[KMGT])(?:iB)? from device`,
  },
  {
    id: 'tensorflow-stats',
    // Printed only when the pool has refused something, but the same for the host's pool.
    kind: 'mention',
    family: 'tensorflow',
    sign: 'Limit: {#pool}[^]{0,200}?InUse: {#allocated}',
  },
  { id: 'tensorflow-in-use', kind: 'context', family: 'tensorflow', sign: 'Total of in-use chunks: {allocated}' },
  { id: 'tensorflow-copy', kind: 'device', family: 'tensorflow', sign: 'Dst tensor is not initialized' },
  { id: 'tensorflow-card', kind: 'context', sign: 'totalMemory: {total} freeMemory: {free}' },
  { id: 'tensorflow-card-0.x', kind: 'context', sign: 'Total memory: {total} Free memory: {free}' },
  {
    id: 'tensorflow-created',
    kind: 'context',
    family: 'tensorflow',
    sign: String.raw`device:GPU:\d{1,3} with {pool} memory`,
  },
  { id: 'tfjs', kind: 'device', family: 'tensorflow', sign: 'Invalid TF_Status: 8' },
  { id: 'tao', kind: 'device', family: 'tensorflow', sign: 'Ran out of GPU memory' },
  {
    id: 'jax',
    kind: 'device',
    family: 'tensorflow',
    sign: '(?:Out of memory while trying to allocate|Failed to allocate request for) {requested}',
    remedies: [
      {
        id: 'gpu-share',
        text: 'JAX takes 75% of the card. Raise XLA_PYTHON_CLIENT_MEM_FRACTION, or if it shares the card set XLA_PYTHON_CLIENT_PREALLOCATE=false.',
      },
    ],
  },
  {
    id: 'xla-buffer',
    kind: 'device',
    sign: String.raw`Attempting to (?:allocate|reserve) (?<requested>[\d.]{1,12}[BKMGT]).{0,60}? That was not possible`,
    details: [String.raw`There are (?<free>[\d.]{1,12}[BKMGT]) free`],
  },
  { id: 'xla-budget', kind: 'context', family: 'tensorflow', sign: "Can't reduce memory use below {pool}" },
];

const OTHERS: MessageFormat[] = [
  {
    id: 'cupy',
    kind: 'device',
    sign: 'Out of memory allocating {requested}',
    details: ['allocated so far: {allocated}', 'limit set to: {allowed}'],
  },
  { id: 'cupy-old', kind: 'device', sign: String.raw`out of memory to allocate {requested} \(total` },
  {
    id: 'paddle',
    kind: 'device',
    sign: 'Cannot allocate {requested} (?:memory on GPU|GPU memory)',
    details: [', {used} memory has been allocated', 'available memory is (?:only )?{free}'],
  },
  { id: 'paddle-old', kind: 'device', sign: 'allocating <= available failed, {#requested} > {#free}' },
  { id: 'nccl', kind: 'device', sign: 'Failed to CUDA calloc(?: async)? {requested}' },
  { id: 'nccl-pinned', kind: 'pinned', sign: 'Failed to CUDA host alloc {requested}' },
  {
    id: 'opencl-limit',
    kind: 'oversized',
    sign: 'Exceeded max size of memory object allocation',
    details: ['requested {requested}', 'supported by device is {largest}'],
  },
  {
    id: 'opencl-buffer',
    kind: 'oversized',
    sign: 'CL_INVALID_BUFFER_SIZE|clCreateBuffer failed: INVALID_BUFFER_SIZE|OpenCL buffer: -61',
  },
  {
    id: 'mlx-buffer',
    kind: 'oversized',
    sign: 'allocate {requested} which is greater than the maximum allowed buffer size of {largest}',
  },
  { id: 'metal', kind: 'device', sign: 'kIO(?:GPU|Accel)CommandBufferCallbackErrorOutOfMemory' },
  {
    id: 'directml',
    kind: 'device',
    sign: String.raw`Could not allocate tensor with {requested}\. There is not enough GPU video memory`,
  },
  { id: 'opencl', kind: 'device', sign: 'MEM_OBJECT_ALLOCATION_FAILURE' },
  {
    id: 'cuda-pinned',
    kind: 'pinned',
    sign: '(?:cuda(?:HostAlloc|MallocHost|HostRegister)|cuMemHostAlloc).{0,160}?out_?of_?memory|Error while trying to pin memory',
  },
  {
    id: 'tensorflow-library',
    kind: 'device',
    sign: 'create cu(?:blas|dnn) handle: CU[A-Z]{2,8}_STATUS_ALLOC_FAILED',
    remedies: [
      {
        id: 'grow-on-demand',
        text: "Turn on TensorFlow's memory growth. It otherwise takes nearly the whole card, and leaves none for CUDA's libraries.",
        env: { TF_FORCE_GPU_ALLOW_GROWTH: 'true' },
      },
    ],
  },
  { id: 'cuda-library', kind: 'device', sign: 'CU[A-Z]{2,8}_(?:STATUS_)?ALLOC_FAILED' },
  {
    id: 'cuda-driver',
    kind: 'device',
    sign: 'CUDA_ERROR_OUT_OF_MEMORY|cudaErrorMemoryAllocation|hipErrorOutOfMemory|OUT_OF_DEVICE_MEMORY|ErrorOutOfDeviceMemory',
  },
  // PyTorch outside its allocator, darknet, NCCL and ONNX Runtime.
  {
    id: 'cuda-runtime',
    kind: 'device',
    sign: String.raw`(?:(?:CUDA|HIP)(?: driver| runtime)? (?:error|failure)|cudaMalloc failed)[\d:'"(\[\])]{0,8} out of memory`,
  },
];

export const DEVICE_FORMATS: readonly MessageFormat[] = [...PYTORCH, ...TENSORFLOW, ...OTHERS];
