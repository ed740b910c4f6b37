// A fork of an early YOLOv5, whose models are darknet .cfg files.
import type { Profile } from './profile';
import { longSide, YOLO } from './shared/yolo';
import { readTrainPy, yolov5 } from './yolov5';

export const yolor: Profile = {
  ...YOLO,
  defaults: { ...YOLO.defaults, cudnnBenchmark: true, torchVersion: '1.7' },
  keepsOutputs: true,
  validation: { batchFactor: 2, padsByStride: false, half: 'always', hasFloatLoss: true },
  flags: {
    batchSize: yolov5.flags.batchSize,
    imageSize: (size) => ['--img-size', longSide(size), longSide(size)],
    model: (name) => ['--cfg', `cfg/${name}.cfg`],
    workers: yolov5.flags.workers,
  },
  readCommand: (words) => readTrainPy(words, 'darknet'),
  arguments: yolov5.arguments,
  resuming: yolov5.resuming,
  claimsBanner: (listed) => listed.some(([name, value]) => name === 'cfg' && value.includes('.cfg')),
};
