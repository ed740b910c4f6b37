// Simulated jobs, held to arithmetic. real-cpu.test.ts and published.test.ts hold them to measurements.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { GiB } from '../../lib/contract/units';
import { estimate, plan, type Job } from '../../lib/core';
import { estimateHeadline } from '../../lib/report/estimate-view';

const CONFIG = {
  model_type: 'llama',
  hidden_size: 2048,
  intermediate_size: 5632,
  num_hidden_layers: 8,
  torch_dtype: 'bfloat16',
};
const JOB: Job = { model: { config: CONFIG }, batchSize: 1, sequenceLength: 16 };
const LONG = { batchSize: 4, sequenceLength: 2048 };
const LORA = { lora: { rank: 8 } };
const { parameters } = estimate(JOB);

const of = (change: Partial<Job>) => estimate({ ...JOB, ...change });
const configured = (more: object) => ({ model: { config: { ...CONFIG, ...more } } });
const perParameter = (change: Partial<Job>) => of(change).allocatedBytes / parameters;
const hostPerParameter = (change: Partial<Job>) => (of(change).host.ramBytes - of({}).host.ramBytes) / parameters;

describe('a checkpoint', () => {
  test.each<[Partial<Job>, string]>([
    [{}, 'bf16'],
    [configured({ torch_dtype: undefined, dtype: 'float16' }), 'fp16'],
    [configured({ torch_dtype: undefined }), 'fp32'],
    [{ transformersVersion: '4.57' }, 'fp32'],
    [{ torchVersion: '2.4' }, 'fp32'],
    [{ torchVersion: '2.4', transformersVersion: '5.0' }, 'bf16'],
  ])('keeps its type from transformers 5 on: %j', (change, precision) => {
    expect(of(change).job.precision).toBe(precision);
  });

  test('that bitsandbytes has quantized is trained through adapters', () => {
    const stored = of(configured({ quantization_config: { load_in_4bit: true, bnb_4bit_use_double_quant: true } }));
    expect(stored.allocatedBytes).toBe(of({ quantization: 'nf4-double', lora: { rank: 16 } }).allocatedBytes);
    expect(stored.assumptions.join()).toContain('LoRA adapters of rank 16');
  });

  test('quantized in another way is refused, until the job names a stand-in', () => {
    const gptq = configured({ quantization_config: { quant_method: 'gptq', bits: 4 } });
    expect(() => of(gptq)).toThrow(/quantization_config is of gptq.*nf4/);
    expect(of({ ...gptq, quantization: 'nf4' }).job.quantization).toBe('nf4');
  });
});

describe('bytes for each parameter', () => {
  const SMALL_BUCKETS = { gpus: 4, zero: { reduceBucketSize: 0, prefetchBucketSize: 0 } };

  // At the update: the weights, an fp32 copy with two moments, and the gradients, laid end to end and widened.
  test.each<[Job['sharding'], number]>([
    ['zero1', 2 + 2 + (12 + 2 + 4) / 4],
    ['zero2', 2 + (12 + 2 + 2 + 4) / 4],
    // A model this small stays gathered from one pass to the other, which takes more than the update.
    ['zero3', 2 + (2 + 12 + 2) / 4],
  ])('under %s', (sharding, bytes) => {
    expect(perParameter({ sharding, ...SMALL_BUCKETS })).toBeCloseTo(bytes, 0.5);
  });

  test("DeepSpeed's bucket is whole whatever the model, and twice with overlap", () => {
    const withZero = (zero: Job['zero']) => of({ ...LORA, gpus: 2, sharding: 'zero2', zero }).allocatedBytes;
    const none = withZero({ reduceBucketSize: 0 });
    expect(
      [withZero({}) - none, withZero({ overlapComm: true }) - none].map((bytes) => Math.round(bytes / 1e9)),
    ).toEqual([1, 2]);
  });

  test.each<[Partial<Job>, number]>([
    [{ sharding: 'zero2', ...SMALL_BUCKETS, offload: ['optimizer'] }, 16 / 4],
    [{ sharding: 'zero3', ...SMALL_BUCKETS, offload: ['optimizer', 'parameters'] }, 20 / 4],
    [{ sharding: 'fsdp', gpus: 4, offload: ['parameters'] }, 8 / 4],
    [{ optimizer: 'paged-adamw' }, 8],
    [{ optimizer: 'paged-adamw-8bit' }, 2],
  ])('moved to the host by %j', (change, bytes) => {
    expect(hostPerParameter(change)).toBeCloseTo(bytes, 1);
    expect(perParameter(change)).toBeLessThan(perParameter({ ...change, offload: [], optimizer: 'adamw' }));
  });

  test('under FSDP, the Trainer holds whole gradients while it accumulates', () => {
    const job = { gpus: 8, sharding: 'fsdp', gradientAccumulation: 2 } as const;
    expect(perParameter(job) - perParameter({ ...job, trainer: 'lightning', optimizer: 'adamw' })).toBeGreaterThan(1);
  });
});

