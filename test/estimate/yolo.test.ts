import type { Job } from '../../lib/contract/job';
import { bytesOf } from '../../lib/estimate/graph/graph';
import { findModel } from '../../lib/estimate/models';
import { YOLOS } from '../../lib/estimate/models/yolo';
import { setUp } from '../../lib/estimate/setup';
import { Simulation } from '../../lib/estimate/simulation';
import { buildNetwork } from '../../lib/estimate/step/network';
import { PROFILES } from '../../lib/trainers';
import { measure, readFixture, type Traced } from '../support/traced';

const TRACED = ['traced-yolo.jsonl', 'traced-yolo-repositories.jsonl'].flatMap((name) => readFixture<Traced>(name));

function networkOf(job: Job, isTraining = true) {
  const { model, settings } = setUp(job, findModel(job.model));
  return buildNetwork(model, settings, isTraining);
}

const largestTensorBytes = (job: Job) => Math.max(...networkOf(job).graph.storages.map(({ bytes }) => bytes));

describe('YOLO models by name', () => {
  test.each(TRACED.map((row) => [JSON.stringify(Object.values(row.job)), row] as const))(
    '%s is as traced',
    (_, row) => {
      const measured = measure(row.job, { sumOfOutputs: true });
      expect(measured.parameters).toBe(row.parameters);
      expect(Math.abs(measured.forwardBytes / row.forwardBytes! - 1)).toBeLessThan(0.01);
      expect(Math.abs(measured.peakBytes / row.peakBytes! - 1)).toBeLessThan(0.03);
    },
  );

  test('every model has a trace', () => {
    const names = new Set(Object.values(YOLOS).map((build) => build().name));
    expect(new Set(TRACED.map(({ job }) => job.model))).toEqual(names);
  });

  test('yolov11 is another spelling of yolo11', () => {
    expect(findModel('yolov11m-seg').name).toBe('yolo11m-seg');
  });

  test.each([
    ['yolo26n.pt', 640, 80],
    ['yolo26s-pose', 640, 1],
    ['yolo12m-obb', 1024, 15],
    ['yolov8x-cls', 224, 1000],
  ])('%s is by default for images of %d and %d classes', (model, imageSize, classes) => {
    expect(findModel(model)).toMatchObject({ usualTrainer: 'ultralytics', defaults: { imageSize, classes } });
  });

  test("the darknet models' layers have their places in the published .cfg files", () => {
    const predictors = (model: string) =>
      networkOf({ model, batchSize: 1 })
        .graph.parameters.filter(({ shape }) => String(shape) === '255')
        .map(({ path }) => Number(/^module_list\.(\d+)\.Conv2d$/.exec(path)![1]));
    expect(predictors('yolov4')).toEqual([138, 149, 160]);
    expect(predictors('yolor_p6')).toEqual([214, 220, 226, 232]);
  });

  test('smaller models keep the variant, largest first', () => {
    expect(findModel('yolov5l6u').smaller).toEqual(['yolov5m6u', 'yolov5s6u', 'yolov5n6u']);
    expect(findModel('yolov8n-seg').smaller).toEqual([]);
    const advised = Object.values(YOLOS).flatMap((build) => build().smaller ?? []);
    expect(advised.filter((name) => !(name in YOLOS))).toEqual([]);
  });

  test.each([
    ['yolov5s', [2, 25_200, 85]],
    ['yolov5s-seg', [2, 25_200, 117]],
    ['yolov3-tiny', [2, 6000, 85]],
    ['yolor_p6', [2, 25_500, 85]],
    ['yolov8s', [2, 84, 8400]],
    ['yolo11s-seg', [2, 116, 8400]],
    ['yolo12n-pose', [2, 56, 8400]],
    ['yolo26n-obb', [2, 300, 7]],
  ])('%s decodes its predictions in validation only', (model, shape) => {
    const shapes = (isTraining: boolean) =>
      networkOf({ model, batchSize: 2, imageSize: 640 }, isTraining).results.map((result) => result.shape);
    expect(shapes(false)).toContainEqual(shape);
    expect(shapes(true)).not.toContainEqual(shape);
  });
});

