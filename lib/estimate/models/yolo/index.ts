import type { Tensor } from '../../graph/graph';
import { imageBatch, type Catalog, type Model, type Pass } from '../model';
import { anchorFreeHead } from './anchor-free-head';
import { anchorHead } from './anchor-head';
import { Blocks } from './blocks';
import { detectorDefaults } from './detector';
import { masksAt, type Masks } from './prototypes';
import type { Scale } from './scale';
import { yolov3, yolov3Tiny } from './yolov3';
import { MISH_NOTE, yolorP6, yolov4 } from './yolov4';
import { yolov5, YOLOV5_SCALES, YOLOV5_STAGES } from './yolov5';
import { nestsEveryBlock, yolo11, YOLO11_SCALES, yolov8, YOLOV8_SCALES } from './yolov8';

const SIZES = ['n', 's', 'm', 'l', 'x'] as const;
type Size = (typeof SIZES)[number];

interface Family {
  usualTrainer: Model['usualTrainer'];
  scales: Readonly<Record<Size, Scale>>;
  /** It has a fourth, coarser level, and is trained on larger images. */
  isP6?: boolean;
  body(images: Tensor, scale: Scale, size: Size): Tensor[];
  head(levels: Tensor[], masks: Masks | null): Pass;
}

const blocks = new Blocks();

const V5: Family = {
  usualTrainer: 'yolov5',
  scales: YOLOV5_SCALES,
  body: (images, scale) => yolov5(blocks, images, scale, YOLOV5_STAGES.p5),
  head: (levels, masks) => anchorHead(blocks, levels, masks),
};
const V5_P6: Family = { ...V5, isP6: true, body: (images, scale) => yolov5(blocks, images, scale, YOLOV5_STAGES.p6) };
const ANCHOR_FREE: Pick<Family, 'usualTrainer' | 'head'> = {
  usualTrainer: 'ultralytics',
  head: (levels, masks) => anchorFreeHead(blocks, levels, masks),
};
const V8: Family = { ...ANCHOR_FREE, scales: YOLOV8_SCALES, body: (images, scale) => yolov8(blocks, images, scale) };
const V11: Family = {
  usualTrainer: 'ultralytics',
  scales: YOLO11_SCALES,
  body: (images, scale, size) => yolo11(blocks, images, scale, nestsEveryBlock(size)),
  head: (levels, masks) => anchorFreeHead(blocks, levels, masks, true),
};

const YOLO11S = { ...sizesOf('yolo11', '', V11), ...sizesOf('yolo11', '-seg', V11) };

export const YOLOS: Catalog = {
  ...sizesOf('yolov5', '', V5),
  ...sizesOf('yolov5', '-seg', V5),
  ...sizesOf('yolov5', '6', V5_P6),
  ...sizesOf('yolov5', 'u', { ...V5, ...ANCHOR_FREE }),
  ...sizesOf('yolov5', '6u', { ...V5_P6, ...ANCHOR_FREE }),
  ...sizesOf('yolov8', '', V8),
  ...sizesOf('yolov8', '-seg', V8),
  ...YOLO11S,
  ...Object.fromEntries(Object.entries(YOLO11S).map(([name, model]) => [name.replace('yolo', 'yolov'), model])),
  yolov3: () => v3('yolov3', ['yolov3-tiny'], (images) => yolov3(blocks, images, false)),
  'yolov3-spp': () => v3('yolov3-spp', ['yolov3', 'yolov3-tiny'], (images) => yolov3(blocks, images, true)),
  'yolov3-tiny': () => v3('yolov3-tiny', [], (images) => yolov3Tiny(blocks, images)),
  yolov4: () => ({ ...detector('yolov4', 'yolor', 608), notes: [MISH_NOTE], forward: yolov4 }),
  yolor_p6: () => ({ ...detector('yolor_p6', 'yolor', 1280, 64), forward: yolorP6 }),
};

function sizesOf(prefix: string, suffix: string, family: Family): Catalog {
  const names = SIZES.map((size) => `${prefix}${size}${suffix}`);
  const modelOf = (size: Size, index: number): Model => {
    const scale = family.scales[size];
    const masks = suffix === '-seg' ? masksAt(scale) : null;
    return {
      ...detector(names[index]!, family.usualTrainer, family.isP6 ? 1280 : 640, family.isP6 ? 64 : 32),
      smaller: names.slice(0, index).reverse(),
      forward: (graph) => family.head(family.body(imageBatch(graph), scale, size), masks),
    };
  };
  return Object.fromEntries(SIZES.map((size, index) => [names[index]!, () => modelOf(size, index)]));
}

function v3(name: string, smaller: string[], body: (images: Tensor) => Tensor[]): Model {
  return { ...detector(name, 'yolov5', 640), smaller, forward: (graph) => V5.head(body(imageBatch(graph)), null) };
}

function detector(name: string, usualTrainer: Model['usualTrainer'], imageSize: number, imageStride = 32) {
  return { name, usualTrainer, defaults: detectorDefaults(imageSize), imageStride };
}
