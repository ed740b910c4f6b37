import type { Job } from '../../lib/contract/job';
import { estimate } from '../../lib/estimate/estimate';
import { findModel } from '../../lib/estimate/models';
import { isBuiltIn } from '../../lib/estimate/models/transformers';
import { setUp } from '../../lib/estimate/setup';
import { buildNetwork, countElements } from '../../lib/estimate/step/network';

const GiB = 2 ** 30;
const SMALL = {
  vocab_size: 512,
  hidden_size: 128,
  intermediate_size: 256,
  num_hidden_layers: 2,
  num_attention_heads: 8,
};
const small = (type: string, keys: object = {}) => ({ config: { model_type: type, ...SMALL, ...keys } });

const setupOf = (model: Job['model'], options: Partial<Job> = {}) =>
  setUp({ model, batchSize: 1, sequenceLength: 64, ...options }, findModel(model));

function graphOf(model: Job['model'], options: Partial<Job> = {}) {
  const setup = setupOf(model, options);
  return buildNetwork(setup.model, setup.settings).graph;
}

const pathsOf = (model: Job['model'], options?: Partial<Job>) =>
  graphOf(model, options).parameters.map(({ path }) => path);

// The counts are those of transformers 5.17.
describe('a family of decoders', () => {
  test.each([
    ['gemma', 8_537_680_896],
    ['gemma2', 2_614_341_888],
    ['gemma3_text', 2_628_658_432],
    ['gpt_neox', 20_554_567_680],
    ['gpt_oss', 116_829_156_672],
    ['mixtral', 46_702_792_704],
    ['olmo2', 6_888_624_128],
    ['phi', 1_418_270_720],
    ['phi3', 3_821_079_552],
    ['qwen2_moe', 14_315_784_192],
    ['qwen3_moe', 15_350_731_776],
  ])("%s alone takes the library's defaults", (type, parameters) => {
    expect(countElements(graphOf({ config: { model_type: type } }).parameters)).toBe(parameters);
  });

  test.each([
    ['gemma2', 'model.layers.1.pre_feedforward_layernorm'],
    ['gemma3_text', 'model.layers.0.self_attn.k_norm'],
    ['gpt2', 'transformer.h.1.ln_2'],
    ['gpt_neox', 'gpt_neox.layers.0.attention.query_key_value'],
    ['phi', 'model.final_layernorm'],
    ['qwen2_moe', 'model.layers.0.mlp.shared_expert_gate'],
  ])('%s has a module at %s', (type, path) => {
    expect(pathsOf(small(type, { num_key_value_heads: 8 }))).toContain(path);
  });

  test.each([
    ['phi', ['q_proj', 'v_proj', 'fc1', 'fc2'], false],
    ['gpt_neox', ['query_key_value'], false],
    ['phi3', ['qkv_proj'], true],
    ['olmo2', ['q_proj', 'v_proj'], true],
  ])('LoRA on %s targets %j, and says if PEFT has no default', (type, targets, isOurs) => {
    const { settings, assumptions } = setupOf(small(type), { lora: { rank: 8 } });
    expect(settings.lora!.targets).toEqual(targets);
    expect(assumptions.join().includes('PEFT has no default')).toBe(isOurs);
  });

  test('gpt-oss is eager by default and where sdpa is asked for, and flash keeps no scores', () => {
    const bytes = (attention?: Job['attention']) =>
      estimate({ model: small('gpt_oss'), batchSize: 4, sequenceLength: 2048, attention }).allocatedBytes;
    expect(bytes('sdpa')).toBe(bytes());
    expect(bytes('eager')).toBe(bytes());
    expect(bytes('flash')).toBeLessThan(bytes() / 2);
    expect(setupOf(small('gpt_oss'), { attention: 'sdpa' }).assumptions.join()).toContain('so attention is eager');
  });

  test("a config's own attention and checkpointing are the defaults", () => {
    const model = small('llama', { _attn_implementation: 'flash_attention_2', gradient_checkpointing: true });
    expect(setupOf(model).settings).toMatchObject({ attention: 'flash', checkpointing: true });
    expect(setupOf(model, { checkpointing: false }).settings.checkpointing).toBe(false);
  });
});

describe('a mixture of experts', () => {
  const MIXTRAL = small('mixtral');
  const ALL = { rank: 4, targets: ['all-linear'] };
  const adaptsExperts = (model: Job['model'], options: Partial<Job>) =>
    pathsOf(model, options).some((path) => /\.experts\..*lora_A/.test(path));

  test('has as many ops for any number of experts', () => {
    const ops = (count: number, transformersVersion: string) =>
      graphOf(small('mixtral', { num_local_experts: count }), { transformersVersion }).ops.length;
    expect([ops(512, '4.57'), ops(512, '5.17')]).toEqual([ops(2, '4.57'), ops(2, '5.17')]);
  });

  test.each([
    ['4.57', 'model.layers.0.block_sparse_moe.experts.w2', 4],
    ['5.17', 'model.layers.0.mlp.experts.down_proj', 16],
  ])('under transformers %s, nf4 leaves %s in %d bits', (transformersVersion, path, bits) => {
    const options = { quantization: 'nf4', precision: 'bf16', transformersVersion } as const;
    expect(graphOf(MIXTRAL, options).parameters.find((parameter) => parameter.path === path)!.bits).toBe(bits);
    expect(setupOf(MIXTRAL, options).assumptions.join().includes('are not quantized')).toBe(bits === 16);
  });

  test.each([
    ['mixtral', '4.57', 0.1, true],
    ['mixtral', '5.0', 0, false],
    ['mixtral', '5.17', 0, true],
    ['mixtral', '5.17', 0.1, false],
    ['gpt_oss', '4.57', 0, false],
    ['gpt_oss', '5.17', 0, false],
  ])(
    'all-linear on %s under %s with dropout %d reaches the experts: %s',
    (type, transformersVersion, dropout, does) => {
      const options = { lora: { ...ALL, dropout }, transformersVersion };
      expect(adaptsExperts(small(type), options)).toBe(does);
      expect(setupOf(small(type), options).assumptions.join().includes('does not reach')).toBe(!does);
    },
  );

  test('says what adapting fused experts costs', () => {
    expect(setupOf(MIXTRAL, { lora: ALL }).assumptions.join()).toContain('a whole copy of their weights');
    expect(setupOf(MIXTRAL, { lora: { rank: 4 } }).assumptions.join()).not.toContain('experts');
  });

  test('targets that PEFT would all pass over are refused', () => {
    const build = () => graphOf(MIXTRAL, { lora: { rank: 4, targets: ['w2'] }, transformersVersion: '5.0' });
    expect(build).toThrow(/lora.targets must be .*fused experts/);
  });
});

