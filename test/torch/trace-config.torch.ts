// Traces of configs against real transformers and peft, and against a built-in model. WATCHGPU_REPORT prints each difference.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { estimate, plan, type Job } from '../../lib';
import type { TraceV2 } from '../../lib/estimate/models/trace/format';
import { completed, configRequestFrom } from '../../lib/trace/trace-config';
import { ROOT, run } from '../support/fake';
import { scratchFolder } from '../support/scratch';
import { measure, type Traced } from '../support/traced';
import { answersTo, PYTHON, TIMEOUT_MS } from './trace/trace-many';

type Settings = Omit<Job, 'model'>;

const TOLERANCE = 0.03;
const SIZES = {
  hidden_size: 512,
  intermediate_size: 1408,
  num_hidden_layers: 4,
  num_attention_heads: 8,
  vocab_size: 3000,
};
const config = (model_type: string, architecture: string, more: object) => ({
  model_type,
  architectures: [architecture],
  ...more,
});
const LLAMA = config('llama', 'LlamaForCausalLM', { ...SIZES, num_key_value_heads: 2, tie_word_embeddings: true });
const FALCON = config('falcon', 'FalconForCausalLM', {
  hidden_size: 512,
  num_hidden_layers: 3,
  num_attention_heads: 8,
  vocab_size: 3000,
});
const ALL = { rank: 16, targets: ['all-linear'] };
// No trace is recorded at these batches or lengths.
const BF16: Settings = { batchSize: 3, sequenceLength: 1000, precision: 'bf16', optimizer: 'adamw' };
const AMP: Settings = { batchSize: 5, sequenceLength: 424, precision: 'amp-bf16', optimizer: 'adamw' };

/** Each is traced once, for its first job. */
const FINE_TUNES: Record<string, [config: object, ...jobs: Settings[]]> = {
  llama: [
    LLAMA,
    AMP,
    { ...AMP, lora: { rank: 8 } },
    { ...BF16, lora: { ...ALL, dropout: 0.1 }, checkpointing: true },
    { ...BF16, frozen: ['embed_tokens', 'layers.0', 'layers.1'] },
  ],
  falcon: [FALCON, { ...BF16, lora: { rank: 8 } }],
  'sliding windows': [
    config('cohere2', 'Cohere2ForCausalLM', { ...SIZES, sliding_window: 512, pad_token_id: 0, eos_token_id: 1 }),
    { ...BF16, sequenceLength: 4000, checkpointing: true },
    { ...BF16, sequenceLength: 500 },
  ],
  experts: [
    config('deepseek_v3', 'DeepseekV3ForCausalLM', {
      ...SIZES,
      ...{ num_key_value_heads: 8, first_k_dense_replace: 1, n_routed_experts: 16, moe_intermediate_size: 256 },
    }),
    BF16,
    { ...BF16, lora: { rank: 8, targets: ['q_b_proj', 'o_proj'] } },
  ],
  'shared layers': [
    config('albert', 'AlbertForMaskedLM', SIZES),
    AMP,
    { ...AMP, lora: { rank: 8, targets: ['query', 'value'] } },
  ],
  whisper: [
    config('whisper', 'WhisperForConditionalGeneration', { encoder_layers: 2, decoder_layers: 2 }),
    AMP,
    { ...AMP, lora: { rank: 32, targets: ['q_proj', 'v_proj'] } },
  ],
};
const OTHERS: Record<string, [config: object, job: Partial<Job>]> = {
  eager: [LLAMA, { ...BF16, attention: 'eager' }],
  quantized: [LLAMA, { ...AMP, quantization: 'nf4' }],
  towers: [
    config('gemma3', 'Gemma3ForConditionalGeneration', {
      text_config: { ...SIZES, num_hidden_layers: 2, sliding_window: 64 },
      vision_config: { num_hidden_layers: 2 },
    }),
    BF16,
  ],
  'whole floats': [
    config('deepseek_v3', 'DeepseekV3ForCausalLM', { num_hidden_layers: 1, routed_scaling_factor: 1.0 }),
    BF16,
  ],
  remote: [{ model_type: 'home_made', auto_map: { AutoConfig: 'code.Config' } }, {}],
};

let answers: Record<string, { trace: TraceV2; failure?: string; fineTunes: Traced[] }>;
beforeAll(async () => {
  const tuned = Object.entries(FINE_TUNES).map(([name, [fields, ...fineTunes]]) => [
    name,
    { request: configRequestFrom(fields, fineTunes[0]), fineTunes },
  ]);
  const others = Object.entries(OTHERS).map(([name, each]) => [name, { request: configRequestFrom(...each) }]);
  answers = await answersTo(Object.fromEntries([...tuned, ...others]));
}, TIMEOUT_MS);

