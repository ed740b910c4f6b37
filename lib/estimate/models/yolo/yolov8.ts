// YOLOv8, and YOLO11, which keeps its outline and changes its blocks.
import type { Tensor } from '../../graph/graph';
import { concat } from '../../graph/layout';
import { psaUnit } from './attention';
import { upsample, type Blocks } from './blocks';
import { scaleOf, type Scale } from './scale';

type Stage = (x: Tensor, channels: number) => Tensor;

export const YOLOV8_SCALES = {
  n: scaleOf(0.33, 0.25, 1024),
  s: scaleOf(0.33, 0.5, 1024),
  m: scaleOf(0.67, 0.75, 768),
  l: scaleOf(1, 1, 512),
  x: scaleOf(1, 1.25, 512),
};

export const YOLO11_SCALES = {
  n: scaleOf(0.5, 0.25, 1024),
  s: scaleOf(0.5, 0.5, 1024),
  m: scaleOf(0.5, 1, 512),
  l: scaleOf(1, 1, 512),
  x: scaleOf(1, 1.5, 512),
};

/** Returns the feature maps for the head, finest first. */
export function yolov8(blocks: Blocks, images: Tensor, scale: Scale): Tensor[] {
  const down: Stage = (x, channels) => blocks.conv(x, scale.channels(channels), 3, 2);
  const c2f = (x: Tensor, channels: number, repeats = 3, shortcut = false): Tensor =>
    blocks.c2f(x, scale.channels(channels), scale.repeats(repeats), blocks.unit({ shortcut, firstKernel: 3 }));

  const p2 = c2f(down(down(images, 64), 128), 128, 3, true);
  const p3 = c2f(down(p2, 256), 256, 6, true);
  const p4 = c2f(down(p3, 512), 512, 6, true);
  const p5 = blocks.sppf(c2f(down(p4, 1024), 1024, 3, true), scale.channels(1024));
  return neck([p3, p4, p5], down, c2f);
}

/** From size m up, Ultralytics nests every C3k2, whatever the file says. */
export function nestsEveryBlock(size: string): boolean {
  return ['m', 'l', 'x'].includes(size);
}

export function yolo11(blocks: Blocks, images: Tensor, scale: Scale, nestsAll: boolean): Tensor[] {
  const [repeats, widest] = [scale.repeats(2), scale.channels(1024)];
  const down: Stage = (x, channels) => blocks.conv(x, scale.channels(channels), 3, 2);
  const c3k2 = (x: Tensor, channels: number, isNested = false, expansion = 0.5): Tensor =>
    blocks.c2f(x, scale.channels(channels), repeats, blocks.c3kUnit(isNested || nestsAll), expansion);

  const p2 = c3k2(down(down(images, 64), 128), 256, false, 0.25);
  const p3 = c3k2(down(p2, 256), 512, false, 0.25);
  const p4 = c3k2(down(p3, 512), 512, true);
  const p5 = blocks.c2(blocks.sppf(c3k2(down(p4, 1024), 1024, true), widest), widest, repeats, psaUnit(blocks));
  return neck([p3, p4, p5], down, (x, channels) => c3k2(x, channels, channels === 1024));
}

function neck([p3, p4, p5]: [Tensor, Tensor, Tensor], down: Stage, fuse: Stage): Tensor[] {
  const middle = fuse(concat([upsample(p5), p4]), 512);
  const small = fuse(concat([upsample(middle), p3]), 256);
  const medium = fuse(concat([down(small, 256), middle]), 512);
  return [small, medium, fuse(concat([down(medium, 512), p5]), 1024)];
}
