// Apart from the public reports, all logs are made up.
import { GiB, MiB } from '../../lib/contract/units';
import { diagnose, type Diagnosis } from '../../lib/core';
import { PROGRAMS } from '../../lib/formats/failures/programs';
import { ADVICE_CASES, fixture, steps, torchOom, traceback, yolov5Banner } from './logs';

const ids = ({ remedies }: Diagnosis) => remedies.map(({ id }) => id);
const advice = ({ remedies }: Diagnosis) => JSON.stringify(remedies);
const FOR_TRAINING = /accumulat|checkpointing|optimizer|loader/i;
const BARE = 'RuntimeError: CUDA error: out of memory\n';
const FRAGMENTED = fixture('logs/15-fragmentation.log')
  .split('\n')
  .find((line) => line.includes('Tried to'))!;
const GGML = 'ggml_backend_cuda_buffer_type_alloc_buffer: allocating 900.00 MiB on device 0: cudaMalloc failed\n';

test.each(ADVICE_CASES)('the public report $source', ({ log, cause, alsoAcceptable, figures, ...label }) => {
  const result = diagnose(log);
  expect([cause, ...alsoAcceptable]).toContain(result.cause);
  for (const [name, bytes] of Object.entries(figures)) {
    expect(result.figures[name as keyof typeof figures]! / bytes).toBeCloseTo(1, 2);
  }
  if (label.phase) expect(result.phase).toBe(label.phase);
  if (label.fix) expect(advice(result)).toMatch(new RegExp(label.fix, 'i'));
  if (label.isTraining === false) expect(advice(result)).not.toMatch(FOR_TRAINING);
});

describe('what was running', () => {
  const SIGNS: Record<string, [line: string, setting: RegExp]> = {
    Ollama: ['time=2025-01-01 level=INFO source=server.go:135 msg="system memory"', /num_ctx/],
    ComfyUI: [traceback('/app/ComfyUI/execution.py:execute'), /--lowvram/],
    'Stable Diffusion web UI': [traceback('/sd/modules/call_queue.py:f'), /--medvram/],
    SGLang: [traceback('/env/sglang/srt/managers/scheduler.py:run_batch'), /--mem-fraction-static/],
    'Text Generation Inference': ['ERROR text_generation_launcher: Method Decode', /--max-batch-prefill-tokens/],
    LMDeploy: [traceback('/env/lmdeploy/serve/engine.py:run'), /--cache-max-entry-count/],
    vLLM: ['(EngineCore_DP0 pid=7) ERROR 01-08 11:19:33 [core.py:866] failed', /--gpu-memory-utilization/],
    'TensorRT-LLM': ['[TensorRT-LLM][INFO] MPI size: 1', /max_num_tokens/],
    TensorRT: ['[TRT] [I] Local timing cache in use.', /workspace/],
    'ONNX Runtime': [traceback('/env/onnxruntime/capi/onnxruntime_inference_collection.py:run'), /arena/],
    'llama.cpp': ['llama_model_load: loading', /-ngl/],
    diffusers: [traceback('/env/diffusers/pipelines/flux/pipeline_flux.py:__call__'), /enable_model_cpu_offload/],
    'a prediction script': [traceback('infer.py:main', 'net.py:forward'), /inference_mode/],
  };

  test.each([...PROGRAMS.map(({ name }) => name), 'a prediction script'])('%s gets its own settings', (program) => {
    const [line, setting] = SIGNS[program]!;
    for (const failure of [torchOom(), BARE, FRAGMENTED]) {
      const result = diagnose(`${line}\n${failure}`);
      expect(result.program).toBe(program);
      expect(advice(result)).toMatch(setting);
      expect(advice(result) + result.summary + result.wontHelp.join()).not.toMatch(/accumulat|checkpointing|data set/);
    }
    for (const failure of ['MemoryError', 'Bus error (core dumped)', 'Failed to CUDA host alloc 4096 bytes']) {
      const result = diagnose(`${line}\n${failure}`);
      expect(result.remedies).not.toEqual([]);
      expect(advice(result)).not.toMatch(FOR_TRAINING);
    }
  });

  test("llama.cpp's messages inside Ollama get Ollama's settings", () => {
    const result = diagnose(`${SIGNS.Ollama![0]}\n${'loading\n'.repeat(50)}${GGML}`);
    expect(result.program).toBe('Ollama');
    expect(advice(result)).not.toMatch(/-ngl/);
  });

  test('a folder that is named after a program is no sign of it', () => {
    for (const folder of ['envs/vllm/lib', 'envs/sglang/lib', 'ComfyUI/venv/lib']) {
      expect(diagnose(traceback(`/${folder}/torch/nn/modules/conv.py:forward`) + torchOom()).program).toBeNull();
    }
  });

  test('a trainer with a server beside it keeps its own advice, and is told of the share', () => {
    const log = `INFO vLLM 0.9 is starting\n${steps(30)}${traceback('train.py:main', 'torch/_tensor.py:backward')}`;
    const result = diagnose(log + torchOom());
    expect(result.program).toBeNull();
    expect(ids(result)).toEqual(expect.arrayContaining(['smaller-batch', 'checkpointing', 'gpu-share']));
  });

  test('training advice is a condition where the log does not show training', () => {
    const forTraining = (log: string) => diagnose(log).remedies.filter(({ text }) => FOR_TRAINING.test(text));
    const condition = expect.objectContaining({ text: expect.stringContaining('If this is training') });
    expect(forTraining(torchOom())).toEqual([condition, condition]);
    expect(forTraining(steps(2) + torchOom())).toHaveLength(2);
    expect(advice(diagnose(steps(2) + torchOom()))).not.toMatch(/If this is training/);
  });

  test.each([
    [`${GGML}llama_init_from_model: failed to allocate buffer for kv cache`, /context length/],
    [`${GGML}llama_init_from_model: failed to allocate compute pp buffers`, /-ub/],
    ['ValueError: No available memory for the cache blocks.', /^Raise --gpu-memory-utilization/],
    ['CUDA out of memory occurred when warming up sampler', /max-num-seqs/],
    ['MPS backend out of memory (MPS allocated: 9.00 GB, max allowed: 9.07 GB).', /WATERMARK/],
  ])('the setting that %j names comes first', (log, setting) => {
    expect(diagnose(log).remedies[0]!.text).toMatch(setting);
  });

  test('no setting is to be both raised and lowered', () => {
    const result = diagnose('RuntimeError: Not enough memory. Please try to increase --mem-fraction-static.');
    expect(result.remedies.filter(({ text }) => text.includes('--mem-fraction-static'))).toHaveLength(1);
  });

  test("a server's next request does not take back the one that failed", () => {
    const bars = [1, 2, 3, 4, 5, 6, 7, 8].map((at) => `50%|# | ${at}/8 [00:03<00:22, 4it/s]\n`).join('');
    expect(diagnose(`${torchOom()}Got an OOM, unloading all loaded models.\ngot prompt\n${bars}`).cause).toBe(
      'capacity',
    );
  });
});

