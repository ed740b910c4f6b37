import type { Catalog, Model } from '../model';
import { COCO_CLASSES } from './detector';
import { MISH_NOTE, modelFromDarknet } from './files/darknet';
import { modelFromYaml } from './files/yaml';
import { Rows, type Body, type Scale } from './named/rows';
import { yolov3, yolov3Tiny } from './named/yolov3';
import { yolorP6, yolov4 } from './named/yolov4';
import { yolov5, YOLOV5_SCALES } from './named/yolov5';
import { classifierBody, detectorBody, GENERATIONS, type Generation } from './named/yolov8';

/** A head, with the classes and image size that its published weights were trained on. */
interface Ending {
  module: string;
  /** After the classes. */
  args?: readonly unknown[];
  classes?: number;
  imageSize?: number;
}

const SIZES = ['n', 's', 'm', 'l', 'x'];
const ANCHORS = 3;
const DETECT: Ending = { module: 'Detect' };
const ANCHORED: Ending = { module: 'Detect', args: [ANCHORS] };
const P6 = { imageSize: 1280 };

const ULTRALYTICS = Object.entries(GENERATIONS).flatMap(([prefix, generation]) => tasksOf(prefix, generation));

export const YOLOS: Catalog = Object.fromEntries([
  ...sizesOf('yolov5', '', YOLOV5_SCALES, yolov5(false), ANCHORED),
  ...sizesOf('yolov5', '-seg', YOLOV5_SCALES, yolov5(false), { module: 'Segment', args: [ANCHORS, 32, 256] }),
  ...sizesOf('yolov5', '6', YOLOV5_SCALES, yolov5(true), { ...ANCHORED, ...P6 }),
  ...sizesOf('yolov5', 'u', YOLOV5_SCALES, yolov5(false), DETECT),
  ...sizesOf('yolov5', '6u', YOLOV5_SCALES, yolov5(true), { ...DETECT, ...P6 }),
  ...ULTRALYTICS,
  ...ULTRALYTICS.filter(([name]) => name.startsWith('yolo11')).map(([name, model]): Entry => [
    name.replace('yolo', 'yolov'),
    model,
  ]),
  entryOf('yolov3', ['yolov3-tiny'], yolov3(false), ANCHORED),
  entryOf('yolov3-spp', ['yolov3', 'yolov3-tiny'], yolov3(true), ANCHORED),
  entryOf('yolov3-tiny', [], yolov3Tiny, ANCHORED),
  darknetEntry('yolov4', yolov4, [MISH_NOTE]),
  darknetEntry('yolor_p6', yolorP6, []),
]);

type Entry = [name: string, build: () => Model];

function tasksOf(prefix: string, generation: Generation): Entry[] {
  const { scales, classifierScales = scales, keys, headSuffix = '' } = generation;
  const endings: Record<string, Ending> = {
    '': DETECT,
    '-seg': { module: `Segment${headSuffix}` },
    '-pose': { module: `Pose${headSuffix}`, classes: 1 },
    '-obb': { module: `OBB${headSuffix}`, classes: 15, imageSize: 1024 },
  };
  return [
    ...Object.entries(endings).flatMap(([suffix, ending]) =>
      sizesOf(prefix, suffix, scales, detectorBody(generation), ending, keys),
    ),
    ...sizesOf(prefix, '-cls', classifierScales, classifierBody(generation), { module: 'Classify', classes: 1000 }),
  ];
}

function sizesOf(
  prefix: string,
  suffix: string,
  scales: readonly Scale[],
  body: Body,
  ending: Ending,
  keys = {},
): Entry[] {
  const names = SIZES.map((size) => `${prefix}${size}${suffix}`);
  return SIZES.map((size, i) =>
    entryOf(names[i]!, names.slice(0, i).reverse(), body, ending, {
      ...keys,
      scale: size,
      scales: { [size]: scales[i] },
    }),
  );
}

function entryOf(name: string, smaller: string[], body: Body, ending: Ending, keys = {}): Entry {
  const { module, args = [], classes = COCO_CLASSES, imageSize } = ending;
  const build = (): Model => {
    const rows = new Rows();
    const head = [[body(rows), 1, module, [classes, ...args]]];
    const model = modelFromYaml({ depth_multiple: 1, width_multiple: 1, ...keys, backbone: rows.list, head });
    return { ...model, name, smaller, defaults: { ...model.defaults, ...(imageSize && { imageSize }) } };
  };
  return [name, build];
}

/** Hundreds of sections are slow to read, so they are read once. */
function darknetEntry(name: string, write: () => string, notes: string[]): Entry {
  let model: Model | undefined;
  return [name, () => (model ??= { ...modelFromDarknet(write()), name, notes })];
}
