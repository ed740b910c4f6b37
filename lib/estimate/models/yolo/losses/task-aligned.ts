// The loss of Ultralytics and of mmyolo's YOLOv8.
import { autocastDown, cast } from '../../../graph/casts';
import { softmax } from '../../../graph/dense';
import { sizeOf, type Tensor } from '../../../graph/graph';
import { copy } from '../../../graph/layout';
import { assignTargets, TOP_CELLS } from './assigner';
import { labelsInBatch } from './labels';
import { binaryCrossEntropy, matchedRows } from './terms';

export const SIDES = 4;

/** Each is batch x values x cells. */
export interface Predictions {
  boxes: Tensor;
  scores: Tensor;
  /** A task's own: mask coefficients, keypoints or angles. */
  extras: Tensor[];
}

export interface Matching {
  /** A label ends with one cell, as a head needs that does without non-maximum suppression. */
  isOneToOne: boolean;
  isRotated: boolean;
}

/** `extraTerms` gets the extras as batch x cells x values, and the number of cells that have a label. */
export function taskAlignedTerms(
  { boxes, scores, extras }: Predictions,
  { isOneToOne, isRotated }: Matching,
  extraTerms: (extras: Tensor[], matches: number) => Tensor[],
): Tensor[] {
  const { graph } = boxes;
  const extrasByCell = extras.map(byCell);
  const [sides, logits] = [byCell(boxes), byCell(scores)];
  const hasBins = sizeOf(sides, 2) > SIDES;
  const corners = hasBins ? expectedCorners(sides) : sides;
  const targets = assignTargets(logits, isRotated);
  const wanted = (isOneToOne ? 1 : TOP_CELLS) * labelsInBatch(graph);
  const matches = Math.max(1, Math.min(wanted, sizeOf(logits, 0) * sizeOf(logits, 1)));
  const terms = [
    binaryCrossEntropy(logits, graph.habits.usesMmyolo ? targets : cast(targets, logits.dtype)),
    matchedRows(corners, matches),
    ...(hasBins ? [softmax(matchedRows(sides, matches))] : []),
  ];
  graph.hold(logits, sides, targets);
  terms.push(...extraTerms(extrasByCell, matches));
  graph.hold(...extrasByCell);
  return terms;
}

function byCell(x: Tensor): Tensor {
  return copy(x, [sizeOf(x, 0), sizeOf(x, 2), sizeOf(x, 1)]);
}

function expectedCorners(distributions: Tensor): Tensor {
  const { graph, shape } = distributions;
  const inputs = [autocastDown(softmax(distributions))];
  return graph.run({ inputs, outputs: [graph.result(shape.with(2, SIDES), 'float', inputs)], usesBlas: true });
}
