// The files are made up, in the keys of each trainer.
import { join } from 'node:path';
import { estimate, plan, type Job } from '../../lib/core';
import { loadJob } from '../../lib/launch';
import { folderWith, loadIn, TINY_LLAMA, type Files } from './support';

const AXOLOTL = 'base_model: tiny\n';
const FACTORY = 'model_name_or_path: tiny\nstage: sft\ndo_train: true\nbf16: true\n';
const TRL = 'model_name_or_path: tiny\n';
const TUNE =
  'optimizer: { _component_: torch.optim.AdamW }\nbatch_size: 1\ndtype: bf16\ntokenizer: { max_seq_len: 64 }\n';
const ZERO3 = {
  bf16: { enabled: 'auto' },
  train_micro_batch_size_per_gpu: 'auto',
  zero_optimization: {
    stage: 3,
    offload_optimizer: { device: 'none' },
    offload_param: { device: 'cpu' },
    reduce_bucket_size: 'auto',
    stage3_prefetch_bucket_size: 'auto',
  },
};
const ADAPTER = { peft_type: 'LORA', base_model_name_or_path: 'tiny', r: 4, target_modules: ['k_proj'] };

const load = (text: string, others: Files = {}, job?: Partial<Job>) =>
  loadIn({ 'job.yaml': text, ...others }, 'job.yaml', { job });

test.each<[string, string, Partial<Job>]>([
  [
    "Axolotl's QLoRA",
    `${AXOLOTL}adapter: qlora\nload_in_4bit: yes\nlora_r: 32\nlora_target_linear: true\nlora_modules_to_save: [lm_head]`,
    { quantization: 'nf4-double', lora: { rank: 32, targets: ['all-linear'], alsoTrain: ['lm_head'] } },
  ],
  ['a plugin that is a loss', `${AXOLOTL}plugins: [axolotl.integrations.cut_cross_entropy.Plugin]`, { loss: 'fused' }],
  ['a total batch', `${AXOLOTL}micro_batch_size: 2\nbatch_size: 16`, { batchSize: 2, gradientAccumulation: 8 }],
  ['no half precision', `${AXOLOTL}bf16: false`, { precision: 'fp32' }],
  [
    'a pattern for one layer',
    `${AXOLOTL}adapter: lora\nlora_r: 8\nlora_target_modules: 'model.layers.1.self_attn.[qk]_proj'`,
    { lora: { rank: 8, targets: ['model.layers.1.self_attn.q_proj', 'model.layers.1.self_attn.k_proj'] } },
  ],
  [
    'targets that the model has only some of',
    `${TRL}use_peft: true\nlora_target_modules: [c_attn, v_proj]`,
    { lora: { rank: 16, dropout: 0.05, targets: ['v_proj'] } },
  ],
  [
    'unfrozen parameters',
    `${AXOLOTL}unfrozen_parameters: ['^lm_head.weight$', 'model.layers.[2-3].']`,
    { frozen: ['model.embed_tokens', 'model.layers.0', 'model.layers.1', 'model.norm'] },
  ],
  [
    "LLaMA-Factory's last layers",
    `${FACTORY}finetuning_type: freeze\nfreeze_trainable_layers: 3\npure_bf16: true`,
    { frozen: ['model.embed_tokens', 'model.layers.0', 'model.norm', 'lm_head'], precision: 'bf16' },
  ],
  ["LLaMA-Factory's LoRA, on the checkpoint's type", FACTORY, { precision: 'bf16', autocast: true }],
  ["TRL's type and older keys", `${TRL}torch_dtype: auto\nmax_seq_length: 99`, { precision: 'bf16', loss: 'full' }],
  ["Ultralytics' first layers", 'model: yolov8n.pt\nimgsz: 64\nfreeze: 2', { frozen: ['model.0', 'model.1'] }],
  ['merge keys', `shared: &shared { micro_batch_size: 3 }\n<<: *shared\n${AXOLOTL}`, { batchSize: 3 }],
  [
    "torchtune's sizes with a point, and a value that refers to another",
    `model: { _component_: torchtune.models.qwen2_5.qwen2_5_0_5b }\n${TUNE}gradient_accumulation_steps: \${batch_size}`,
    { model: 'Qwen/Qwen2.5-0.5B', gradientAccumulation: 1 },
  ],
])('%s', async (_name, text, expected) => {
  const job = await load(text);
  expect(job).toMatchObject(expected);
  expect(job.unmodelled).toBeUndefined();
  expect(estimate(job as Job).deviceBytes).toBeGreaterThan(0);
});

