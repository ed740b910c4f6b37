// YOLOv3 as ultralytics/yolov3 has it.
import type { Body, Rows } from './rows';

export function yolov3(hasSpp: boolean): Body {
  return (rows) => {
    const plain = (channels: number, repeats = 1): number => rows.add('Bottleneck', [channels, false], repeats);
    rows.conv(32, 3);
    const [, , p3, p4] = [1, 2, 8, 8, 4].map((repeats, stage) => {
      rows.down(64 << stage);
      return rows.add('Bottleneck', [64 << stage], repeats);
    });
    plain(1024);
    rows.add(hasSpp ? 'SPP' : 'Conv', [512]);
    rows.conv(1024, 3);
    const large = branchOff(rows, 512, p4!);
    plain(512);
    plain(512);
    const medium = branchOff(rows, 256, p3!);
    plain(256);
    return [plain(256, 2), medium, large];
  };
}

export const yolov3Tiny: Body = (rows) => {
  rows.conv(16, 3);
  const p4 = [32, 64, 128, 256, 512].map((channels) => {
    rows.add('nn.MaxPool2d', [2]);
    return rows.conv(channels, 3);
  })[3]!;
  rows.add('nn.ZeroPad2d', [[0, 1, 0, 1]]);
  rows.add('nn.MaxPool2d', [2, 1]);
  rows.conv(1024, 3);
  const large = branchOff(rows, 256, p4);
  return [rows.conv(256, 3), large];
};

/** Makes a level for the head, and goes on from the layer before it to a finer one. */
function branchOff(rows: Rows, channels: number, finer: number): number {
  const narrow = rows.conv(channels);
  const level = rows.conv(2 * channels, 3);
  rows.add('Conv', [channels / 2], 1, narrow);
  rows.up(finer);
  return level;
}
