// A segmentation model draws each object's mask as a weighted sum of a few prototypes.
import type { Tensor } from '../../graph/graph';
import { child, type Unit } from '../image-layers';
import type { Blocks } from './blocks';

export interface Masks {
  count: number;
  /** Of the layers that make the prototypes. */
  channels: number;
}

export function prototypesOf(blocks: Blocks, finest: Tensor, { count, channels }: Masks, enlarge: Unit): Tensor {
  const enlarged = child('proto.upsample', blocks.conv('proto.cv1', finest, channels, 3), enlarge);
  return blocks.conv('proto.cv3', blocks.conv('proto.cv2', enlarged, channels, 3), count);
}
