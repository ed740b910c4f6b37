// Its builder tries many tactics for each layer, and skips those that it has no memory for.
import type { Program } from './program';

export const tensorrt: Program = {
  name: 'TensorRT',
  sign: /\[(?:TRT|TensorRT)\]|trtexec|nvinfer1|IBuilder(?:Config)?::|[\\/]tensorrt[\\/]tic|Error Code \d{1,2}: (?:OutOfMemory|Cuda Runtime)/,
  starting: /deserializeCudaEngine|createExecutionContext/,
  words: /GPU memory \(|Tactic Dev|Engine gen/,
  formats: [
    {
      id: 'tensorrt-request',
      kind: 'device',
      sign: String.raw`Requested amount of (?:GPU )?memory \({requested}\) could not be allocated`,
      isRetried: true,
    },
    {
      id: 'tensorrt-tactic',
      kind: 'device',
      sign: 'Tactic Device request: {requested} Available: {free}',
      isRetried: true,
    },
    {
      id: 'tensorrt-myelin',
      kind: 'device',
      sign: '(?:CUDA error 2|User allocator error) allocating {#requested}-byte buffer',
      isRetried: true,
    },
    {
      // Its figure is in bytes or in MB, by the line before it.
      id: 'tensorrt-skip',
      kind: 'device',
      sign: String.raw`Skipping tactic \w{1,20}? due to (?:insuff?icient memory|oom error)|GPU memory allocation error during`,
      isRetried: true,
    },
    {
      id: 'tensorrt',
      kind: 'device',
      sign: String.raw`Error Code \d{1,2}: (?:OutOfMemory|Cuda Runtime \((?:In.{0,120}?)?out of memory)|OutOfMemory Error in|Cuda Error in [\w:]{1,80}: 2 \(out of memory`,
      details: [String.raw`^ \(Requested size was {requested}`],
      isRetried: true,
    },
    {
      id: 'tensorrt-workspace',
      kind: 'capped',
      sign: 'try increasing the workspace size|due to insufficient workspace',
      isSecondary: true,
      says: 'TensorRT found no way to run a layer within its workspace limit. It says the same of some layers that it does not support.',
      remedies: [
        {
          id: 'workspace',
          text: 'Raise the workspace limit: setMemoryPoolLimit, or --memPoolSize=workspace:N for trtexec.',
        },
      ],
    },
    { id: 'tensorrt-advice', kind: 'remark', sign: /Some tactics do not have sufficient workspace/ },
    { id: 'tensorrt-built', kind: 'success', sign: /Engine generation completed|Engine built in|&&&& PASSED/ },
  ],
  settings: [
    {
      id: 'workspace',
      text: "Lower the workspace limit below the free memory: setMemoryPoolLimit, --memPoolSize=workspace:N for trtexec, or the exporter's workspace option.",
      helps: ['work', 'load', 'crowded'],
      spelt: /workspace/,
    },
    {
      id: 'smaller-inputs',
      text: 'Build for a smaller batch size or input: the largest shapes of the profile (--maxShapes) decide the memory.',
      helps: ['work', 'load', 'host'],
    },
    { id: 'smaller-weights', text: 'Build in half precision (--fp16) or INT8.', helps: ['work', 'load'] },
  ],
};
