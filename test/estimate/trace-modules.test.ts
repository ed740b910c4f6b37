// What version 2 of a trace adds, with no Python. The fixture is `traceConfig` of the sample, with eager attention.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { estimate, plan, traceConfig, WatchGpuError, type Job } from '../../lib';
import { configRequestFrom } from '../../lib/trace/trace-config';
import { cli } from '../support/cli';
import { scratchFolder } from '../support/scratch';
import { saved } from '../watch/replay/texts';

const FIXTURE = join(__dirname, 'fixtures/trace-v2.json');
const TEXT = readFileSync(FIXTURE, 'utf8');
const trace: object = JSON.parse(TEXT);
const config: object = JSON.parse(readFileSync(join(__dirname, 'samples/small-llama.json'), 'utf8'));
const JOB = { model: { trace }, batchSize: 3, sequenceLength: 1000, attention: 'eager' } as const;
const OTHER = { ...config, model_type: 'granite', architectures: ['GraniteForCausalLM'] };

test.each<Partial<Job>>([
  {},
  { batchSize: 1, sequenceLength: 8192 },
  { checkpointing: true },
  { lora: { rank: 8 } },
  { lora: { rank: 64, targets: ['all-linear'], dropout: 0.1, alsoTrain: ['input_layernorm'] } },
  { quantization: 'nf4-double' },
  { quantization: 'nf4-double', checkpointing: true },
  { frozen: ['embed_tokens', 'layers.0'] },
  { loss: 'fused', sequenceLength: 128, batchSize: 64 },
  { gpus: 8, sharding: 'fsdp' },
])('version 2 agrees with the built-in model on %j', (change) => {
  const [traced, builtIn] = [{ trace }, { config }].map((model) => estimate({ ...JOB, ...change, model }));
  expect([traced.parameters, traced.caveats]).toEqual([builtIn.parameters, []]);
  expect(Math.abs(traced.allocatedBytes / builtIn.allocatedBytes - 1)).toBeLessThan(0.03);
});

test('what was traced in is refused or named, and plan keeps clear of it', () => {
  expect(() => estimate({ ...JOB, attention: 'sdpa' })).toThrow(/attention must be "eager".*trace again/);
  expect(() => estimate({ ...JOB, precision: 'fp32' })).toThrow(/fp32 was not traced/);
  expect(() => estimate({ ...JOB, lora: { rank: 8, targets: ['query'] } })).toThrow(/among q_proj/);
  expect(estimate({ ...JOB, autocast: true }).caveats).toEqual(['autocast on half-precision weights']);
  const { remedies } = plan({ ...JOB, sequenceLength: 6000 }, { gpu: 'T4' });
  expect(remedies.map(({ id }) => id)).toContain('smaller-batch');
});

test('a trace that holds for some lengths refuses the others', () => {
  const model = { trace: TEXT.replace('"shortest":1,', '"shortest":1,"longest":999,') };
  expect(() => estimate({ ...JOB, model })).toThrow(/sequenceLength must be at most 999/);
});

test('any number changed gives an estimate or a clear error', () => {
  const numbers = [...TEXT.matchAll(/(?<=[[,:])\d+/g)];
  const property = fc.property(fc.constantFrom(...numbers), fc.constantFrom(-1, 0, 3, 60, 1e15), (match, value) => {
    const model = { trace: TEXT.slice(0, match.index) + value + TEXT.slice(match.index + match[0].length) };
    try {
      return Number.isFinite(estimate({ ...JOB, model, lora: { rank: 8 }, checkpointing: true }).deviceBytes);
    } catch (error) {
      return error instanceof WatchGpuError || error instanceof RangeError;
    }
  });
  fc.assert(property, { seed: 1, numRuns: 30 });
});

test.each<[Partial<Job>, object]>([
  [{}, { precision: 'bf16', autocast: false }],
  [
    { autocast: true, quantization: 'nf4' },
    { precision: 'bf16', autocast: true, isQuantized: true },
  ],
  [
    { precision: 'amp-fp16', gpus: 2, sharding: 'fsdp' },
    { precision: 'fp16', autocast: true },
  ],
  [{ transformersVersion: '4.51' }, { precision: 'fp32' }],
])('a config is traced as %j runs it', (job, variant) => {
  expect(configRequestFrom(OTHER, job).variants[0]).toMatchObject(variant);
});

test.each([
  [{ _class_name: 'UNet2DConditionModel' }, /of diffusers/],
  [{ hidden_size: 8 }, /model_type must be/],
  [{ ...OTHER, text_config: { num_hidden_layers: 1e9 } }, /num_hidden_layers must be/],
  [{ ...OTHER, quantization_config: { quant_method: 'awq' } }, /of awq, which is not modelled/],
  ['config.json', /must be a JSON object/],
])('traceConfig refuses %j before it starts Python', async (given, message) => {
  await expect(traceConfig(given as object, { python: '/no/python' })).rejects.toThrow(message);
});

test('the command traces a config that is not built in, or says how to', async () => {
  const estimating = `estimate ${saved(JSON.stringify(OTHER), 'config.json')} -b 3 --sequence-length 1000 --json`;
  // It stands in for Python, and answers with the fixture.
  const python = join(scratchFolder(), 'python');
  const script = `for last; do :; done\n{ printf '{"trace":'; cat "${FIXTURE}"; echo '}'; } > "$last"`;
  const progress = `echo '{"stage": "tracing", "precision": "bf16", "done": 0, "total": 1, "modules": 33}' >&3`;
  writeFileSync(python, `#!/bin/sh\n${progress}\n${script}\n`, { mode: 0o755 });
  const [traced, refused] = await Promise.all(
    [python, '/no/python'].map((each) => cli(`${estimating} --python ${each}`)),
  );
  expect(traced.stderr).toMatch(/Tracing .*config.json: bf16 \(1 of 1\)/);
  expect(JSON.parse(traced.stdout).allocatedBytes).toBe(estimate(JOB).allocatedBytes);
  expect([refused.code, refused.stderr]).toEqual([
    2,
    expect.stringMatching(/granite is not built in.*WATCHGPU_PYTHON/),
  ]);
});
