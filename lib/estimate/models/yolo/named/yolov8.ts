// YOLOv8, and YOLO11, 12 and 26, which keep its outline and change its blocks.
import type { Body, Rows, Scale } from './rows';

type Layer = readonly [module: string, args: readonly unknown[], repeats?: number];

export interface Generation {
  scales: readonly Scale[];
  /** A classifier's, if they differ. */
  classifierScales?: readonly Scale[];
  /** After each halving, from a quarter of the image's size on. */
  stages: readonly Layer[];
  /** A classifier goes without it. */
  pyramid?: Layer;
  attention?: Layer;
  /** After each join of two levels. */
  fuse(channels: number): Layer;
  /** More keys of its .yaml. */
  keys?: object;
  /** What the names of its heads end in, but for Detect. */
  headSuffix?: string;
}

const WIDEST = 1024;

const V8_SCALES: readonly Scale[] = [
  [0.33, 0.25, 1024],
  [0.33, 0.5, 1024],
  [0.67, 0.75, 768],
  [1, 1, 512],
  [1, 1.25, 512],
];

const V8: Generation = {
  scales: V8_SCALES,
  classifierScales: V8_SCALES.map(([depth, width]) => [depth, width, WIDEST]),
  stages: [3, 6, 6, 3].map((repeats, stage) => ['C2f', [128 << stage, true], repeats]),
  pyramid: ['SPPF', [WIDEST]],
  fuse: (channels) => ['C2f', [channels], 3],
};

const NARROW_STAGES = [256, 512].map((channels): Layer => ['C3k2', [channels, false, 0.25], 2]);
const nested = (channels: number): Layer => ['C3k2', [channels, true], 2];

const V11: Generation = {
  scales: [
    [0.5, 0.25, 1024],
    [0.5, 0.5, 1024],
    [0.5, 1, 512],
    [1, 1, 512],
    [1, 1.5, 512],
  ],
  stages: [...NARROW_STAGES, nested(512), nested(WIDEST)],
  pyramid: ['SPPF', [WIDEST]],
  attention: ['C2PSA', [WIDEST], 2],
  fuse: (channels) => ['C3k2', [channels, channels === WIDEST], 2],
};

const V12: Generation = {
  scales: V11.scales,
  stages: [...NARROW_STAGES, ['A2C2f', [512, true, 4], 4], ['A2C2f', [WIDEST, true, 1], 4]],
  fuse: (channels) => (channels === WIDEST ? nested(WIDEST) : ['A2C2f', [channels, false, 1], 2]),
};

const V26: Generation = {
  ...V11,
  pyramid: ['SPPF', [WIDEST, 5, 3, true]],
  fuse: (channels) => (channels === WIDEST ? ['C3k2', [WIDEST, true, 0.5, true]] : nested(channels)),
  keys: { end2end: true, reg_max: 1 },
  headSuffix: '26',
};

export const GENERATIONS = { yolov8: V8, yolo11: V11, yolo12: V12, yolo26: V26 };

export function classifierBody(generation: Generation): Body {
  return (rows) => backbone(rows, generation, [generation.attention]).slice(-1);
}

export function detectorBody(generation: Generation): Body {
  return (rows) => {
    const [, p3, p4, p5] = backbone(rows, generation, [generation.pyramid, generation.attention]);
    const fuse = (channels: number): number => rows.add(...generation.fuse(channels));
    rows.up(p4!);
    const middle = fuse(512);
    rows.up(p3!);
    const small = fuse(256);
    rows.down(256, middle);
    const medium = fuse(512);
    rows.down(512, p5);
    return [small, medium, fuse(WIDEST)];
  };
}

/** Returns the place of each stage's end. `tail` lengthens the last. */
function backbone(rows: Rows, { stages }: Generation, tail: (Layer | undefined)[]): number[] {
  rows.down(64);
  const ends = stages.map((layer, stage) => {
    rows.down(128 << stage);
    return rows.add(...layer);
  });
  for (const layer of tail) if (layer) ends[ends.length - 1] = rows.add(...layer);
  return ends;
}
