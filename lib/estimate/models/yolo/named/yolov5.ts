import type { Body, Scale } from './rows';

export const YOLOV5_SCALES: readonly Scale[] = [
  [0.33, 0.25, 1024],
  [0.33, 0.5, 1024],
  [0.67, 0.75, 1024],
  [1, 1, 1024],
  [1.33, 1.25, 1024],
];

const REPEATS = [3, 6, 9, 3, 3];

/** A P6 model has a fourth, coarser level. */
export function yolov5(isP6: boolean): Body {
  const widths = [128, 256, 512, ...(isP6 ? [768] : []), 1024];
  return (rows) => {
    const fuse = (stage: number): number => rows.add('C3', [widths[stage], false], 3);
    rows.add('Conv', [64, 6, 2, 2]);
    const features = widths.map((channels, stage) => {
      rows.down(channels);
      return rows.add('C3', [channels], REPEATS[stage]);
    });
    rows.add('SPPF', [1024]);

    const laterals: number[] = [];
    let finest = 0;
    for (let stage = widths.length - 2; stage >= 1; stage--) {
      laterals[stage] = rows.conv(widths[stage]!);
      rows.up(features[stage]!);
      finest = fuse(stage);
    }
    const levels = [finest];
    for (let stage = 1; stage < widths.length - 1; stage++) {
      rows.down(widths[stage]!, laterals[stage]);
      levels.push(fuse(stage + 1));
    }
    return levels;
  };
}