test('offloaded activations leave the GPU for the host', () => {
  const job = { ...LONG, ...LORA, checkpointing: true };
  const [kept, moved] = [of(job), of({ ...job, offload: ['activations'] })];
  const inputsBytes = 8 * 4 * 2048 * 2048 * 2;
  expect((kept.allocatedBytes - moved.allocatedBytes) / inputsBytes).toBeCloseTo(1, 1);
  expect((moved.host.ramBytes - kept.host.ramBytes) / inputsBytes).toBeCloseTo(1, 1);
  expect(of({ ...LONG, offload: ['activations'] }).allocatedBytes).toBeLessThan(0.7 * of(LONG).allocatedBytes);
});

test.each(['chunked', 'fused'] as const)('a %s loss never holds all the logits', (loss) => {
  const job = { ...LONG, ...LORA, ...configured({ vocab_size: 128_000 }), checkpointing: true };
  const logitsBytes = 4 * 2048 * 128_000 * 4;
  expect(of(job).breakdown.activationsBytes).toBeGreaterThan(3 * logitsBytes);
  expect(of({ ...job, loss }).allocatedBytes - of({ ...job, loss }).breakdown.weightsBytes).toBeLessThan(logitsBytes);
});

test('an adapter on the head is trained under any loss', () => {
  const trained = (['full', 'chunked', 'fused'] as const).map(
    (loss) => of({ loss, lora: { rank: 8, targets: ['lm_head'] } }).trainableParameters,
  );
  expect(trained).toEqual(Array(3).fill(8 * (2048 + 32_000)));
});

test('a frozen name that is a whole path freezes no namesake deeper in', () => {
  const { parameters, trainableParameters } = estimate({ model: 'resnet18', batchSize: 1, frozen: ['conv1'] });
  expect(parameters - trainableParameters).toBe(64 * 3 * 7 * 7);
});

test('the job of an estimate gives the same estimate, with no default left', () => {
  for (const change of [{ quantization: 'int8' }, { sharding: 'zero3', gpus: 2 }, { model: 'yolov8n' }] as const) {
    const first = of(change);
    const again = estimate(JSON.parse(JSON.stringify(first.job)));
    expect({ ...again, assumptions: [] }).toEqual({ ...first, assumptions: [] });
    expect(again.assumptions.filter((text) => /^\w+: /.test(text))).toEqual([]);
  }
});

test('grouped queries under sdpa carry a caveat on a card that lacks FlashAttention', () => {
  const job: Job = { ...JOB, ...configured({ num_key_value_heads: 4 }), precision: 'fp16' };
  expect(estimate(job, { gpu: 'T4' }).caveats).toEqual([expect.stringContaining('older than Ampere')]);
  expect(estimate(job, { gpu: 'A100' }).caveats).toEqual([]);
  expect(estimate({ ...job, attention: 'eager' }, { gpu: 'T4' }).caveats).toEqual([]);
});

