import fc from 'fast-check';
import { OPTIMIZERS, PRECISIONS } from '../../lib/contract/job';
import { blankSample } from '../../lib/contract/sample';
import { GiB, MiB } from '../../lib/contract/units';
import { estimate, type Job } from '../../lib/core';
import { Estimator } from '../../lib/estimate/estimator';

const resnet = { model: 'resnet50', batchSize: 64 };
const models = ['resnet18', 'mobilenet_v2', 'unet', 'yolov5n', 'yolov8n-seg', 'distilgpt2', 't5-small', 'vit_b_32'];
const jobs = fc.record<Job>({
  model: fc.constantFrom(...models),
  batchSize: fc.integer({ min: 1, max: 200 }),
  precision: fc.constantFrom(...PRECISIONS),
  optimizer: fc.constantFrom(...OPTIMIZERS),
  checkpointing: fc.boolean(),
  expandableSegments: fc.boolean(),
  gradientAccumulation: fc.constantFrom(1, 4),
  gpus: fc.constantFrom(1, 2),
});

test('allocated <= reserved <= device, and the breakdown adds up', () => {
  const observed = fc.array(fc.record({ deviceBytes: fc.integer({ min: 1, max: 60 }).map((n) => n * GiB) }), {
    maxLength: 2,
  });
  const property = fc.property(jobs, fc.constantFrom(undefined, 'T4', 'A100'), observed, (job, gpu, observed) => {
    const result = estimate(job, { gpu, observed });
    const { trainStep, allocatedBytes, reservedBytes, deviceBytes, range, breakdown } = result;
    for (const rising of [
      [0, trainStep.allocatedBytes, allocatedBytes, reservedBytes, deviceBytes, range.highBytes],
      [trainStep.allocatedBytes, trainStep.reservedBytes, reservedBytes],
      [0, range.lowBytes, deviceBytes],
    ]) {
      expect(rising).toEqual(rising.toSorted((a, b) => a - b));
    }
    expect(Math.min(...Object.values(breakdown))).toBeGreaterThanOrEqual(0);
    expect(Object.values(breakdown).reduce((sum, bytes) => sum + bytes)).toBe(deviceBytes);
    expect(JSON.parse(JSON.stringify(result))).toEqual(result);
    if (observed.length === 0) expect(range.highBytes).toBeLessThanOrEqual(1.5 * range.lowBytes);
  });
  fc.assert(property, { seed: 2, numRuns: 80 });
});

test('a larger batch never asks for fewer bytes, and costs no more steps to simulate', () => {
  const property = fc.property(jobs, fc.integer({ min: 1, max: 50 }), (job, more) => {
    const estimator = new Estimator(job, {}, 'test');
    const [small, large] = [0, more].map((n) => estimator.predict({ batchSize: job.batchSize + n }).simulation);
    expect(large!.tape.peakNeededBytes).toBeGreaterThanOrEqual(small!.tape.peakNeededBytes);
    expect(large!.training!.graph.ops.length).toBeLessThanOrEqual(small!.training!.graph.ops.length + 100);
  });
  fc.assert(property, { seed: 3, numRuns: 50 });
});

test('the verdict comes from a capped replay, not from what an unlimited run reserves', () => {
  const job = { model: 'vgg16', batchSize: 128 };
  const { deviceBytes } = estimate(job, { gpu: { totalBytes: 100 * GiB } });
  const verdicts = Array.from(
    { length: 50 },
    (_, i) => estimate(job, { gpu: { totalBytes: deviceBytes * (1 - i / 100) } }).verdict,
  );
  expect([verdicts[1], verdicts.at(-1)]).toEqual(['fits', 'oom']);
  expect(verdicts).toContain('tight');
  expect(estimate(job).verdict).toBeNull();
});

test('each optimizer keeps the state that it is known for', () => {
  const perParameter = (optimizer: Job['optimizer']) => {
    const { breakdown, parameters } = estimate({ model: 'bert-base-uncased', batchSize: 16, optimizer });
    return Math.round(breakdown.optimizerBytes / parameters);
  };
  expect(OPTIMIZERS.map(perParameter)).toEqual([0, 4, 8, 8, 2, 0, 0, 0, 4]);
});

test('accumulation and DDP each keep one more copy of the gradients', () => {
  const { allocatedBytes, parameters } = estimate(resnet);
  for (const change of [{ gradientAccumulation: 4 }, { gpus: 4 }]) {
    const added = estimate({ ...resnet, ...change }).allocatedBytes - allocatedBytes;
    expect(added / (4 * parameters)).toBeCloseTo(1, 0);
  }
});