test.each([
  [`${AXOLOTL}rl: dpo\ntensor_parallel_size: 2\ncontext_parallel_size: 1`, ['dpo', 'tensor_parallel_size']],
  [`${AXOLOTL}optimizer: muon\nnew_kind_of_offload: true\nfp8: false`, ['muon', 'new_kind_of_offload']],
  [`${FACTORY}use_galore: true\ndeepspeed: configs/z3.json`, ['use_galore', 'configs/z3.json, which is missing']],
  [
    `${TRL}beta: 0.1\neval_strategy: steps\nper_device_train_batch_size: 1`,
    ['preference', 'evaluation at batch size 8'],
  ],
  [`${TRL}max_length: null\nfsdp: shard_grad_op`, ['shard_grad_op', 'number of GPUs', 'max_length']],
  ['model: yolov8n.pt\nimgsz: 640\nmulti_scale: 0.5\ndata: cats.yaml', ['multi_scale', 'cats.yaml']],
])('what is not modelled is named: %j', async (text, words) => {
  const { caveats } = estimate((await load(text)) as Job);
  expect(caveats).toHaveLength(words.length);
  for (const word of words) expect(caveats.join()).toContain(word);
});

describe('a file that another names', () => {
  test('is found from a folder above, and "auto" buckets follow the model', async () => {
    const folder = folderWith({
      'examples/full/job.yaml': `${FACTORY}finetuning_type: full\ndeepspeed: examples/z3.json`,
      'examples/z3.json': ZERO3,
      'tiny/config.json': TINY_LLAMA,
    });
    const job = await loadJob(join(folder, 'examples/full/job.yaml'), {
      job: { gpus: 4 },
      env: { HF_HUB_OFFLINE: '1' },
    });
    expect(job).toMatchObject({ sharding: 'zero3', offload: ['parameters'], precision: 'bf16', gpus: 4 });
    expect([job.zero, job.unmodelled]).toEqual([{ reduceBucketSize: 4096, prefetchBucketSize: 3686 }, undefined]);
  });

  test('gives "auto" buckets for a model that is known by name', async () => {
    const job = await loadIn({ 'z3.json': ZERO3 }, 'z3.json', { job: { model: 'gpt2' } });
    expect(job.zero?.reduceBucketSize).toBe(768 ** 2);
  });

  test("may be accelerate's DeepSpeed file, an adapter or a data set", async () => {
    const accelerate =
      'distributed_type: DEEPSPEED\nnum_processes: 2\ndeepspeed_config:\n  deepspeed_config_file: z.json';
    const zero = { train_micro_batch_size_per_gpu: 3, fp16: { enabled: true }, zero_optimization: { stage: 1 } };
    expect(await load(accelerate, { 'z.json': zero })).toEqual({
      gpus: 2,
      batchSize: 3,
      sharding: 'zero1',
      precision: 'fp16',
    });
    const resumed = await load(`${FACTORY}adapter_name_or_path: saved`, { 'saved/adapter_config.json': ADAPTER });
    expect(resumed.lora).toEqual({ rank: 4, targets: ['k_proj'] });
    const detector = await load('model: yolov8n.pt\nimgsz: 640\ndata: d.yaml', {
      'd.yaml': 'names: { 0: cat, 1: dog }',
    });
    expect(detector.classes).toBe(2);
  });
});

test('torchtune shards over several GPUs, and prefers the checkpoint that is on disk', async () => {
  const text = `model: { _component_: torchtune.models.llama3.llama3_8b }\ncheckpointer: { checkpoint_dir: tiny/ }\n${TUNE}`;
  expect(await load(text, {}, { gpus: 2 })).toMatchObject({ model: { config: TINY_LLAMA }, sharding: 'fsdp' });
  const shown = await load(`#   tune run --nproc_per_node 4 full_finetune_distributed --config x\n${text}`);
  expect(shown).toMatchObject({ sharding: 'fsdp', gpus: 4, unmodelled: [expect.stringContaining('comment')] });
});

