import { add, multiply, outputActivation } from '../../../graph/elementwise';
import { sizeOf, type Tensor } from '../../../graph/graph';
import { areaOf, channelsOf, convTranspose2d, interpolate } from '../../../graph/spatial';
import { pointwise } from '../../image-layers';
import { detach, type Task, type TaskEnd } from '../anchor-free-head';
import { repeat, type Blocks } from '../blocks';
import { make } from '../losses/assigner';
import { binaryCrossEntropy, maskLoss, matchedRows, total } from '../losses/terms';
import { prototypesOf, type Masks } from '../prototypes';

export function segmentation(masks: Masks): Task {
  return {
    extras: (branches) => [branches.predict('cv4', masks.count, branches.width(masks.count))],
    finish: (blocks, levels) => endWith([enlargedPrototypes(blocks, levels[0]!, masks)]),
  };
}

/** YOLO26 draws its prototypes from every level, and while it trains also scores each pixel's class. */
export function fusedSegmentation(masks: Masks): Task {
  const { channels } = masks;
  return {
    ...segmentation(masks),
    finish(blocks, [finest, ...coarser]) {
      const { graph } = finest!;
      const refine = (x: Tensor, i: number): Tensor =>
        interpolate(blocks.conv(`proto.feat_refine.${i}`, x, channelsOf(finest!)), areaOf(finest!));
      const fused = coarser.reduce((sum, x, i) => add(sum, refine(x, i)), finest!);
      const outputs = [enlargedPrototypes(blocks, blocks.conv('proto.feat_fuse', fused, channels, 3), masks)];
      if (graph.isTraining) {
        const hidden = repeat('proto.semseg', fused, 2, (x) => blocks.conv('', x, channels, 3));
        outputs.push(pointwise('proto.semseg.2', hidden, graph.settings.classes!));
      }
      return endWith(outputs);
    },
  };
}

function enlargedPrototypes(blocks: Blocks, x: Tensor, masks: Masks): Tensor {
  return prototypesOf(blocks, x, masks, (y) => convTranspose2d(y, masks.channels, 2));
}

/** `outputs` are the prototypes, and perhaps the pixels' scores. */
function endWith(outputs: Tensor[]): TaskEnd {
  return {
    outputs,
    terms([coefficients], matches, isOneToOne) {
      const [prototypes, pixelScores] = isOneToOne ? outputs.map(detach) : outputs;
      const terms = [maskLoss(prototypes!, [matchedRows(coefficients!, matches)])];
      return pixelScores ? [...terms, pixelLoss(pixelScores, prototypes!)] : terms;
    },
  };
}

/** Cross-entropy and Dice, against one-hot targets that are first made at the size of the prototypes. */
function pixelLoss(scores: Tensor, prototypes: Tensor): Tensor {
  const { graph } = scores;
  const shape = prototypes.shape.with(1, sizeOf(scores, 1));
  const whole = make(graph, shape, 'float', [make(graph, shape, 'long')]);
  const targets = make(graph, scores.shape, 'float', [whole]);
  const loss = total([binaryCrossEntropy(scores, targets), multiply(outputActivation(scores), targets)]);
  graph.hold(whole);
  return loss;
}
