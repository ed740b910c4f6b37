import { crossEntropy, softmax } from '../../../graph/dense';
import { sizeOf, type Tensor } from '../../../graph/graph';
import { concat } from '../../../graph/layout';
import { classifier } from '../../../graph/projection';
import { globalPool } from '../../image-layers';
import type { Pass } from '../../model';
import type { Blocks } from '../blocks';

const CHANNELS = 1280;

export function classifyHead(blocks: Blocks, levels: Tensor[]): Pass {
  const x = levels.length > 1 ? concat(levels) : levels[0]!;
  const { graph } = x;
  const logits = classifier('linear', globalPool(blocks.conv('conv', x, CHANNELS)), graph.settings.classes!);
  const labels = graph.input([sizeOf(logits, 0)], 'long');
  return { outputs: graph.isTraining ? [logits] : [softmax(logits), logits], loss: () => crossEntropy(logits, labels) };
}