test('several GPUs with no sharding are said to be DDP', () => {
  expect(of({ gpus: 8 }).assumptions.join()).toContain('DistributedDataParallel');
  expect(of({ gpus: 8, sharding: 'fsdp' }).assumptions.join()).not.toContain('DistributedDataParallel');
});

test("what is not modelled is named in the verdict's line", () => {
  const result = estimate(
    { ...JOB, head: 'sequence-classification', loss: 'fused', unmodelled: ['torch.compile'] },
    { gpu: 'T4' },
  );
  expect(estimateHeadline('It', result)).toMatch(/^FITS: .* Not counted: torch\.compile; loss\.$/);
});

test.each<[Partial<Job>, RegExp]>([
  [{ offload: ['parameters'] }, /^offload must be .*zero3 or fsdp/],
  [{ offload: ['disk' as never] }, /^offload must be/],
  [{ frozen: ['layers.8'] }, /^frozen must be paths of modules, such as model\.embed_tokens/],
  [{ frozen: ['model', 'lm_head'] }, /^frozen must be less than the whole model/],
  [{ lora: { rank: 8, alsoTrain: ['head'] } }, /^lora\.alsoTrain must be/],
  [{ lora: { rank: 8, dropout: 2 } }, /^lora\.dropout must be/],
  [{ model: 'yolov8n', quantization: 'nf4' }, /^quantization must be left out/],
  [
    { model: { trace: JSON.parse(readFileSync(join(__dirname, 'fixtures/trace-v1.json'), 'utf8')) } },
    /^sequenceLength must be left out.*trace again/,
  ],
])('refusal %#', (change, message) => {
  expect(() => of(change)).toThrow(message);
});

describe('a plan', () => {
  const remediesFor = (change: Partial<Job>, gigabytes: number) => {
    const [job, gpu] = [{ ...JOB, trainer: 'pytorch', ...change } as const, { totalBytes: gigabytes * GiB }];
    const { remedies } = plan(job, { gpu });
    for (const { change, deviceBytes } of remedies.filter((remedy) => remedy.change)) {
      expect(estimate({ ...job, ...change }, { gpu })).toMatchObject({ verdict: 'fits', deviceBytes });
      expect(deviceBytes).toBeLessThanOrEqual(estimate(job, { gpu }).deviceBytes);
    }
    return Object.fromEntries(remedies.map(({ id, change }) => [id, change]));
  };

  test.each<[string, Partial<Job>, number, Partial<Job>]>([
    ['sharding', { gpus: 8 }, 4, { sharding: 'fsdp' }],
    ['sharding', { ...configured({ num_hidden_layers: 40 }), gpus: 8, sharding: 'zero1' }, 12, { sharding: 'zero3' }],
    ['sharding', { gpus: 8, autocast: true }, 4.5, { sharding: 'fsdp', precision: 'amp-bf16' }],
    ['offload', { gpus: 2, sharding: 'zero2' }, 5, { offload: ['optimizer'] }],
    ['half-weights', { precision: 'fp32' }, 7, { precision: 'bf16' }],
    ['paged-optimizer', {}, 3.5, { optimizer: 'paged-adamw-8bit' }],
    ['fused-loss', { ...LONG, ...LORA, checkpointing: true }, 4.5, { loss: 'fused' }],
    ['qlora', LORA, 1.5, { quantization: 'nf4-double' }],
    ['qlora', {}, 1.5, { lora: { rank: 16 }, quantization: 'nf4-double' }],
    [
      'more-gpus',
      { ...configured({ num_hidden_layers: 40 }), optimizer: 'adafactor' },
      6,
      { gpus: expect.any(Number), sharding: 'fsdp' },
    ],
  ])('offers %s for %j', (id, job, gigabytes, change) => {
    expect(remediesFor(job, gigabytes)[id]).toEqual(change);
  });
});
