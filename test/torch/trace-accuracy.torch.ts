// Traces against direct measurements, and built-in models against traces. WATCHGPU_REPORT prints each difference.
import { spawnSync } from 'node:child_process';
import type { Job } from '../../lib/contract/job';
import { estimate } from '../../lib/estimate/estimate';
import type { TraceOptions } from '../../lib/trace';
import { measure } from '../support/traced';
import { PYTHON, TIMEOUT_MS, traceMany, type Answer, type Case } from './trace/trace-many';

type Settings = Omit<Job, 'model'>;
type Inputs = NonNullable<TraceOptions['inputs']>;

const TOLERANCE = 0.03;
const CROSS_ENTROPY = 'architectures.py:cross_entropy';
const whole = (shape: number[], name?: string) => ({ shape, dtype: 'int64', name });
const labelled = (...shape: number[]): Inputs => [shape, whole([])];

/** Traces are recorded at batches of 4, 8 and 12, and none of these is. */
const ARCHITECTURES: [build: string, inputs: Inputs, job: Settings, loss?: string][] = [
  ['densenet', labelled(3, 192, 192), { batchSize: 37, precision: 'fp32', optimizer: 'sgd-momentum' }, CROSS_ENTROPY],
  ['swin', labelled(3, 224, 224), { batchSize: 21, precision: 'amp-fp16', optimizer: 'adamw' }, CROSS_ENTROPY],
  ['shufflenet', labelled(3, 224, 224), { batchSize: 250, precision: 'fp16', optimizer: 'sgd' }, CROSS_ENTROPY],
  [
    'video_resnet',
    labelled(3, 16, 112, 112),
    { batchSize: 3, precision: 'amp-bf16', optimizer: 'rmsprop' },
    CROSS_ENTROPY,
  ],
  ['mixer', labelled(3, 224, 224), { batchSize: 64, precision: 'bf16', optimizer: 'adam' }, CROSS_ENTROPY],
  [
    'deeplab',
    [[3, 260, 260], whole([260, 260])],
    { batchSize: 7, precision: 'amp-fp16', optimizer: 'sgd-momentum' },
    'architectures.py:segmentation_loss',
  ],
  [
    'LstmLanguageModel',
    [whole([70]), whole([70])],
    { batchSize: 50, precision: 'fp32', optimizer: 'adam' },
    CROSS_ENTROPY,
  ],
  ['T5OnVit', [whole([512]), [3, 384, 500], whole([32])], { batchSize: 2, precision: 'fp32', optimizer: 'adamw' }],
  [
    'whisper',
    [{ shape: [80, 3000], name: 'input_features' }, whole([64], 'labels')],
    { batchSize: 17, precision: 'amp-bf16', optimizer: 'adamw' },
  ],
  ['CheckpointedEncoder', [[256, 512]], { batchSize: 33, precision: 'amp-fp16', optimizer: 'adam' }],
  ['Contrastive', [[256], [256]], { batchSize: 4096, precision: 'fp32', optimizer: 'adam' }],
  [
    'SmallGpt',
    [whole([256]), whole([256])],
    { batchSize: 9, sequenceLength: 201, precision: 'amp-bf16', optimizer: 'adam' },
    CROSS_ENTROPY,
  ],
  ['Vae', [[3, 256, 256]], { batchSize: 1, precision: 'amp-fp16', optimizer: 'adam' }],
];

function images(model: string, precision: Job['precision'], more: Partial<Job> = {}): [Job, Case] {
  const job = { model, batchSize: 27, imageSize: 224, classes: 10, precision, ...more };
  const inputs = [[3, 224, 224], whole(model.includes('unet') ? [224, 224] : [])];
  return [job, { build: 'families.py:classifier', inputs, loss: CROSS_ENTROPY }];
}

function text(model_type: string, sizes: object, more: Partial<Job>): [Job, Case] {
  const job = { model: { config: { model_type, ...sizes } }, batchSize: 7, sequenceLength: 384, ...more };
  return [job, { build: 'families.py:hugging_face', inputs: [whole([384], 'input_ids'), whole([384], 'labels')] }];
}

function detector(model: string): [Job, Case] {
  const job: Job = { model, batchSize: 14, imageSize: 640, classes: 80, precision: 'amp-fp16' };
  return [job, { build: 'families.py:detector', inputs: [[3, 640, 640]], loss: 'families.py:summed_outputs' }];
}

const has = (name: string): boolean =>
  spawnSync(PYTHON, ['-c', `import importlib.util as u; exit(not u.find_spec("${name}"))`]).status === 0;
