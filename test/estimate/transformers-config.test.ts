import { WatchGpuError } from '../../lib/contract/error';
import { modelFromHuggingFace } from '../../lib/estimate/models/transformers';
import { measure } from '../support/traced';

const parametersOf = (config: object) => measure({ model: { config }, batchSize: 1 }).parameters;

function refusalOf(config: unknown): string {
  try {
    modelFromHuggingFace(config as object);
  } catch (error) {
    if (error instanceof WatchGpuError && error.code === 'bad-config') return error.message;
    throw error;
  }
  return 'accepted';
}

describe('a Hugging Face config', () => {
  test.each([
    ['bert', 109_514_298],
    ['gpt2', 124_439_808],
    ['t5', 60_506_624],
    ['llama', 6_738_415_616],
    ['mistral', 7_241_732_096],
    ['vit', 85_800_194],
  ])("of type %s alone takes the library's defaults", (type, parameters) => {
    expect(parametersOf({ model_type: type })).toBe(parameters);
  });

  test('can have heads wider than their share, as Qwen3-0.6B has', () => {
    const sizes = { hidden_size: 1024, intermediate_size: 3072, num_hidden_layers: 28 };
    const heads = { num_attention_heads: 16, num_key_value_heads: 8, head_dim: 128 };
    expect(parametersOf({ model_type: 'qwen3', ...sizes, ...heads, tie_word_embeddings: true })).toBe(596_049_920);
  });

  test('takes null as not given', () => {
    expect(parametersOf({ model_type: 'gpt2', n_inner: null, architectures: null, id2label: null })).toBe(124_439_808);
  });

  test.each(['head_dim', 'sliding_window', 'layer_types', 'rope_scaling', 'dtype'])('may have a null %s', (key) => {
    expect(parametersOf({ model_type: 'mistral', [key]: null })).toBe(7_241_732_096);
  });

  test.each([
    ['llama', 'hidden_size'],
    ['gpt2', 'n_layer'],
    ['gemma', 'head_dim'],
    ['mixtral', 'num_local_experts'],
    ['qwen2', 'tie_word_embeddings'],
    ['bert', 'hidden_act'],
    ['t5', 'dropout_rate'],
  ])('of type %s may not have a null %s', (type, key) => {
    expect(refusalOf({ model_type: type, [key]: null })).toMatch(new RegExp(`${key} must be .*; got null`));
  });

  test.each([
    [{ architectures: ['Qwen2ForTokenClassification'] }, ['the head of Qwen2ForTokenClassification']],
    [{ architectures: ['Qwen2ForRewardModel'] }, ['the head of Qwen2ForRewardModel']],
    [{ architectures: ['Qwen2Model'] }, []],
    [{ output_attentions: true }, ['output_attentions']],
    [{ experts_implementation: 'batched_mm' }, ['experts_implementation']],
    [{ quantization_config: { load_in_4bit: true, llm_int8_skip_modules: ['lm_head'] } }, []],
    [
      { quantization_config: { load_in_4bit: true, llm_int8_skip_modules: ['model.layers.1.mlp'] } },
      ['llm_int8_skip_modules'],
    ],
  ])('with %j has the caveats %j', (keys, caveats) => {
    expect(modelFromHuggingFace({ model_type: 'qwen2', ...keys }).caveats).toEqual(caveats);
  });

  test('chooses the head and the classes', () => {
    const config = { model_type: 'bert', architectures: ['BertForSequenceClassification'] };
    const defaultsWith = (labels: object) => modelFromHuggingFace({ ...config, ...labels }).defaults;
    expect(defaultsWith({})).toMatchObject({ head: 'sequence-classification', classes: 2 });
    expect(defaultsWith({ id2label: { 0: 'a', 1: 'b', 2: 'c' } }).classes).toBe(3);
    expect(defaultsWith({ num_labels: 7 }).classes).toBe(7);
  });

  test.each([
    [{ model_type: 'bert', architectures: ['BertForQuestionAnswering'] }, 'BertForQuestionAnswering is not modelled'],
  ])('says what it leaves out of %j', (config, note) => {
    expect(modelFromHuggingFace(config).notes!.join()).toContain(note);
  });

  test.each([
    [{}, /model_type must be .*bert.*llama.*; got undefined/],
    [
      { model_type: 'falcon' },
      /model_type must be .*mistral.*; got "falcon".*watchgpu estimate config.json.*traceConfig/,
    ],
    [{ model_type: 'gemma2', layer_types: ['full_attention'] }, /layer_types must be 26 long/],
    [{ model_type: 'gpt_oss', layer_types: ['chunked_attention'] }, /layer_types must be an array of/],
    [{ model_type: 'gemma2', final_logit_softcapping: '30' }, /final_logit_softcapping must be a number/],
    [{ model_type: 'gemma3_text', use_bidirectional_attention: true }, /use_bidirectional_attention must be false/],
    [{ model_type: 'mixtral', num_experts_per_tok: 9 }, /num_experts_per_tok must be .* 8; got 9/],
    [{ model_type: 'qwen3_moe', mlp_only_layers: 3 }, /mlp_only_layers must be an array/],
    [{ model_type: 'constructor' }, /model_type/],
    [{ model_type: 'llama', hidden_act: 'xielu' }, /hidden_act must be .*silu.*; got "xielu"/],
    [{ model_type: 't5', feed_forward_proj: 'gated' }, /feed_forward_proj must be .*gated-gelu/],
    [{ model_type: 'bert', num_attention_heads: 7 }, /num_attention_heads must be a divisor of 768; got 7/],
    [{ model_type: 'llama', num_key_value_heads: 5 }, /num_key_value_heads must be a divisor of 32/],
    [{ model_type: 'bert', position_embedding_type: 'relative_key' }, /position_embedding_type must be "absolute"/],
    [{ model_type: 'gpt2', attn_pdrop: 2 }, /attn_pdrop/],
    [{ model_type: 'gpt2', use_cache: 'no' }, /use_cache must be true or false/],
    [{ model_type: 'gpt2', architectures: 'GPT2LMHeadModel' }, /architectures must be an array/],
    [{ model_type: 'vit', patch_size: 500 }, /patch_size/],
    [[], /must be a JSON object/],
    [null, /must be a JSON object/],
  ])('%j is refused', (config, message) => {
    expect(refusalOf(config)).toMatch(message);
  });

  test.each([0, -1, NaN, Infinity, 1.5, 1e12, '12', true, {}])('a size of %p is refused by its key', (size) => {
    for (const key of ['hidden_size', 'num_hidden_layers', 'vocab_size', 'intermediate_size', 'num_labels']) {
      expect(refusalOf({ model_type: 'qwen2', [key]: size })).toContain(`${key} must be a whole number`);
    }
  });

  test('cyclic, deep and huge objects are refused', () => {
    const cyclic: Record<string, unknown> = { model_type: 'bert' };
    cyclic['extra'] = { parent: cyclic };
    const nested = (depth: number, copies: number): unknown =>
      depth === 0 ? 0 : new Array<unknown>(copies).fill(nested(depth - 1, copies));
    expect(refusalOf(cyclic)).toContain('extra is cyclic');
    expect(refusalOf({ model_type: 'bert', extra: nested(100, 1) })).toContain('extra is nested');
    expect(refusalOf({ model_type: 'bert', extra: nested(10, 100) })).toContain('extra takes it past');
  });
});
