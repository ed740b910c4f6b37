// How long estimate() and plan() take, and how far the estimates are from published GPU measurements.
const { readFileSync } = require('node:fs');
const { join } = require('node:path');
const { median, quantile } = require('simple-statistics');
const { estimate, plan } = require('watchgpu/core');
const { MOST_SLOWDOWN, cpuMs, inYardsticks, report, timeOf } = require('./support.cjs');

/** @type {(label: string, work: () => unknown, mostYardsticks: number) => void} */
function time(label, work, mostYardsticks) {
  const { ms, firstMs } = timeOf(work);
  const { holds, text } = inYardsticks(ms, mostYardsticks);
  report(holds, `${label}: ${ms.toFixed(1)} ms (first call ${firstMs.toFixed(0)}), ${text}`);
}

const yolo = { model: 'yolov5l6', batchSize: 16, imageSize: 1280 };
const gpu = 'RTX 3090 Ti';
time('estimate, yolov5l6', () => estimate(yolo, { gpu }), 1);
time('plan, yolov5l6', () => plan(yolo, { gpu }), 15);
time('plan, Llama-2-7b', () => plan({ model: 'Llama-2-7b', batchSize: 4 }, { gpu }), 15);
for (const batchSize of [1, 4096]) time(`estimate, batch ${batchSize}`, () => estimate({ ...yolo, batchSize }), 1);
for (const imageSize of [320, 5120]) time(`estimate, ${imageSize} px`, () => estimate({ ...yolo, imageSize }), 1);

/** @type {(layers: number) => number} */
const bertMs = (layers) =>
  timeOf(() => estimate({ model: { config: { model_type: 'bert', num_hidden_layers: layers } }, batchSize: 8 })).ms;
for (const layers of [10, 100]) {
  const [ms, deeperMs] = [bertMs(layers), bertMs(10 * layers)];
  const figures = `${ms.toFixed(1)} ms; ten times the layers take ${(deeperMs / ms).toFixed(1)} times as long`;
  report(deeperMs <= MOST_SLOWDOWN * ms, `estimate, BERT of ${layers} layers: ${figures}`);
}

const MOST_DECODER_SLOWDOWN = 12;
const LLAMA_70B = {
  model_type: 'llama',
  dtype: 'bfloat16',
  vocab_size: 128256,
  hidden_size: 8192,
  intermediate_size: 28672,
  num_attention_heads: 64,
  num_key_value_heads: 8,
};
/** @type {(model: import('watchgpu/core').Job['model']) => unknown} */
const estimateDecoder = (model) => estimate({ model, batchSize: 1 }, { gpu: 'A100 80GB' });
for (const name of ['Llama-3.3-70B', 'Qwen3-30B-A3B']) {
  const { ms } = timeOf(() => estimateDecoder(name), cpuMs);
  const { holds, text } = inYardsticks(ms, 2.5, cpuMs);
  report(holds, `estimate, ${name}: ${ms.toFixed(1)} ms of CPU, ${text}`);
}

/** For one call. @type {(layers: number, calls: number) => number} */
function llamaMs(layers, calls) {
  const start = cpuMs();
  for (let i = 0; i < calls; i++) estimateDecoder({ config: { ...LLAMA_70B, num_hidden_layers: layers } });
  return (cpuMs() - start) / calls;
}
for (const layers of [8, 80]) {
  // In turns and on equal work, so that both sides meet the same load and pay for their own garbage.
  const slowdown = median(Array.from({ length: 11 }, () => llamaMs(10 * layers, 1) / llamaMs(layers, 10)));
  const text = `estimate, Llama of ${layers} layers: ten times the layers take ${slowdown.toFixed(1)} times the CPU`;
  report(slowdown <= MOST_DECODER_SLOWDOWN, text);
}

/** @type {(file: string) => { job: import('watchgpu/core').Job, gpu: string | null, field: string, bytes: number | null, file: string }[]} */
const rowsOf = (file) =>
  readFileSync(join(__dirname, `../test/estimate/fixtures/${file}.jsonl`), 'utf8')
    .trim()
    .split('\n')
    .map((line) => ({ ...JSON.parse(line), file }));
/** @type {Map<string, number[]>} */
const errors = new Map();
for (const { job, gpu, field, bytes, file } of ['published', 'published-left-out'].flatMap(rowsOf)) {
  if (!bytes) continue;
  const { trainStep, allocatedBytes, reservedBytes, deviceBytes } = estimate(job, { gpu: gpu ?? undefined });
  const predicted =
    { 'trainStep.reservedBytes': trainStep.reservedBytes, allocatedBytes, reservedBytes }[field] ?? deviceBytes;
  for (const group of file === 'published' ? ['selected', `${job.trainer}`] : ['left out'])
    errors.set(group, [...(errors.get(group) ?? []), Math.abs(predicted / bytes - 1)]);
}
console.log('\nError on published measurements, by trainer: runs, median, 90th percentile, worst');
for (const [group, values] of errors) {
  const shares = [0.5, 0.9, 1].map((share) => `${(100 * quantile(values, share)).toFixed(1)}%`.padStart(8));
  console.log(`${group.padEnd(14)}${String(values.length).padStart(3)}${shares.join('')}`);
}
