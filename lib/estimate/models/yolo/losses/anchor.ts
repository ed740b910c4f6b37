// The loss of YOLOv5 and YOLOR. mmyolo's makes the same tensors, with their dimensions in another order.
import { cast } from '../../../graph/casts';
import { elementsOf, sizeOf, type Tensor } from '../../../graph/graph';
import { slice } from '../../../graph/layout';
import { labelsInBatch } from './labels';
import { binaryCrossEntropy, maskLoss, matchedRows, total } from './terms';

/** AutoAnchor reports that a COCO label has the shape of 4.27 of the 9 anchors. */
const MATCHING_SHARE = 4.27 / 9;
/** A label is given to its own cell and the two nearest. */
const CELLS_PER_MATCH = 3;

/** Each of `grids` is batch x anchors x height x width x values. */
export function anchorLoss(grids: readonly Tensor[], prototypes: Tensor | null): Tensor {
  const { graph } = grids[0]!;
  const zeros = ({ shape, dtype }: Tensor): Tensor => graph.run({ inputs: [], outputs: [graph.result(shape, dtype)] });
  const matched: Tensor[] = [];
  const terms = grids.flatMap((given) => {
    const grid = !graph.isTraining && graph.habits.validation?.hasFloatLoss ? cast(given, 'float') : given;
    const cells = grid.shape.slice(0, -1);
    const matches = Math.ceil(labelsInBatch(graph) * sizeOf(grid, 1) * MATCHING_SHARE * CELLS_PER_MATCH);
    const rows = matchedRows(grid, Math.max(1, matches));
    const classes = binaryCrossEntropy(rows, zeros(rows));
    const objectness = slice(grid, [elementsOf(cells)]);
    matched.push(rows);
    return [classes, binaryCrossEntropy(objectness, zeros(objectness))];
  });
  return total(prototypes ? [...terms, maskLoss(prototypes, matched)] : terms);
}