function modelOf(name: string): Job['model'] {
  expect(answers[name].failure).toBeUndefined();
  return { trace: completed(answers[name].trace, (FINE_TUNES[name] ?? OTHERS[name])[0]) };
}

function expectClose(name: string, pairs: [number, number][]): void {
  const errors = pairs.map(([bytes, expected]) => bytes / expected - 1);
  if (process.env.WATCHGPU_REPORT)
    process.stderr.write(`${name}: ${errors.map((error) => `${(100 * error).toFixed(2)}%`).join(' ')}\n`);
  for (const error of errors) expect(Math.abs(error)).toBeLessThan(TOLERANCE);
}

test.each(Object.entries(FINE_TUNES).flatMap(([name, [, ...jobs]]) => jobs.map((job, i) => [name, i, job] as const)))(
  '%s, job %d, matches transformers and peft',
  (name, i, job) => {
    const simulated = measure({ ...job, model: modelOf(name) });
    const real = answers[name].fineTunes[i];
    expect(simulated.parameters).toBe(real.parameters);
    const figures = ['forwardBytes', 'peakBytes', 'stepPeakBytes'] as const;
    expectClose(
      `${name} ${i}`,
      figures.map((figure) => [simulated[figure], real[figure]!]),
    );
  },
);

test.each<[string, Settings]>([
  ['eager', { ...BF16, attention: 'eager', sequenceLength: 8192 }],
  ['quantized', { ...AMP, quantization: 'nf4', lora: ALL }],
  ['llama', { ...BF16, quantization: 'nf4-double', lora: ALL }],
  ['llama', { ...BF16, quantization: 'int8', loss: 'chunked' }],
  ['llama', { ...BF16, loss: 'fused' }],
  ['llama', { ...BF16, gpus: 4, sharding: 'fsdp' }],
  ['llama', { ...BF16, gpus: 4, sharding: 'zero3', zero: { reduceBucketSize: 1e6 }, checkpointing: true }],
])('the %s trace agrees with the built-in Llama on %j', (name, job) => {
  const [builtIn, traced] = [{ config: LLAMA }, modelOf(name)].map((model) => estimate({ ...job, model }));
  expect([traced.parameters, traced.caveats]).toEqual([builtIn.parameters, []]);
  expectClose(JSON.stringify(job), [[traced.allocatedBytes, builtIn.allocatedBytes]]);
});

test('a tower that gets no images is counted, quantized and named', () => {
  const job = { ...BF16, model: modelOf('towers') };
  const [whole, quantized] = [job, { ...job, quantization: 'nf4' } as const].map((each) => estimate(each));
  expect(whole.caveats).toEqual(['images (text only)']);
  // Its two layers have 14 million weights in linear layers, and those of the text 8.5 million.
  expect(whole.breakdown.weightsBytes - quantized.breakdown.weightsBytes).toBeGreaterThan(1.4 * 22e6);
});

test('a length beyond the learned positions is refused, and plan keeps to what was traced', () => {
  expect(() => estimate({ ...AMP, model: modelOf('whisper'), sequenceLength: 449 })).toThrow(/at most 448/);
  const job = { ...BF16, model: modelOf('eager'), sequenceLength: 16384 };
  expect(plan(job, { gpu: 'T4' }).remedies.length).toBeGreaterThan(0);
});

test('a float that JavaScript has made whole is taken', () => {
  expect(answers['whole floats'].failure).toBeUndefined();
});

test('remote code is refused', () => {
  expect(answers.remote.failure).toMatch(/does not know home_made.*remote code is never run/);
});

test('the command traces a config by itself, and runs nothing that lies beside it', async () => {
  const folder = scratchFolder();
  writeFileSync(join(folder, 'config.json'), JSON.stringify({ ...FALCON, auto_map: { AutoModel: 'torch.Model' } }));
  writeFileSync(join(folder, 'torch.py'), 'raise SystemExit(9)');
  const args = [join(ROOT, 'dist/cli.js'), ...'estimate config.json -b 2 --json --python'.split(' '), PYTHON];
  const { code, stdout, stderr } = await run(process.execPath, args, process.env, folder, TIMEOUT_MS);
  expect([code, stderr]).toEqual([0, expect.stringContaining('Tracing config.json: fp32 (1 of 2)')]);
  expect(JSON.parse(stdout).parameters).toBe(estimate({ ...BF16, model: modelOf('falcon') }).parameters);
});