test('given options override the file, part by part', async () => {
  const text = `${TRL}use_peft: true\nlora_dropout: 0.1\ngradient_checkpointing: true\nmax_length: null`;
  const given = { lora: { rank: 2 }, checkpointing: false, sequenceLength: 32, model: 'gpt2', batchSize: 5 };
  expect(await load(text, {}, given)).toEqual({
    ...given,
    lora: { rank: 2, dropout: 0.1 },
    trainer: 'trl',
    precision: 'amp-bf16',
  });
});

test("a folder is a model or an adapter, and a model's type is not judged", async () => {
  expect(await loadIn({}, 'tiny')).toEqual({ model: { config: TINY_LLAMA } });
  expect(await loadIn({ 'out/adapter_config.json': ADAPTER }, 'out')).toEqual({
    model: { config: TINY_LLAMA },
    lora: { rank: 4, targets: ['k_proj'] },
  });
  const novel = '{ "model_type": "novel", "dtype": "bfloat16", "limit": [0, Infinity] }';
  expect(await load(FACTORY, { 'tiny/config.json': novel })).toMatchObject({
    model: { config: { model_type: 'novel', limit: [0, { __float__: 'Infinity' }] } },
    precision: 'bf16',
  });
});

test("a YOLO file has the scale in its name, and with no file it is the built-in model's", async () => {
  const text = 'scales: { n: [1, 1, 1], x: [2, 2, 2] }\nbackbone: []\nhead: []';
  for (const name of ['yolo11x.yaml', 'yolo11.yaml'])
    expect(await loadIn({ [name]: text }, 'yolo11x.yaml')).toMatchObject({ model: { config: { scale: 'x' } } });
  expect(await loadIn({}, 'yolo11x.yaml')).toEqual({ model: 'yolo11x.yaml' });
  await expect(loadIn({}, 'own/yolo11x.yaml')).rejects.toThrow('cannot be read');
});

test.each(['utf8', 'utf16le'] as const)('a file as Windows saves it, in %s, gives the same job', async (encoding) => {
  const text = `${AXOLOTL}micro_batch_size: "4"\ngradient_checkpointing: True\n`;
  const saved = Buffer.from(`\uFEFF${text.replaceAll('\n', '\r\n')}`, encoding);
  expect(await loadIn({ 'JOB.YML': saved }, 'JOB.YML')).toEqual(await load(text));
});

test.each([
  ['', 'it is empty'],
  ['- 1', 'keys and their values'],
  [`${AXOLOTL}a: [`, /job\.yaml, line \d: it is not valid YAML/],
  ['epochs: 3', 'does not describe a model or a job'],
  [`${AXOLOTL}micro_batch_size: two`, 'micro_batch_size must be a whole number; got "two"'],
  [`${AXOLOTL}micro_batch_size: 0`, 'batchSize must be'],
  [`${AXOLOTL}adapter: lora\nlora_target_modules: '(q'`, 'not a regular expression'],
  ['model_name_or_path: tiny\ntemplate: x\nexport_dir: out', 'only training'],
  [`${AXOLOTL}#${'-'.repeat(2 ** 20)}`, 'over the limit'],
])('bad file %# is refused with its cause', async (text, cause) => {
  await expect(load(text)).rejects.toMatchObject({ code: 'bad-config', message: expect.stringMatching(cause) });
});

test('misuse names the option', async () => {
  await expect(loadJob(4 as never)).rejects.toThrow(/^from must be/);
  await expect(loadJob({ command: 'a', args: [1 as never] })).rejects.toThrow(/^from\.args\[0\] must be/);
  await expect(loadJob('gpt2', { jobs: {} } as never)).rejects.toThrow(TypeError);
  await expect(loadJob('gpt2', { job: { gpus: 0 } })).rejects.toThrow(RangeError);
});

test("a plan is worded in the file's keys", async () => {
  const job = await load(`${AXOLOTL}micro_batch_size: 4096\nsequence_len: 1024`);
  const remedy = plan(job as Job, { gpu: 'T4' }).remedies.find(({ id }) => id === 'smaller-batch')!;
  expect(remedy.text).toContain(`micro_batch_size: ${remedy.change!.batchSize}, gradient_accumulation_steps: `);
  expect(remedy.args).toContain(`--micro-batch-size=${remedy.change!.batchSize}`);
});
