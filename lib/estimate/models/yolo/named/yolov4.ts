// YOLOv4 and its descendant YOLOR, written as the sections of a darknet .cfg.
import { predictionChannels } from '../anchor-head';
import { COCO_CLASSES } from '../detector';

const ANCHORS = 3;
const PREDICTED = predictionChannels(COCO_CLASSES, ANCHORS);

/** Each method adds sections that go on from the one before, and returns the place of the last. */
class Sections {
  text: string;
  activation: string;
  #count = 0;

  constructor(imageSize: number, activation: string) {
    this.text = `[net]\nwidth=${imageSize}\nheight=${imageSize}\n`;
    this.activation = activation;
  }

  add(type: string, options: Record<string, number | string> = {}): number {
    this.text += `[${type}]\n`;
    for (const [key, value] of Object.entries(options)) this.text += `${key}=${value}\n`;
    return this.#count++;
  }

  conv(filters: number, size = 1, stride = 1): number {
    return this.add('convolutional', {
      filters,
      size,
      stride,
      pad: 1,
      batch_normalize: 1,
      activation: this.activation,
    });
  }

  route(...layers: number[]): number {
    return this.add('route', { layers: layers.join() });
  }

  /** Narrow 1 x 1 and wide 3 x 3 convolutions in turn. */
  alternate(count: number, narrow: number, wide = narrow): number {
    for (let i = 0; i < count; i++) this.conv(i % 2 === 0 ? narrow : wide, i % 2 === 0 ? 1 : 3);
    return this.#count - 1;
  }

  residuals(repeats: number, channels: number, hidden = channels): void {
    for (let i = 0; i < repeats; i++) {
      this.alternate(2, hidden, channels);
      this.add('shortcut', { from: -3 });
    }
  }

  /** Joins what `deep` makes of the section before with one convolution of it. */
  crossStage(hidden: number, channels: number, deep: () => unknown): number {
    const passed = this.conv(hidden);
    this.route(passed - 1);
    deep();
    this.route(-1, passed);
    return this.conv(channels);
  }

  pyramid(): number {
    const source = this.#count - 1;
    const pools = [5, 9, 13].map((size, i) => {
      if (i > 0) this.route(source);
      return this.add('maxpool', { size });
    });
    return this.route(...pools.reverse(), source);
  }

  up(channels: number, finer: number): number {
    this.conv(channels);
    const enlarged = this.add('upsample');
    this.route(finer);
    return this.route(this.conv(channels), enlarged);
  }

  predict(): number {
    return this.add('convolutional', { filters: PREDICTED, activation: 'linear' });
  }

  yolo(): number {
    return this.add('yolo', { classes: COCO_CLASSES, num: ANCHORS });
  }
}

export function yolov4(): string {
  const cfg = new Sections(608, 'mish');
  cfg.conv(32, 3);
  const [, , p3, p4] = [1, 2, 8, 8, 4].map((repeats, stage) => {
    const channels = 64 << stage;
    const hidden = Math.max(64, channels / 2);
    cfg.conv(channels, 3, 2);
    return cfg.crossStage(hidden, channels, () => {
      cfg.conv(hidden);
      cfg.residuals(repeats, hidden, channels / 2);
      cfg.conv(hidden);
    });
  });

  cfg.activation = 'leaky';
  cfg.alternate(3, 512, 1024);
  cfg.pyramid();
  const top5 = cfg.alternate(3, 512, 1024);
  cfg.up(256, p4!);
  const top4 = cfg.alternate(5, 256, 512);
  cfg.up(128, p3!);
  [top4, top5, undefined].forEach((coarser, i) => {
    const channels = 128 << i;
    const level = cfg.alternate(6, channels, 2 * channels) - 1;
    cfg.predict();
    cfg.yolo();
    if (coarser === undefined) return;
    cfg.route(level);
    cfg.route(cfg.conv(2 * channels, 3, 2), coarser);
  });
  return cfg.text;
}

export function yolorP6(): string {
  const cfg = new Sections(1280, 'silu');
  const widths = [128, 192, 256, 320];
  const fuse = (channels: number): number => {
    cfg.conv(channels);
    return cfg.crossStage(channels, channels, () => cfg.alternate(6, channels));
  };
  cfg.add('reorg');
  cfg.conv(64, 3);
  const [, ...features] = [3, 7, 7, 3, 3].map((repeats, stage) => {
    const hidden = 64 * (stage + 1);
    cfg.conv(2 * hidden, 3, 2);
    return cfg.crossStage(hidden, 2 * hidden, () => {
      cfg.conv(hidden);
      cfg.residuals(repeats, hidden);
    });
  });

  const levels: number[] = [];
  levels[3] = cfg.crossStage(320, 320, () => {
    cfg.alternate(3, 320);
    cfg.pyramid();
    cfg.alternate(2, 320);
  });
  for (const i of [2, 1, 0]) {
    cfg.up(widths[i]!, features[i]!);
    levels[i] = fuse(widths[i]!);
  }
  for (const i of [1, 2, 3]) {
    cfg.route(cfg.conv(widths[i]!, 3, 2), levels[i]!);
    levels[i] = fuse(widths[i]!);
  }

  const shifts = widths.map((channels) => cfg.add('implicit_add', { filters: 2 * channels }));
  const factors = widths.map(() => cfg.add('implicit_mul', { filters: PREDICTED }));
  widths.forEach((channels, i) => {
    cfg.route(levels[i]!);
    cfg.conv(2 * channels, 3);
    cfg.add('shift_channels', { from: shifts[i]! });
    cfg.predict();
    cfg.add('control_channels', { from: factors[i]! });
    cfg.yolo();
  });
  return cfg.text;
}
