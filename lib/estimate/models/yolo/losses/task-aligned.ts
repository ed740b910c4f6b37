// The loss of Ultralytics and of mmyolo's YOLOv8.
import { autocastDown, cast } from '../../../graph/casts';
import { softmax } from '../../../graph/dense';
import { sizeOf, type Tensor } from '../../../graph/graph';
import { copy } from '../../../graph/layout';
import { assignTargets, TOP_CELLS } from './assigner';
import { labelsInBatch } from './labels';
import { binaryCrossEntropy, maskLoss, matchedRows, total } from './terms';

export interface Segments {
  coefficients: Tensor;
  prototypes: Tensor;
}

/** The predictions are batch x values x cells. */
export function taskAlignedLoss(boxes: Tensor, scores: Tensor, segments: Segments | null): Tensor {
  const { graph } = boxes;
  const coefficients = segments && byCell(segments.coefficients);
  const [distributions, logits] = [byCell(boxes), byCell(scores)];
  const corners = expectedCorners(distributions);
  const targets = assignTargets(logits);
  const matches = Math.max(1, Math.min(TOP_CELLS * labelsInBatch(graph), sizeOf(logits, 0) * sizeOf(logits, 1)));
  const terms = [
    binaryCrossEntropy(logits, graph.habits.usesMmyolo ? targets : cast(targets, logits.dtype)),
    matchedRows(corners, matches),
    softmax(matchedRows(distributions, matches)),
  ];
  graph.hold(logits, distributions, targets);
  if (segments) terms.push(maskLoss(segments.prototypes, [matchedRows(coefficients!, matches)]));
  return total(terms);
}

function byCell(x: Tensor): Tensor {
  return copy(x, [sizeOf(x, 0), sizeOf(x, 2), sizeOf(x, 1)]);
}

function expectedCorners(distributions: Tensor): Tensor {
  const { graph, shape } = distributions;
  const inputs = [autocastDown(softmax(distributions))];
  return graph.run({ inputs, outputs: [graph.result(shape.with(2, 4), 'float', inputs)], usesBlas: true });
}