describe('a hub name', () => {
  test.each([
    ['google/gemma-2-27b', 27_227_128_320, 'fp32'],
    ['google/gemma-2-9b-it', 9_241_705_984, 'bf16'],
    ['google/gemma-3-1b-pt', 999_885_952, 'bf16'],
    ['microsoft/phi-2', 2_779_683_840, 'fp16'],
    ['microsoft/Phi-3-medium-4k-instruct', 13_960_238_080, 'bf16'],
    ['microsoft/Phi-4-mini-instruct', 3_836_021_760, 'bf16'],
    ['allenai/OLMo-2-1124-7B', 7_298_617_344, 'fp32'],
    ['allenai/olmo-2-1124-7b-instruct', 7_298_617_344, 'bf16'],
    ['EleutherAI/pythia-6.9b-deduped', 6_857_302_016, 'fp16'],
    ['mistralai/Mixtral-8x22B-Instruct-v0.1', 140_630_071_296, 'bf16'],
    ['Qwen/Qwen3-8B-Base', 8_190_735_360, 'bf16'],
    ['Qwen/Qwen3-30B-A3B-Instruct-2507', 30_532_122_624, 'bf16'],
    ['meta-llama/Llama-3.3-70B-Instruct', 70_553_706_496, 'bf16'],
    ['meta-llama/Llama-2-7b-chat-hf', 6_738_415_616, 'fp16'],
    ['openai/gpt-oss-20b', 20_914_757_184, 'bf16'],
  ])('%s has %d parameters, in %s', (name, parameters, precision) => {
    const graph = graphOf(name);
    expect([countElements(graph.parameters), graph.settings.precision]).toEqual([parameters, precision]);
  });

  test("is loaded in its checkpoint's type, but by transformers 4 in fp32", () => {
    const job = { model: 'Qwen/Qwen2.5-1.5B', batchSize: 1, sequenceLength: 512 };
    expect(estimate(job, { gpu: '4090' }).verdict).toBe('fits');
    expect(estimate(job).deviceBytes / GiB).toBeCloseTo(14, 0);
    expect(estimate({ ...job, transformersVersion: '4.57' }, { gpu: '4090' }).verdict).toBe('oom');
  });

  test("of unsloth's is in nf4 with double quantization, and stays so in the job that is returned", () => {
    const { settings, job, caveats } = setupOf('unsloth/gemma-2-2b-bnb-4bit');
    expect(settings).toMatchObject({ quantization: 'nf4-double', precision: 'bf16' });
    expect([job.model, caveats]).toEqual(['gemma-2-2b-bnb-4bit', []]);
    expect(setupOf('unsloth/Qwen3-4B-Instruct-2507-unsloth-bnb-4bit').caveats.join()).toContain('leaves unquantized');
  });

  test.each(['google/gemma-3-4b-it', 'microsoft/Phi-3-small-8k-instruct', 'resnet50-bnb-4bit', 'Qwen/Qwen3-8B-FP8'])(
    '%s is not taken for a known one',
    (name) => {
      expect(() => findModel(name)).toThrow(/model must be a known name/);
    },
  );
});

describe('a config that is not built in', () => {
  test.each([
    [{ model_type: 'deepseek_v3' }, 'model_type'],
    [{ model_type: 'gemma3', text_config: { model_type: 'gemma3_text' } }, 'model_type'],
    [{ model_type: 'qwen2', vision_config: { depth: 32 } }, 'vision_config'],
    [{ model_type: 'llama', per_layer_config: { 0: { intermediate_size: 64 } } }, 'per_layer_config'],
  ])('%j is refused by its %s, with the way on', (config, key) => {
    const message = expect.stringMatching(new RegExp(`${key} must be .*--python.*WATCHGPU_PYTHON.*traceConfig`));
    expect(isBuiltIn(config)).toBe(false);
    expect(() => findModel({ config })).toThrow(expect.objectContaining({ code: 'bad-config', message }));
  });

  test('is told from one that is, whatever its values', () => {
    expect([{ model_type: 'phi3', hidden_size: null }, { model_type: 'vit' }, null, 'llama'].map(isBuiltIn)).toEqual([
      true,
      true,
      false,
      false,
    ]);
  });
});