const TWO_LAYERS = { num_hidden_layers: 2 };
const DECODER = {
  ...TWO_LAYERS,
  hidden_size: 1024,
  intermediate_size: 2816,
  num_attention_heads: 16,
  num_key_value_heads: 4,
  head_dim: 64,
  vocab_size: 8000,
};
const MASKED: Partial<Job> = { head: 'masked-lm', attention: 'sdpa', precision: 'fp32' };
const CAUSAL: Partial<Job> = { head: 'causal-lm', attention: 'sdpa', precision: 'bf16' };
const FAMILIES: Record<string, [Job, Case]> = {
  ResNet: images('resnet18', 'amp-fp16'),
  VGG: images('vgg11_bn', 'fp32'),
  MobileNetV2: images('mobilenet_v2', 'fp32'),
  EfficientNet: images('efficientnet_b0', 'fp32'),
  ConvNeXt: images('convnext_tiny', 'bf16'),
  'U-Net': images('unet', 'amp-fp16'),
  "torchvision's ViT": images('vit_b_32', 'fp32', { attention: 'sdpa' }),
  "timm's ViT": images('vit_tiny_patch16_224', 'fp32', { attention: 'eager' }),
  "Hugging Face's ViT": [
    {
      model: { config: { model_type: 'vit', ...TWO_LAYERS } },
      batchSize: 50,
      classes: 2,
      attention: 'sdpa',
      precision: 'amp-bf16',
    },
    {
      build: 'families.py:hugging_face',
      inputs: [{ shape: [3, 224, 224], name: 'pixel_values' }, whole([], 'labels')],
    },
  ],
  BERT: text('bert', TWO_LAYERS, { ...MASKED, attention: 'eager' }),
  DistilBERT: text('distilbert', { n_layers: 2 }, { ...MASKED, precision: 'amp-fp16' }),
  RoBERTa: text('roberta', TWO_LAYERS, MASKED),
  'GPT-2': text('gpt2', { n_layer: 2 }, { ...CAUSAL, precision: 'amp-fp16' }),
  T5: text(
    't5',
    { num_layers: 2, decoder_start_token_id: 0 },
    { head: 'seq2seq', attention: 'eager', precision: 'fp32' },
  ),
  Llama: text('llama', DECODER, CAUSAL),
  Mistral: text('mistral', DECODER, { ...CAUSAL, attention: 'eager' }),
  Qwen2: text('qwen2', DECODER, { ...CAUSAL, precision: 'amp-bf16' }),
  Qwen3: text('qwen3', DECODER, CAUSAL),
  // CI has neither package.
  ...(has('fastai') && { "fastai's U-Net": images('fastai-unet-resnet18', 'fp32') }),
  ...(has('ultralytics') &&
    Object.fromEntries(['yolov8n', 'yolov8n-seg', 'yolo11n', 'yolov5nu'].map((name) => [name, detector(name)]))),
};

let answers: Record<string, Answer>;
beforeAll(async () => {
  const architectures = ARCHITECTURES.map(([name, inputs, job, loss]) => [
    name,
    { build: `architectures.py:${name}`, inputs, loss, precisions: [job.precision], measure: job },
  ]);
  const families = Object.entries(FAMILIES).map(([name, [job, request]]) => [
    name,
    { ...request, precisions: [job.precision], buildFor: { ...job, precision: 'fp32' } },
  ]);
  answers = await traceMany(Object.fromEntries([...architectures, ...families]));
}, TIMEOUT_MS);

function expectClose(name: string, pairs: [number, number][]): void {
  const errors = pairs.map(([bytes, expected]) => bytes / expected - 1);
  const figures = errors.map((error) => `${(100 * error).toFixed(2)}%`).join(' ');
  if (process.env.WATCHGPU_REPORT)
    process.stderr.write(`${name}: ${figures} (${answers[name].seconds.toFixed(1)} s)\n`);
  for (const error of errors) expect(Math.abs(error)).toBeLessThan(TOLERANCE);
}

test.each(ARCHITECTURES)('the trace of %s matches a direct measurement', (name, _inputs, job) => {
  const { trace, failure, measured } = answers[name];
  expect(failure).toBeUndefined();
  const simulated = measure({ ...job, model: { trace } });
  expect(simulated.parameters).toBe(measured.parameters);
  const figures = ['forwardBytes', 'peakBytes', 'stepPeakBytes'] as const;
  expectClose(
    name,
    figures.map((figure) => [simulated[figure], measured[figure]!]),
  );
});

test.each(Object.keys(FAMILIES))('the built-in %s agrees with its trace', (name) => {
  const { trace, failure } = answers[name];
  expect(failure).toBeUndefined();
  const [job, { loss }] = FAMILIES[name];
  const traced = { ...job, model: { trace } };
  if (loss?.endsWith('summed_outputs')) {
    // A detector's real loss depends on the labels, so it has no trace.
    return expectClose(name, [[measure(job, { sumOfOutputs: true }).peakBytes, measure(traced).peakBytes]]);
  }
  const [builtIn, ofTrace] = [job, traced].map((each) =>
    estimate({ ...each, trainer: 'pytorch', torchVersion: '2.13' }, { gpu: 'A100' }),
  );
  expect(builtIn.parameters).toBe(ofTrace.parameters);
  expectClose(name, [[builtIn.allocatedBytes, ofTrace.allocatedBytes]]);
});
