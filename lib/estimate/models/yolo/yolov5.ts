import type { Tensor } from '../../graph/graph';
import { concat } from '../../graph/layout';
import { upsample, type Blocks } from './blocks';
import { scaleOf, type Scale } from './scale';

export const YOLOV5_SCALES = {
  n: scaleOf(0.33, 0.25),
  s: scaleOf(0.33, 0.5),
  m: scaleOf(0.67, 0.75),
  l: scaleOf(1, 1),
  x: scaleOf(1.33, 1.25),
};

type Stages = readonly (readonly [channels: number, repeats: number])[];

/** From a quarter of the image's size, each half as large as the one before. */
// prettier-ignore
export const YOLOV5_STAGES = {
  p5: [[128, 3], [256, 6], [512, 9], [1024, 3]],
  p6: [[128, 3], [256, 6], [512, 9], [768, 3], [1024, 3]],
} satisfies Record<string, Stages>;

/** Returns the feature maps for the head, finest first. */
export function yolov5(blocks: Blocks, images: Tensor, scale: Scale, stages: Stages): Tensor[] {
  const [residual, plain] = [blocks.unit(), blocks.unit({ shortcut: false })];
  const fuse = (parts: Tensor[], channels: number): Tensor =>
    blocks.c3(concat(parts), channels, scale.repeats(3), plain);
  const widths = stages.map(([channels]) => scale.channels(channels));

  let x = blocks.conv(images, scale.channels(64), 6, 2, { padding: 2 });
  const features = stages.map(([, repeats], i) => {
    x = blocks.c3(blocks.conv(x, widths[i]!, 3, 2), widths[i]!, scale.repeats(repeats), residual);
    return x;
  });
  x = blocks.sppf(x, widths.at(-1)!);

  const laterals: Tensor[] = [];
  for (let i = stages.length - 2; i >= 1; i--) {
    laterals[i] = blocks.conv(x, widths[i]!);
    x = fuse([upsample(laterals[i]!), features[i]!], widths[i]!);
  }
  const levels = [x];
  for (let i = 1; i < stages.length - 1; i++) {
    levels.push(fuse([blocks.conv(levels.at(-1)!, widths[i]!, 3, 2), laterals[i]!], widths[i + 1]!));
  }
  return levels;
}