describe('the phase', () => {
  const shards = (percent: number) => `Loading checkpoint shards:  ${percent}%|## | 1/2 [00:17<00:15,  2.18s/it]`;

  test.each([
    traceback('/torch/nn/modules/module.py:convert'),
    traceback('/accelerate/utils/modeling.py:set_module_tensor_to_device'),
    traceback('/transformers/modeling_utils.py:caching_allocator_warmup'),
    traceback('/torch/nn/modules/linear.py:__init__'),
    'Cell In[3], line 2\n----> 2 model = model.to("cuda")\n',
    `${shards(50)}\n`,
  ])('is load after %j, and a smaller batch is not offered', (before) => {
    for (const failure of [torchOom(), BARE, FRAGMENTED]) {
      const result = diagnose(before + failure);
      expect(result.phase).toBe('load');
      expect(ids(result)).not.toContain('smaller-batch');
      expect(advice(result)).toMatch(/half precision.*quantiz.*Shard.*offload/);
    }
  });

  test('is load for a job that is killed among its shards, while other ranks go on loading', () => {
    expect(diagnose(`${shards(50)}Killed`)).toMatchObject({ cause: 'host-ram', phase: 'load' });
    expect(diagnose(torchOom() + `${shards(50)}\n`.repeat(20)).cause).toBe('capacity');
  });

  test.each([
    [`${shards(100)}\n`, 'unknown'],
    ['      1 model = model.to("cuda")\n----> 2 out = run(model)\n', 'unknown'],
    [traceback('net.py:forward', '/accelerate/utils/modeling.py:set_module_tensor_to_device'), 'forward'],
    [traceback('data.py:load_image'), 'unknown'],
    ['    return Variable._execution_engine.run_backward(\n', 'backward'],
  ])('after %j is %s', (before, phase) => {
    expect(diagnose(before + torchOom()).phase).toBe(phase);
  });

  test("weights that do not fit get no plan for the step's activations", () => {
    const result = diagnose(yolov5Banner('yolov5l6.pt', 16) + traceback('/torch/nn/modules/module.py:to') + torchOom());
    expect(ids(result)).toEqual(['smaller-weights', 'shard-model', 'larger-gpu']);
  });

  test('logits that are gathered in evaluation are no fragmentation', () => {
    const result = diagnose(traceback('/transformers/trainer_pt_utils.py:nested_concat') + FRAGMENTED);
    expect(result).toMatchObject({ cause: 'capacity', phase: 'validation' });
    expect(ids(result)).toEqual(['eval-accumulation', 'preprocess-logits', 'larger-gpu']);
  });
});

