import { ATTENTIONS, PRECISIONS, type Job } from '../../lib/contract/job';
import { findModel } from '../../lib/estimate/models';
import { TRANSFORMERS } from '../../lib/estimate/models/transformers';
import { setUp } from '../../lib/estimate/setup';
import { buildNetwork, countElements } from '../../lib/estimate/step/network';
import { measure } from '../support/traced';

type Options = Partial<Job>;

function networkOf(model: Job['model'], options: Options = {}) {
  const found = findModel(model);
  return buildNetwork(found, setUp({ model, batchSize: 2, ...options }, found).settings);
}

const parametersOf = (model: Job['model'], options?: Options) =>
  countElements(networkOf(model, options).graph.parameters);
const trainedOf = (model: Job['model'], options: Options) =>
  countElements(networkOf(model, options).graph.parameters.filter(({ needsGradient }) => needsGradient));
const keptBytes = (model: Job['model'], options: Options) => measure({ model, batchSize: 2, ...options }).forwardBytes;

const SMALL = {
  vocab_size: 1000,
  hidden_size: 256,
  intermediate_size: 512,
  num_hidden_layers: 2,
  num_attention_heads: 8,
};
const GROUPED = { model_type: 'llama', ...SMALL, num_key_value_heads: 2, use_cache: false };
const ONE_OF_EACH: Job['model'][] = [
  'distilbert-base-uncased',
  'distilgpt2',
  'flan-t5-small',
  { config: GROUPED },
  'vit_tiny_patch16_224',
  'vit-base-patch16-224',
  { parameters: 1e7 },
];

describe('named transformers', () => {
  // Those that no trace covers.
  test.each([
    ['distilbert-base-uncased', 66_985_530],
    ['roberta-base', 124_697_433],
    ['t5-11b', 11_307_321_344],
    ['google/t5-v1_1-base', 247_577_856],
    ['google/flan-t5-small', 76_961_152],
    ['flan-t5-large', 783_150_080],
    ['flan-t5-xl', 2_849_757_184],
    ['flan-t5-xxl', 11_135_332_352],
    ['meta-llama/Llama-2-70b-chat-hf', 68_976_648_192],
    ['meta-llama/Meta-Llama-3-8B-Instruct', 8_030_261_248],
    ['llama-3.1-70b', 70_553_706_496],
    ['mistralai/Mistral-7B-Instruct-v0.3', 7_248_023_552],
    ['Qwen2.5-14B', 14_770_033_664],
    ['Qwen2.5-32B', 32_763_876_352],
    ['Qwen/Qwen2.5-72B-Instruct', 72_706_203_648],
    ['google/vit-base-patch16-224', 86_567_656],
  ])('%s has %d parameters', (name, parameters) => {
    expect(parametersOf(name)).toBe(parameters);
  });

  test('each is larger than the next smaller of its series', () => {
    const counts = new Map(Object.keys(TRANSFORMERS).map((name) => [name, parametersOf(name)]));
    for (const [name, create] of Object.entries(TRANSFORMERS)) {
      const next = create().smaller![0];
      expect(counts.get(name)).toBeGreaterThan(next === undefined ? 0 : counts.get(next)!);
    }
    expect(findModel('gpt2-large').smaller).toEqual(['gpt2-medium', 'gpt2', 'distilgpt2']);
  });

  test.each([
    ['bert-base-uncased', 512, 'max_position_embeddings'],
    ['roberta-base', 512, 'max_position_embeddings'],
    ['gpt2', 1024, 'n_positions'],
  ])('%s stops at the end of its position table', (name, most, key) => {
    const build = (sequenceLength: number) => () => networkOf(name, { sequenceLength });
    expect(build(most)).not.toThrow();
    expect(build(most + 1)).toThrow(RangeError);
    expect(build(most + 1)).toThrow(new RegExp(`sequenceLength must be at most ${most}.*${key}`));
  });

  test('an image smaller than a patch is refused', () => {
    expect(() => networkOf('vit_b_32', { imageSize: 31 })).toThrow(/imageSize/);
  });
});

describe.each(ONE_OF_EACH)('%j', (model) => {
  test('has as many ops at any batch and length', () => {
    const opsAt = (batchSize: number, size: number) =>
      networkOf(model, { batchSize, sequenceLength: size, imageSize: size }).graph.ops.length;
    expect(opsAt(4096, 512)).toBe(opsAt(2, 64));
  });

  test.each(PRECISIONS)('keeps less with fused attention and with checkpoints in %s', (precision) => {
    const [eager, sdpa, flash] = ATTENTIONS.map((attention) => keptBytes(model, { precision, attention }));
    expect(flash).toBeLessThan(eager!);
    expect(flash).toBeLessThanOrEqual(sdpa!);
    expect(keptBytes(model, { precision, attention: 'flash', checkpointing: true })).toBeLessThan(flash!);
  });
});