describe('YOLO losses', () => {
  const MODELS = [
    'yolov5n',
    'yolov5n-seg',
    'yolor_p6',
    'yolov8n',
    'yolo11n-seg',
    'yolo11n-obb',
    'yolo26n-seg',
    'yolo26n-pose',
  ];

  test.each(
    readFixture<Traced>('traced-losses.jsonl').map((row) => [row.job.model, row.job.labelsPerImage, row] as const),
  )('%s with %d labels an image is as it ran with its own loss', (model, labelsPerImage, row) => {
    const ratio = measure(row.job).peakBytes / row.peakBytes!;
    // Masks and keypoints cost by the matched cell. Crowded labels share cells, so there the estimate is a bound.
    const isBound = labelsPerImage! > 10 && /-seg|26n-pose/.test(model as string);
    expect(ratio).toBeGreaterThan(0.95);
    expect(ratio).toBeLessThan(isBound ? 2 : 1.03);
  });

  test.each(MODELS)('the graph of %s is as long for any batch, image and labels', (model) => {
    const small = networkOf({ model, batchSize: 1, imageSize: 64, labelsPerImage: 0 }).graph;
    const large = networkOf({ model, batchSize: 512, imageSize: [1280, 1920], labelsPerImage: 900 }).graph;
    expect([large.ops.length, large.storages.length]).toEqual([small.ops.length, small.storages.length]);
  });

  test.each(MODELS)('%s needs more for more labels, and gives every trainable weight a gradient', (model) => {
    const job: Job = { model, batchSize: 4, precision: 'amp-fp16' };
    const [empty, usual, crowded] = [0, 7.3, 300].map(
      (labelsPerImage) => measure({ ...job, labelsPerImage }).forwardBytes,
    );
    expect(usual).toBeGreaterThan(empty!);
    expect(crowded).toBeGreaterThan(usual!);

    const { graph, results } = networkOf(job);
    const reached = new Set([results.at(-1)]);
    for (const { inputs, outputs } of graph.ops.toReversed()) {
      if (outputs.some((output) => reached.has(output))) for (const x of inputs) if (x.needsGradient) reached.add(x);
    }
    expect(graph.parameters.filter((weight) => weight.needsGradient && !reached.has(weight))).toHaveLength(0);
  });

  test("a crowded data set makes the assigner's tensors the largest, and mmyolo's are five times as large", () => {
    const job: Job = { model: 'yolov8n', batchSize: 4, labelsPerImage: 50 };
    const pairs = 4 * 500 * 8400;
    expect(largestTensorBytes(job)).toBe(bytesOf({ shape: [pairs, 4], dtype: 'float' }));
    expect(largestTensorBytes({ ...job, trainer: 'mmengine' })).toBe(bytesOf({ shape: [pairs, 10], dtype: 'long' }));
  });
});

describe('YOLO trainers', () => {
  function validationOf(job: Job) {
    const simulation = new Simulation(setUp(job, findModel(job.model)), { capability: 8, multiprocessors: 108 });
    return simulation.validation!.graph.settings;
  }

  test.each<[Omit<Job, 'batchSize'>, string, number[]]>([
    [{ model: 'yolov5m6' }, 'fp16', [1344, 1344]],
    [{ model: 'yolov8n', imageSize: [384, 640], precision: 'fp32' }, 'fp32', [416, 672]],
    [{ model: 'yolor_p6', precision: 'fp32' }, 'fp16', [1280, 1280]],
  ])('%j validates at twice the batch, in %s, at %j', (job, precision, imageSize) => {
    expect(validationOf({ ...job, batchSize: 8 })).toMatchObject({ batchSize: 16, precision, imageSize });
  });

  test('oriented boxes validate at the same batch, and a classifier at the same size', () => {
    expect(validationOf({ model: 'yolo26n-obb', batchSize: 8 })).toMatchObject({
      batchSize: 8,
      imageSize: [1056, 1056],
    });
    expect(validationOf({ model: 'yolo26n-cls', batchSize: 8 })).toMatchObject({
      batchSize: 16,
      imageSize: [224, 224],
    });
  });

  test('each writes a change in its own syntax', () => {
    const { yolov5, yolor, ultralytics } = PROFILES;
    expect(yolov5.flags.model('yolov5s6')).toEqual(['--weights', 'yolov5s6.pt']);
    expect(yolov5.flags.optimizer('sgd-momentum')).toEqual(['--optimizer', 'SGD']);
    expect(yolor.flags.imageSize(960)).toEqual(['--img-size', '960', '960']);
    expect(ultralytics.flags.imageSize([384, 640])).toEqual(['imgsz=640']);
    expect(ultralytics.flags.precision('amp-fp16')).toEqual(['amp=True']);
    expect(ultralytics.flags.optimizer('adafactor')).toEqual([]);
  });
});
