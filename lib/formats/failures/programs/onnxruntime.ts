import type { Program } from './program';

export const onnxruntime: Program = {
  name: 'ONNX Runtime',
  sign: /\bonnxruntime(?:::|\.capi|_src|_inference_collection)|\[ONNXRuntimeError\]|BFCArena/,
  starting: /Exception during initialization|_create_inference_session/,
  formats: [
    { id: 'onnxruntime', kind: 'device', sign: 'Failed to allocate memory for requested buffer of size {#requested}' },
    {
      id: 'onnxruntime-limit',
      kind: 'capped',
      sign: String.raw`Available memory of \d{1,20} is smaller than requested bytes of {#requested}`,
      remedies: [{ id: 'raise-memory-cap', text: "Raise or remove gpu_mem_limit in the CUDA provider's options." }],
    },
  ],
  settings: [
    {
      id: 'smaller-inputs',
      text: 'Use a smaller batch size or smaller inputs, and fewer sessions at once.',
      helps: ['work', 'host'],
    },
    {
      id: 'steady-arena',
      text: "In the CUDA provider's options, set arena_extend_strategy to kSameAsRequested and cudnn_conv_use_max_workspace to 0.",
      helps: ['work', 'load'],
    },
    {
      id: 'smaller-weights',
      text: 'Convert the model to half precision, or quantize it.',
      helps: ['load', 'work', 'host'],
    },
  ],
};