describe('certainty', () => {
  test.each([
    ['RuntimeError: the flux capacitor is stuck', 'not-memory'],
    ['EngineError: the weights need more memory than the accelerator has', 'device-oom-unspecified'],
    ['RuntimeError: No or negligible GPU memory available for the loss.', 'device-oom-unspecified'],
    ['ValueError:\n    The model does not fit in the memory of the GPU.', 'device-oom-unspecified'],
    ['error: the index does not fit in RAM', 'host-ram'],
    ['RuntimeError: memory is in a state that nobody foresaw', 'unknown'],
    ['AttributeError: no attribute memory_format in /src/memory.py', 'not-memory'],
  ])('the unknown error %j is %s, with doubt', (log, cause) => {
    const result = diagnose(log, { exitCode: 1 });
    expect(result).toMatchObject({ cause, isCertain: false });
    expect(result.wontHelp.join()).not.toMatch(/did not stop/);
  });

  test('a plain mistake in the program is certain', () => {
    expect(diagnose("ModuleNotFoundError: No module named 'timm'")).toMatchObject({
      cause: 'not-memory',
      isCertain: true,
    });
  });
});

describe('look-alikes', () => {
  const CUBLAS = 'RuntimeError: CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`';
  const RETRY = 'compute buffer allocation failed, retrying without pipeline parallelism\n';

  test('a failed allocation of cuBLAS only follows from an assertion', () => {
    const assertion = 'Loss.cu:250: block: [0,0,0], thread: [3,0,0] Assertion `t < n_classes` failed.\n';
    expect(diagnose(assertion + CUBLAS)).toMatchObject({ cause: 'not-memory', remedies: [{ id: 'check-indices' }] });
  });

  test('a kernel that the autotuner passed over is not why the job then failed', () => {
    const skipped = 'OutOfResources: out of resource: shared memory, Required: 9. Ignoring this choice.\n';
    expect(diagnose(`${skipped}KeyError: 3`)).toMatchObject({ isCertain: false, remedies: [] });
    expect(diagnose(skipped, { exitCode: 137 }).cause).toBe('host-ram');
  });

  test('a retry takes back the failure before it, and not the one after it', () => {
    expect(diagnose(GGML + RETRY).cause).toBe('not-memory');
    expect(diagnose(GGML + RETRY + GGML.replace('900', '500')).figures.requestedBytes).toBe(500 * MiB);
  });

  test('memory that llama.cpp could not pin is not why it then failed', () => {
    const pinned = 'ggml_cuda_host_malloc: failed to allocate 900.00 MiB of pinned memory: out of memory\n';
    expect(diagnose(`${pinned}error loading model: unable to allocate CPU buffer`).cause).toBe('host-ram');
  });
});

test.each([
  [
    'MPS backend out of memory (MPS allocated: 8.00 GiB, other allocations: 1.00 GiB, max allowed: 9.00 GiB).',
    { allocatedBytes: 8 * GiB, totalBytes: 9 * GiB },
  ],
  ['Tactic Device request: 600MB Available: 100MB.', { requestedBytes: 600 * MiB, freeBytes: 100 * MiB }],
  [
    'ggml_vulkan: Device memory allocation of size 4096 failed.\nRequested buffer size exceeds device buffer size limit',
    { requestedBytes: 4096 },
  ],
])('the figures of %j', (log, figures) => {
  expect(diagnose(log).figures).toMatchObject(figures);
});

describe('expandable segments', () => {
  const from = (file: string) => diagnose(`  File "${file}", line 1, in forward\n${FRAGMENTED}`).remedies[0]!;

  test('are not advised on Windows, which ignores them', () => {
    expect(from('C:\\work\\net.py').id).toBe('max-split-size');
    expect(from('C:\\work\\net.py').text).not.toMatch(/expandable/);
  });

  test('come with a caution under WSL2, and only there', () => {
    expect(from('/mnt/c/work/net.py')).toMatchObject({
      id: 'expandable-segments',
      text: expect.stringContaining('WSL2'),
    });
    expect(from('/mnt/data/net.py').text).not.toMatch(/WSL/);
  });
});
