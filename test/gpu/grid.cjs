// The jobs that calibrate.cjs measures.
const C = require('./configs.cjs');

const PLAIN = { trainer: 'pytorch', optimizer: 'adamw' };
const images = (model, batchSize, precision, more) => ({
  ...PLAIN,
  ...{ model, batchSize, precision, imageSize: 224, classes: 1000, ...more },
});
const text = (config, head, batchSize, precision, more) => ({
  ...PLAIN,
  ...{ model: { config }, head, batchSize, precision, attention: 'sdpa', sequenceLength: 256, ...more },
});
const fineTune = (config, batchSize, sequenceLength, precision, more) =>
  text(config, 'causal-lm', batchSize, precision, { trainer: 'transformers', sequenceLength, ...more });
const yolo = (model, batchSize, more) =>
  images(model, batchSize, 'amp-fp16', {
    trainer: 'ultralytics',
    imageSize: 640,
    classes: 80,
    labelsPerImage: 7,
    ...more,
  });
const unet = (encoder, batchSize, imageSize, precision) =>
  images(`fastai-unet-${encoder}`, batchSize, precision, { trainer: 'fastai', imageSize, classes: 32 });

const EAGER = { attention: 'eager' };
const SGD = { optimizer: 'sgd-momentum' };
const LIGHTNING = { trainer: 'lightning' };
const TRAINER = { trainer: 'transformers' };
const LORA = { lora: { rank: 16, targets: ['q_proj', 'v_proj'] } };
const WIDE_LORA = {
  lora: { rank: 16, targets: ['q', 'k', 'v', 'o', 'gate', 'up', 'down'].map((name) => `${name}_proj`) },
};
const CHECKPOINTED = { checkpointing: true };

/** Plain loops that fit a card of 12 GB. One of each library comes first, for the dry run. */
const GRID = [
  images('resnet50', 64, 'fp32'),
  images('vit_tiny_patch16_224', 128, 'fp32'),
  text(C.BERT, 'masked-lm', 16, 'amp-fp16'),
  images('resnet50', 128, 'amp-fp16'),
  images('vit_base_patch16_224', 48, 'amp-fp16'),
  text(C.GPT2, 'causal-lm', 8, 'fp32', EAGER),
  images('vgg16', 32, 'fp32'),
  text(C.T5, 'seq2seq', 8, 'fp32', EAGER),
  images('mobilenet_v2', 96, 'fp32'),
  text(C.SMALL_LLAMA, 'causal-lm', 8, 'amp-fp16'),
  images('efficientnet_b0', 96, 'amp-fp16'),
  images('convnext_tiny', 48, 'fp32'),
];

/** Real trainers, larger models and the job's other options. */
const WIDE = [
  images('resnet18', 256, 'amp-bf16', SGD),
  images('resnet50', 64, 'fp32', { cudnnBenchmark: true }),
  images('vgg16', 64, 'amp-fp16', { expandableSegments: true }),
  images('resnet34', 128, 'fp32', { maxSplitSizeMb: 128 }),
  images('resnet101', 64, 'amp-fp16', LIGHTNING),
  text(C.ROBERTA, 'sequence-classification', 32, 'amp-fp16', { ...TRAINER, classes: 2 }),
  text(C.T5, 'seq2seq', 16, 'amp-bf16', { ...TRAINER, ...EAGER, optimizer: 'adafactor' }),
  fineTune(C.GPT2, 8, 1024, 'amp-fp16'),
  fineTune(C.QWEN_2_05B, 2, 1024, 'amp-bf16', { gradientAccumulation: 2 }),
  fineTune(C.QWEN_2_05B, 1, 1024, 'fp32'),
  fineTune(C.LLAMA_3_1B, 2, 1024, 'bf16'),
  fineTune(C.LLAMA_3_1B, 2, 1024, 'bf16', WIDE_LORA),
  fineTune(C.LLAMA_3_8B, 1, 2048, 'bf16', { ...LORA, ...CHECKPOINTED }),
  yolo('yolov8n', 16),
  yolo('yolo11s', 16),
  yolo('yolov8m', 8, { precision: 'fp32' }),
  yolo('yolo11n-seg', 16),
  unet('resnet34', 8, 256, 'fp32'),
];

