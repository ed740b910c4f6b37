// The head of YOLOv3, v4, v5 and YOLOR: each cell predicts a box, objectness and classes for each of its anchors.
import { outputActivation } from '../../graph/elementwise';
import { bytesOf, sizeOf, type Graph, type Tensor } from '../../graph/graph';
import { concat, copy } from '../../graph/layout';
import { areaOf, channelsOf } from '../../graph/spatial';
import { pointwise } from '../image-layers';
import type { Pass } from '../model';
import { upsample, type Blocks } from './blocks';
import { anchorLoss } from './losses/anchor';
import { prototypesOf, type Masks } from './prototypes';

const USUAL_ANCHORS = 3;
const BOX_AND_OBJECTNESS = 5;

export function predictionChannels(classes: number, anchors = USUAL_ANCHORS): number {
  return anchors * (classes + BOX_AND_OBJECTNESS);
}

export function anchorHead(blocks: Blocks, levels: Tensor[], masks: Masks | null, anchors = USUAL_ANCHORS): Pass {
  const { graph } = levels[0]!;
  const prototypes = masks && prototypesOf(blocks, levels[0]!, masks, upsample);
  const channels = predictionChannels(graph.settings.classes! + (masks?.count ?? 0), anchors);
  const grids = levels.map((x, i) => byAnchor(pointwise(`m.${i}`, x, channels), anchors));
  graph.hold(...levels);
  return anchorPass(graph, grids, prototypes);
}

/** To batch x anchors x height x width x values. That takes a copy forward, and another of the gradient. */
export function byAnchor(x: Tensor, anchors = USUAL_ANCHORS): Tensor {
  const { graph } = x;
  const output = graph.result([sizeOf(x, 0), anchors, ...areaOf(x), channelsOf(x) / anchors], x.dtype, [x]);
  // mmyolo copies out boxes, objectness and classes apart, and each one's gradient is padded to the whole.
  const backwardScratchBytes = graph.habits.usesMmyolo ? bytesOf(x) : 0;
  return graph.run({ inputs: [x], outputs: [output], backwardScratchBytes });
}

export function anchorPass(graph: Graph, grids: Tensor[], prototypes: Tensor | null = null): Pass {
  const outputs = prototypes ? [...grids, prototypes] : [...grids];
  if (!graph.isTraining) outputs.push(concat(grids.map(decode)));
  return { outputs, loss: () => anchorLoss(grids, prototypes) };
}

function decode(grid: Tensor): Tensor {
  const [batch, anchors, height, width, values] = grid.shape as [number, number, number, number, number];
  return copy(outputActivation(grid), [batch, anchors * height * width, values]);
}
