// The head of YOLOv8 and later, and of the "u" models: each cell predicts classes, and how far each side of a box is.
import { softmax } from '../../graph/dense';
import { outputActivation, reduce } from '../../graph/elementwise';
import { sizeOf, type Tensor } from '../../graph/graph';
import { concat, copy, view } from '../../graph/layout';
import { channelsOf, pixelsOf } from '../../graph/spatial';
import { child, pointwise, type Unit } from '../image-layers';
import type { Pass } from '../model';
import { repeat, type Blocks } from './blocks';
import { SIDES, taskAlignedTerms, type Predictions } from './losses/task-aligned';
import { total } from './losses/terms';

const LEAST_BOX_CHANNELS = 16;
const MOST_CLASS_CHANNELS = 100;
/** What an end-to-end head keeps of an image: a box, a score and a class for so many. */
const DETECTIONS = { most: 300, values: SIDES + 2 };

export interface HeadOptions {
  /** For each side of a box. With one, the distance is predicted as it is. */
  bins: number;
  /** YOLO11 made the convolutions of the class branch separable. */
  isSeparable: boolean;
  /** YOLO26 trains a second copy of the branches, on detached features, to give each object one cell. */
  isEndToEnd: boolean;
}

/** What a head predicts beside boxes and classes. */
export interface Task {
  isRotated?: boolean;
  /** For each cell. */
  extras(branches: Branches): Tensor[];
  /** Runs what the copies of the branches share. */
  finish(blocks: Blocks, levels: Tensor[]): TaskEnd;
}

export interface TaskEnd {
  outputs: Tensor[];
  /** `extras` are batch x cells x values. */
  terms(extras: Tensor[], matches: number, isOneToOne: boolean): Tensor[];
}

export const DETECTION: Task = { extras: () => [], finish: () => ({ outputs: [], terms: () => [] }) };

/** One copy of the branches. A branch is a list with a module for each level. */
export class Branches {
  readonly #blocks: Blocks;
  readonly #levels: Tensor[];
  readonly #prefix: string;

  constructor(blocks: Blocks, levels: Tensor[], prefix: string) {
    this.#blocks = blocks;
    this.#levels = levels;
    this.#prefix = prefix;
  }

  /** The usual width of a branch. */
  width(least: number): number {
    return Math.max(channelsOf(this.#levels[0]!) >> 2, least);
  }

  /** Two layers of `hidden` channels and a prediction. Returns batch x channels x cells. */
  predict(name: string, channels: number, hidden: number, isSeparable = false): Tensor {
    const stem = this.#stem(hidden, isSeparable);
    return overCells(this.#each(name, this.#levels, (x) => pointwise('2', stem(x), channels)));
  }

  /** The same in two steps, for several predictions from one stem. */
  features(name: string, hidden: number): Tensor[] {
    return this.#each(name, this.#levels, this.#stem(hidden, false));
  }

  predictFrom(name: string, features: Tensor[], channels: number): Tensor {
    return overCells(this.#each(name, features, (x) => pointwise('', x, channels)));
  }

  #stem(hidden: number, isSeparable: boolean): Unit {
    const blocks = this.#blocks;
    const layer: Unit = isSeparable
      ? (x) => blocks.conv('1', blocks.depthwiseConv('0', x, channelsOf(x), 3), hidden)
      : (x) => blocks.conv('', x, hidden, 3);
    return (x) => repeat('', x, 2, layer);
  }

  #each(name: string, levels: Tensor[], unit: Unit): Tensor[] {
    return levels.map((x, i) => child(`${this.#prefix}${name}.${i}`, x, unit));
  }
}

export function anchorFreeHead(blocks: Blocks, levels: Tensor[], task: Task, options: HeadOptions): Pass {
  const { graph } = levels[0]!;
  const { bins, isSeparable, isEndToEnd } = options;
  const classes = graph.settings.classes!;
  const classChannels = Math.max(channelsOf(levels[0]!), Math.min(classes, MOST_CLASS_CHANNELS));
  const predict = (branches: Branches): Predictions => ({
    boxes: branches.predict('cv2', SIDES * bins, branches.width(Math.max(LEAST_BOX_CHANNELS, SIDES * bins))),
    scores: branches.predict('cv3', classes, classChannels, isSeparable),
    extras: task.extras(branches),
  });

  const copies = [predict(new Branches(blocks, levels, ''))];
  if (isEndToEnd) copies.push(predict(new Branches(blocks, levels.map(detach), 'one2one_')));
  const end = task.finish(blocks, levels);
  // The bins' positions are the weights of a convolution, and so are counted as parameters.
  if (bins > 1) graph.module('dfl.conv', () => graph.parameter([1, bins, 1, 1], { isFrozen: true }));

  const outputs = [...copies.flatMap(({ boxes, scores, extras }) => [boxes, scores, ...extras]), ...end.outputs];
  if (!graph.isTraining) outputs.push(decode(copies.at(-1)!, options));
  const termsOf = (predictions: Predictions, index: number): Tensor[] => {
    const matching = { isOneToOne: index > 0, isRotated: task.isRotated ?? false };
    return taskAlignedTerms(predictions, matching, (extras, matches) => end.terms(extras, matches, index > 0));
  };
  return { outputs, loss: () => total(copies.flatMap(termsOf)) };
}

export function detach(x: Tensor): Tensor {
  return x.graph.alias(x, x.shape, []);
}

function overCells(levels: Tensor[]): Tensor {
  const rows = levels.map((x) => view(x, [sizeOf(x, 0), channelsOf(x), pixelsOf(x)]));
  return concat(rows, 2);
}

function decode({ boxes, scores, extras }: Predictions, { bins, isEndToEnd }: HeadOptions): Tensor {
  const corners = reduce(bins > 1 ? softmax(copy(boxes)) : boxes, boxes.shape.with(1, SIDES));
  const all = concat([corners, outputActivation(scores), ...extras]);
  const values = DETECTIONS.values + channelsOf(all) - SIDES - channelsOf(scores);
  return isEndToEnd ? reduce(all, [sizeOf(all, 0), DETECTIONS.most, values]) : all;
}
