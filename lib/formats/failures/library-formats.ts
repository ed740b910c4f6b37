// What libraries print that check for room by themselves, or that only seem to have run out.
import type { MessageFormat } from './format';

const OFFLOAD_FOLDER = {
  id: 'offload-weights',
  text: 'Pass offload_folder to from_pretrained (offload_dir for PEFT), so that the rest goes to disk. That is slow.',
};

const HUGGING_FACE: MessageFormat[] = [
  {
    id: 'quantized-offload',
    kind: 'too-large',
    phase: 'load',
    sign: 'Some modules are dispatched on the CPU or the disk|(?:AWQ|FP8|FP4|EETQ) model with a device_map that contains a CPU or disk|Found modules on cpu/disk',
    says: 'The quantized model does not fit in the GPU memory that was free, so part of it was placed on the host, where it cannot run. If it should fit, see with nvidia-smi what else holds the card.',
    remedies: [
      {
        id: 'offload-weights',
        text: 'With bitsandbytes, set llm_int8_enable_fp32_cpu_offload=True and give a device_map, so that the rest runs on the CPU.',
      },
      {
        id: 'free-gpu',
        text: 'Free the GPU first. In a notebook, restart the kernel: an earlier load may still be there.',
      },
    ],
  },
  {
    id: 'disk-offload',
    kind: 'too-large',
    phase: 'load',
    sign: 'trying to offload the whole model to the disk|had weights offloaded to the disk|We need an .?offload_dir.? to dispatch',
    says: "The model fits neither the GPU nor the host's RAM that was free, so part of it was to go to disk.",
    remedies: [OFFLOAD_FOLDER],
  },
  {
    id: 'offloaded-model',
    kind: 'too-large',
    phase: 'load',
    sign: "can't move a model that has some modules offloaded to cpu or disk",
    says: 'Part of the model was placed on the host, most often because the GPU had no room for it, and such a model cannot be moved or trained.',
  },
  {
    id: 'no-batch-fits',
    kind: 'too-large',
    sign: 'No executable batch size found',
    isSecondary: true,
    isBatchExhausted: true,
    says: 'Every batch size ran out of memory, down to the smallest.',
  },
  {
    id: 'split-loader',
    kind: 'too-large',
    phase: 'load',
    sign: 'Insufficient VRAM (?:in split )?for model and cache',
  },
];

const LOOK_ALIKES: MessageFormat[] = [
  {
    id: 'triton',
    kind: 'look-alike',
    sign: String.raw`out of resource: (?:shared memory|\w{1,100}?,? Required: \d)|uses too much shared data`,
    says: "A kernel needs more of the on-chip memory of one block of threads than this model of GPU has. That is neither the GPU's main memory nor /dev/shm.",
    isCertain: true,
    remedies: [{ id: 'smaller-kernel', text: "Lower the kernel's num_stages or its block sizes." }],
  },
  {
    id: 'flashinfer',
    kind: 'look-alike',
    sign: String.raw`(?:Failed to allocate|Buffer overflow when allocating) memory for \w{1,60}? with size {#requested} and alignment`,
    says: "FlashInfer's workspace, a buffer of fixed size, is too small for this batch. The GPU did not run out.",
    remedies: [
      { id: 'workspace', text: "Enlarge FlashInfer's workspace buffer, or use another attention back end." },
      { id: 'fewer-sequences', text: 'Run fewer or shorter requests at once.' },
    ],
  },
  {
    id: 'device-assertion',
    kind: 'look-alike',
    sign: /device-side assert(?:ion)? (?:triggered|error)|thread: \[\d{1,6},\d{1,6},\d{1,6}\] Assertion|Assertion .(?:srcIndex <|t >= 0|cur_target >=)/,
    says: 'An assertion failed on the GPU, most often for a label or an index that is out of range. Errors of CUDA after it only follow from it.',
    isCertain: true,
    remedies: [
      {
        id: 'check-indices',
        text: 'Check labels against the number of classes, and token ids and positions against the embeddings. A run on the CPU names the line.',
      },
    ],
  },
  {
    id: 'bad-address',
    kind: 'look-alike',
    sign: /illegal memory access|Memory access fault|CUDA_ERROR_ILLEGAL_ADDRESS|misaligned address|invalid memory address/,
    isSecondary: true,
    says: 'The job used an address that is not its own. That is a fault in a kernel or a driver, though a nearly full card can bring it out.',
    remedies: [
      { id: 'find-kernel', text: 'Run it with CUDA_LAUNCH_BLOCKING=1, so that the traceback names the right line.' },
    ],
  },
  {
    id: 'thread-storage',
    kind: 'look-alike',
    sign: /cannot allocate memory in static TLS block/,
    says: 'A library was loaded too late to get thread-local storage. No memory ran out.',
    isCertain: true,
    remedies: [{ id: 'preload-library', text: 'Import that library first, or name it in LD_PRELOAD.' }],
  },
];

const RETRIES: MessageFormat[] = [
  {
    id: 'pytorch-allocator-retry',
    kind: 'harmless',
    sign: String.raw`memory (?:allocation|mapping) failed with OOM on device \d{1,3}? while trying to (?:allocate|map) {requested}`,
  },
  {
    id: 'cudnn-plan',
    kind: 'harmless',
    sign: 'Plan failed with an? (?:OutOfMemoryError|CuDNNError|cudnnException):(?: CUDA out of memory.{0,30}? allocate {requested})?',
  },
];

export const LIBRARY_FORMATS: readonly MessageFormat[] = [...HUGGING_FACE, ...LOOK_ALIKES, ...RETRIES];
