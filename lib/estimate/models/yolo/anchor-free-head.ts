// The head of YOLOv8, YOLO11 and the "u" models: each cell predicts classes, and a distribution for each side of a box.
import { softmax } from '../../graph/dense';
import { outputActivation, reduce } from '../../graph/elementwise';
import { sizeOf, type Tensor } from '../../graph/graph';
import { concat, copy, view } from '../../graph/layout';
import { channelsOf, convTranspose2d, pixelsOf } from '../../graph/spatial';
import type { Pass } from '../model';
import { predict } from './anchor-head';
import { repeat, type Blocks, type Unit } from './blocks';
import { taskAlignedLoss } from './losses/task-aligned';
import { prototypesOf, type Masks } from './prototypes';

const SIDES = 4;
const BINS = 16;
const MOST_CLASS_CHANNELS = 100;

/** YOLO11 made the convolutions of the class branch separable. */
export function anchorFreeHead(blocks: Blocks, levels: Tensor[], masks: Masks | null, isSeparable = false): Pass {
  const finest = levels[0]!;
  const { graph } = finest;
  const classes = graph.settings.classes!;
  const dense = (hidden: number): Unit => {
    return (x) => blocks.conv(x, hidden, 3);
  };
  const separable = (hidden: number): Unit => {
    return (x) => blocks.conv(blocks.depthwiseConv(x, channelsOf(x), 3), hidden);
  };
  const branch = (channels: number, unit: Unit): Tensor =>
    concat(
      levels.map((x) => view(predict(repeat(x, 2, unit), channels), [sizeOf(x, 0), channels, pixelsOf(x)])),
      2,
    );

  const classChannels = Math.max(channelsOf(finest), Math.min(classes, MOST_CLASS_CHANNELS));
  const boxes = branch(SIDES * BINS, dense(Math.max(channelsOf(finest) >> 2, SIDES * BINS)));
  const scores = branch(classes, (isSeparable ? separable : dense)(classChannels));
  const segments = masks && {
    coefficients: branch(masks.count, dense(Math.max(channelsOf(finest) >> 2, masks.count))),
    prototypes: prototypesOf(blocks, finest, masks, (x) => convTranspose2d(x, masks.channels, 2)),
  };
  // The bins' positions are the weights of a convolution, and so are counted as parameters.
  graph.parameter([1, BINS, 1, 1], { isFrozen: true });

  const outputs = [boxes, scores, ...(segments ? [segments.coefficients, segments.prototypes] : [])];
  if (!graph.isTraining) {
    const corners = reduce(softmax(copy(boxes)), boxes.shape.with(1, SIDES));
    outputs.push(concat([corners, outputActivation(scores), ...(segments ? [segments.coefficients] : [])]));
  }
  graph.hold(...levels);
  return { outputs, loss: () => taskAlignedLoss(boxes, scores, segments) };
}