test('what was left out or ignored is in the assumptions, and what was given is not', () => {
  const { assumptions } = estimate({ model: 'yolov5s', batchSize: 16, imageSize: 630, sequenceLength: 9, classes: 3 });
  expect(assumptions).toEqual(expect.arrayContaining(['trainer: yolov5', 'precision: amp-fp16']));
  expect(assumptions.join('\n')).toMatch(/sequenceLength is ignored[^]*rounded up to 640 x 640/);
  expect(assumptions.join('\n')).not.toContain('classes:');
});

test('pinned memory is the batches in waiting, each rounded up to a power of two', () => {
  const { host } = estimate({ ...resnet, workers: 4, pinMemory: true });
  expect(host.pinnedBytes).toBe(10 * (64 * MiB + 512));
  expect(estimate({ ...resnet, workers: 4 }).host.pinnedBytes).toBe(0);
});

describe('GPUs', () => {
  test.each([
    ['T4', 'T4 16GB'],
    ['Tesla T4', 'T4 16GB'],
    ['GTX 3090', 'RTX 3090 24GB'],
    ['NVIDIA GeForce RTX 3090 Ti', 'RTX 3090 Ti 24GB'],
    ['rtx3090ti', 'RTX 3090 Ti 24GB'],
    ['NVIDIA A100-SXM4-40GB', 'A100 40GB'],
    ['NVIDIA A100 80GB PCIe', 'A100 80GB'],
    ['Tesla V100-SXM2-32GB', 'V100 32GB'],
    ['NVIDIA H100 80GB HBM3', 'H100 80GB'],
    ['NVIDIA A10G', 'A10G 24GB'],
    ['NVIDIA RTX 6000 Ada Generation', 'RTX 6000 Ada 48GB'],
    ['NVIDIA GeForce RTX 4060 Laptop GPU', 'RTX 4060 Laptop 8GB'],
    ['GeForce GTX 1060 6GB', 'GTX 1060 6GB'],
  ])('%s is the %s', (gpu, name) => expect(estimate(resnet, { gpu }).gpu!.name).toBe(name));

  test('a name with several sizes takes the smallest, and says so', () => {
    const { gpu, assumptions } = estimate(resnet, { gpu: 'V100' });
    expect(gpu!.name).toBe('V100 16GB');
    expect(assumptions).toContain('V100 comes with 16 GB and 32 GB; the smallest is assumed.');
  });

  test('a live reading counts what others hold, and has no verdict without figures', () => {
    const unread = { ...blankSample('simulated', 0, 0), name: 'Tesla T4' };
    const holding = (used: number) => ({
      ...unread,
      totalBytes: 15 * GiB,
      usedBytes: used * GiB,
      freeBytes: (15 - used) * GiB,
    });
    expect([holding(0), holding(12), unread].map((gpu) => estimate(resnet, { gpu }).verdict)).toEqual([
      'fits',
      'oom',
      null,
    ]);
  });
});

test.each([
  [{ batchSize: 0 }, {}, /batchSize .* got 0/],
  [{ batchSize: undefined }, {}, /batchSize/],
  [{ batchSize: NaN }, {}, /batchSize/],
  [{ batchSize: 1e12 }, {}, /batchSize/],
  [{ imageSize: [224, -1] }, {}, /imageSize/],
  [{ model: 'vgg16', imageSize: 4 }, {}, /imageSize/],
  [{ batchSize: 1e6, imageSize: 60_000 }, {}, /over the limit/],
  [{ batchsize: 1 }, {}, /no option "batchsize"/],
  [{ precision: 'half' }, {}, /precision must be one of/],
  [{ torchVersion: 2.4 }, {}, /torchVersion/],
  [{ lora: { rank: 0 } }, {}, /lora.rank/],
  [{ model: 'resnet05' }, {}, /nearest are .*resnet50/],
  [{ model: 'constructor' }, {}, /known name/],
  [{ model: { parameters: -5 } }, {}, /model.parameters/],
  [{ model: null }, {}, /model must be/],
  [{}, { gpu: 'RTX 3099' }, /nearest are RTX 3090/],
  [{}, { gpu: 'A100 24GB' }, /nearest are A100 40GB, A100 80GB/],
  [{}, { gpu: { totalBytes: 0 } }, /gpu.totalBytes/],
  [{}, { gpu: { totalBytes: GiB, freeBytes: 2 * GiB } }, /gpu.freeBytes/],
  [{}, { observed: [{}] }, /observed\[0\]/],
  [{}, { observed: [{ outcome: 'oom' }] }, /observed\[0\].gpu/],
])('%j with %j is refused', (change, options, message) => {
  expect(() => estimate({ ...resnet, ...change } as Job, options as object)).toThrow(message);
});
