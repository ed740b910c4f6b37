// OpenMMLab's runner. mmcv before it and detectron2 print the same figure in other words.
import { MiB } from '../contract/units';
import type { Profile } from './profile';
import { pytorch } from './pytorch';
import { memoryOf, readEta, type ProgressLine } from './shared/progress-line';

const ALLOCATED = /\b(?:memory:|max[_ ]mem:|Mem) (\d{1,9})(?:\.\d+)?(?:MB?)?(?![\w.])/;
const VALIDATION = /\((?:val|test)\)|\bTest: /;

export const mmengine: Profile = {
  // As mmsegmentation's configs and Docker image have it.
  defaults: { ...pytorch.defaults, optimizer: 'sgd-momentum', workers: 4, cudnnBenchmark: true, torchVersion: '1.11' },
  // mmyolo's configs average the weights; mmsegmentation's do not.
  ema: 'for-detectors',
  loadsBytes: true,
  usesMmyolo: true,
  flags: {
    ...pytorch.flags,
    batchSize: (size) => ['--cfg-options', `train_dataloader.batch_size=${size}`],
    gradientAccumulation: (steps) => ['--cfg-options', `optim_wrapper.accumulative_counts=${steps}`],
    precision: (precision) =>
      precision.startsWith('amp')
        ? ['--amp', ...(precision === 'amp-bf16' ? ['--cfg-options', 'optim_wrapper.dtype=bfloat16'] : [])]
        : [],
  },
  progress: () => [
    {
      pattern: /\bEpoch\(train\)\s{1,20}\[(\d{1,9})\]\[\s{0,12}(\d{1,12})\/(\d{1,12})\]/,
      read: ([epoch, step, steps], rest) => ({ epoch: epoch - 1, isEpochDone: step >= steps, ...figuresIn(rest) }),
    },
    {
      pattern: /\bSaving checkpoint at (\d{1,9}) epochs/,
      read: ([completed]) => ({ epoch: completed - 1, isEpochDone: true }),
    },
    { pattern: /\bIter\(train\)\s{1,20}\[/, read: (_numbers, rest) => figuresIn(rest) },
  ],
  replay: {
    reword(line) {
      const mebibytes = line.includes('mem') ? ALLOCATED.exec(line)?.[1] : undefined;
      if (mebibytes === undefined) return line;
      if (/\biter: \d/.test(line)) return `Iter(train) [ memory: ${mebibytes} ${line}`;
      return line.replace(/\b(Epoch|Iter) \[/, '$1(train) [');
    },
    restart: /Starting training from iteration/,
    validationBytes: (line) =>
      VALIDATION.test(line) ? memoryOf(ALLOCATED.exec(line)?.[1], MiB, 'allocated')?.bytes : undefined,
  },
};

function figuresIn(text: string): ProgressLine {
  return { secondsLeft: readEta(text), memory: memoryOf(/\bmemory: (\d{1,12})\b/.exec(text)?.[1], MiB, 'allocated') };
}