/** No rule or constant was chosen with these in view. Move one to WIDE when that is no longer so. */
const HELD_OUT = [
  images('resnet152', 48, 'fp32', SGD),
  images('resnet34', 32, 'amp-fp16', { imageSize: 512 }),
  images('vgg19_bn', 48, 'amp-bf16', SGD),
  images('vgg11', 96, 'fp32', { optimizer: 'sgd' }),
  images('efficientnet_b3', 32, 'fp32', { imageSize: 300, optimizer: 'rmsprop' }),
  images('convnext_small', 64, 'amp-bf16', LIGHTNING),
  images('vit_l_16', 24, 'amp-bf16'),
  images('vit_small_patch16_224', 128, 'amp-fp16', LIGHTNING),
  text(C.BERT_LARGE, 'masked-lm', 8, 'amp-bf16', { ...TRAINER, sequenceLength: 512 }),
  text(C.DISTILBERT, 'sequence-classification', 64, 'fp32', { ...TRAINER, classes: 5 }),
  text(C.T5_BASE, 'seq2seq', 8, 'amp-bf16', { ...TRAINER, ...EAGER }),
  fineTune(C.GPT2_MEDIUM, 4, 1024, 'amp-bf16', CHECKPOINTED),
  fineTune(C.QWEN_3_06B, 2, 1024, 'amp-bf16'),
  fineTune(C.QWEN_2_15B, 1, 2048, 'bf16', { ...CHECKPOINTED, expandableSegments: true }),
  fineTune(C.LLAMA_3_3B, 1, 1024, 'bf16', LORA),
  fineTune(C.MISTRAL_7B, 2, 2048, 'bf16', { ...WIDE_LORA, ...CHECKPOINTED }),
  yolo('yolov8s', 32),
  yolo('yolo11l', 8),
  yolo('yolov5mu', 16),
  yolo('yolov8s-seg', 8),
  unet('resnet18', 16, 320, 'amp-fp16'),
  fineTune(C.LLAMA_3_1B, 2, 1024, 'bf16', { ...WIDE_LORA, ...CHECKPOINTED, quantization: 'nf4-double' }),
  fineTune(C.QWEN_2_15B, 1, 2048, 'fp32', { ...PLAIN, ...LORA, ...CHECKPOINTED, quantization: 'nf4' }),
  fineTune(C.QWEN_3_06B, 2, 1024, 'bf16', { ...LORA, quantization: 'int8' }),
  fineTune(C.GEMMA_2_2B, 1, 1024, 'bf16', { ...EAGER, ...LORA }),
  fineTune(C.GEMMA_3_1B, 1, 1024, 'bf16'),
  fineTune(C.PHI_1_5, 2, 1024, 'bf16', LORA),
  fineTune(C.PHI_3_MINI, 2, 1024, 'bf16', { lora: { rank: 16, targets: ['qkv_proj'] }, ...CHECKPOINTED }),
  fineTune(C.OLMO_2_1B, 2, 1024, 'bf16', CHECKPOINTED),
  fineTune(C.PYTHIA_410M, 4, 1024, 'amp-bf16'),
  fineTune(C.MIXTRAL, 4, 1024, 'bf16', LORA),
  fineTune(C.QWEN_3_MOE, 1, 1024, 'bf16'),
  fineTune(C.GPT_OSS, 1, 1024, 'bf16', { ...EAGER, ...LORA }),
  yolo('yolo12s', 16),
  yolo('yolo26s', 16),
];

const CAPPED = [images('resnet18', 1, 'fp32'), text(C.BERT, 'masked-lm', 1, 'amp-fp16')];

/** Healthy runs, but for the one that leaks. Sizes that vary make the cache grow, which a driver cannot tell from a leak. */
const RECORDED = {
  healthy: { job: images('resnet18', 32, 'fp32') },
  leak: { job: images('resnet18', 32, 'fp32') },
  'varying-length': {
    job: text(C.GPT2, 'causal-lm', 32, 'amp-bf16', { sequenceLength: 1024 }),
    varies: 'sequenceLength',
  },
  'multi-scale': { job: images('resnet50', 96, 'amp-fp16', { imageSize: 512 }), varies: 'imageSize' },
  ultralytics: { job: yolo('yolo11s', 32, { imageSize: 320 }) },
};

/** The same job, small enough for a CPU. */
function shrunk(job) {
  const model = job.model.config ? { config: { ...job.model.config, num_hidden_layers: 1 } } : job.model;
  return { ...job, model, batchSize: 2, precision: 'fp32', ...(job.sequenceLength && { sequenceLength: 8 }) };
}

module.exports = { GRID, WIDE, HELD_OUT, CAPPED, RECORDED, shrunk };