describe('attention', () => {
  const at = { sequenceLength: 1024, precision: 'bf16' } as const;

  test('grouped-query sdpa keeps the scores in fp32, for want of a fused kernel', () => {
    const bytes = (attention: Job['attention']) =>
      keptBytes({ config: GROUPED }, { ...at, precision: 'fp32', attention });
    expect(bytes('sdpa')).toBe(bytes('eager'));
  });

  test('older libraries repeat the key-value heads for sdpa', () => {
    const repeatedBytes = 2 * 2 * (2 * 1024 * (256 - 64) * 2);
    const bytes = (transformersVersion: string) => keptBytes({ config: GROUPED }, { ...at, transformersVersion });
    expect(bytes('4.53') - bytes('4.54')).toBe(repeatedBytes);
  });

  test('a sliding window costs sdpa a mask in each layer, and flash nothing', () => {
    const bytes = (window: number | null, attention: Job['attention']) =>
      keptBytes({ config: { ...GROUPED, model_type: 'mistral', sliding_window: window } }, { ...at, attention });
    expect(bytes(1025, 'sdpa')).toBe(bytes(null, 'sdpa'));
    expect(bytes(1024, 'sdpa') - bytes(null, 'sdpa')).toBeGreaterThan(2 * (2 * 1024 ** 2 * 2));
    expect(bytes(1024, 'flash')).toBe(bytes(null, 'flash'));
  });

  test('T5 is eager in older libraries, whatever is asked', () => {
    const bytes = (attention: Job['attention']) => keptBytes('t5-small', { attention, torchVersion: '2.6' });
    expect(bytes('sdpa')).toBe(bytes('eager'));
  });

  test('before torch 1.11 softmax keeps its input too', () => {
    const bytes = (torchVersion: string) =>
      keptBytes('bert-base-cased', { head: 'sequence-classification', torchVersion });
    expect((bytes('1.10') - bytes('1.11')) / (12 * 2 * 12 * 512 ** 2 * 4)).toBeCloseTo(1, 5);
  });
});

describe('the key-value cache', () => {
  const cachedTensors = (options: Options) => networkOf('distilgpt2', options).results.length - 2;

  test('is returned from a plain training loop, and by an older Trainer', () => {
    expect(cachedTensors({ trainer: 'pytorch' })).toBe(12);
    expect(cachedTensors({ trainer: 'transformers', torchVersion: '2.4' })).toBe(12);
  });

  test('is turned off by checkpointing and by a current Trainer', () => {
    expect(cachedTensors({ trainer: 'pytorch', checkpointing: true })).toBe(0);
    expect(cachedTensors({ trainer: 'transformers' })).toBe(0);
  });
});

describe('LoRA', () => {
  test("takes PEFT's default targets", () => {
    expect(trainedOf('Llama-2-7b', { lora: { rank: 8 } })).toBe(4_194_304);
  });

  test('all-linear is every projection but the head', () => {
    const targets = ['q', 'k', 'v', 'o', 'gate', 'up', 'down'].map((name) => `${name}_proj`);
    const trained = (names: string[]) => trainedOf('Qwen2-0.5B', { lora: { rank: 16, targets: names } });
    expect(trained(['all-linear'])).toBe(trained(targets));
    expect(trained(['lm_head'])).toBe(16 * (896 + 151_936));
  });

  test('a target is the end of a path', () => {
    const trained = (target: string) => trainedOf('gpt2', { lora: { rank: 1, targets: [target] } });
    expect(trained('attn.c_proj')).toBe(12 * 2 * 768);
    expect(trained('c_proj')).toBe(12 * (2 * 768 + 5 * 768));
  });

  test("ViT's layers go by their names in either version of transformers", () => {
    const trained = (...targets: string[]) => trainedOf('vit-base-patch16-224', { lora: { rank: 4, targets } });
    expect(trained('q_proj', 'o_proj', 'fc2')).toBe(trained('query', 'output.dense'));
  });

  test('trains a copy of the classification head', () => {
    const job = { head: 'sequence-classification', classes: 3 } as const;
    const trained = 12 * 2 * 8 * 2 * 768 + 3 * 769;
    expect(trainedOf('bert-base-uncased', { ...job, lora: { rank: 8 } })).toBe(trained);
    expect(parametersOf('bert-base-uncased', { ...job, lora: { rank: 8 } })).toBe(
      parametersOf('bert-base-uncased', job) + trained,
    );
  });

  test('an unknown target is refused, with the known ones', () => {
    const build = () => networkOf('gpt2', { lora: { rank: 8, targets: ['c_attn', 'q_proj'] } });
    expect(build).toThrow(RangeError);
    expect(build).toThrow('lora.targets must be among c_attn, c_proj, c_fc, lm_head, all-linear; got "q_proj"');
  });
});

describe('a transformer known by its size', () => {
  test.each([1e5, 123_457, 9_999_999, 1e7, 363e6, 2e9, 7_000_000_001, 1e13])(
    'has exactly %d parameters',
    (parameters) => {
      expect(parametersOf({ parameters })).toBe(parameters);
      expect(trainedOf({ parameters }, { imageSize: 224 })).toBe(parameters);
    },
  );

  test("has BERT-base's shape at its size, and says that it guesses", () => {
    const { isGuess, notes } = findModel({ parameters: 110e6 });
    expect(isGuess).toBe(true);
    expect(notes![0]).toContain('12 layers of width 768 with 12 heads');
  });

  test('attends over the patches of an image as well', () => {
    const { graph } = networkOf({ parameters: 363e6 }, { sequenceLength: 512, imageSize: [384, 500] });
    const tokens = 512 + 24 * 32;
    expect(graph.ops.map(({ outputs }) => outputs[0]!.shape.slice(-2).join())).toContain(`${tokens},${tokens}`);
  });
});
