// What YOLOv5 and its descendants have in common.
import type { Job, Optimizer } from '../../contract/job';
import { GiB } from '../../contract/units';
import type { Banner, Flags, Profile } from '../profile';
import { count, flag } from './arguments';
import { isBarFull, memoryOf, type Format } from './progress-line';

/** The optimizers that can be chosen on the command line. Any other has to be set in code. */
const OPTIMIZER_NAMES: Partial<Record<Optimizer, string>> = { 'sgd-momentum': 'SGD', adam: 'Adam', adamw: 'AdamW' };
const PRINTED_OPTIMIZERS: readonly Optimizer[] = ['sgd-momentum', 'adam', 'adamw', 'rmsprop', 'adafactor'];
/** A row that ends with its memory column. */
const CUT_ROW = /\d\/\d{1,9}\s{1,20}[\d.]{1,8}G$/;

const CHOSEN_BATCH = /(?:AutoBatch: Using batch-size |Reducing to batch=)(\d{1,9})/;

export const YOLO: Omit<Profile, 'flags'> = {
  defaults: {
    precision: 'amp-fp16',
    optimizer: 'sgd-momentum',
    workers: 8,
    pinMemory: true,
    cudnnBenchmark: false,
    torchVersion: '2.8',
  },
  nominalBatchSize: 64,
  ema: 'always',
  loadsBytes: true,
  // The loader pads by half a stride, which rounds up to a whole one.
  validation: { batchFactor: 2, padsByStride: true, half: 'if-mixed' },
  countsBatchOverGpus: true,
  choosesBatch: CHOSEN_BATCH,
  isTurnkey: true,
  progress,
  mendCutLine: (line) => (CUT_ROW.test(line) ? `${line} 0` : line),
};

export const YOLO_BANNER: Omit<Banner, 'words' | 'list'> = {
  remarks: {
    nc: /Overriding model\.yaml nc=\d{1,9} with nc=(\d{1,9})/,
    batch_size: CHOSEN_BATCH,
    optimizer: /^optimizer: (\w{1,20})\(lr=/,
  },
  parameters: /[sS]ummary: [\d,]{1,9} layers, (\d[\d,]{0,20})/,
  cards: [
    /CUDA:\d{1,3} \(([^,()]{1,80}), ([\d.]{1,12}Mi?B)\)/,
    /_CudaDeviceProperties\(name='([^']{1,80})',.{0,60}? total_memory=(\d{1,9}MB)/,
  ],
  torchVersion: /\b(?:Using torch |torch[- ])(\d{1,2}\.\d{1,2}\.\d{1,2})\S{0,30} CUDA:/,
};

/** `modelNames` are the arguments that may name the model's file. */
export function yoloArguments(...modelNames: string[]): Profile['arguments'] {
  return {
    aliases: { img: 'imgsz', img_size: 'imgsz', batch: 'batch_size' },
    job(read) {
      const devices = read('device')?.match(/\d+/g)?.length ?? 1;
      const gpus = Math.max(count(read('world_size')) ?? 1, devices);
      // Below 1, the batch asks the trainer to choose one.
      const totalBatch = count(read('total_batch_size', 'batch_size'));
      const file = read(...modelNames);
      const optimizer = flag(read('adam')) ? 'adam' : read('optimizer')?.toLowerCase();
      return {
        model: file && /([^/\\]+?)(?:\.(?:pt|ya?ml|cfg)|$)/.exec(file.slice(file.search(/[^/\\]*$/)))?.[1],
        batchSize: totalBatch ? Math.max(1, Math.floor(totalBatch / gpus)) : undefined,
        imageSize: count(read('imgsz')?.replace(/^[[(]/, '')),
        classes: flag(read('single_cls')) ? 1 : count(read('nc')),
        precision: flag(read('amp')) === false ? 'fp32' : undefined,
        optimizer: PRINTED_OPTIMIZERS.find((name) => name.replace('-momentum', '') === optimizer),
        gpus: gpus > 1 ? gpus : undefined,
        workers: count(read('workers')),
      };
    },
  };
}

export function longSide(size: NonNullable<Job['imageSize']>): string {
  return `${typeof size === 'number' ? size : Math.max(...size)}`;
}

export function optimizerFlag(spell: (name: string) => string[]): Flags['optimizer'] {
  return (optimizer) => (OPTIMIZER_NAMES[optimizer] ? spell(OPTIMIZER_NAMES[optimizer]) : []);
}

/** YOLOv5 prints `0/299` and GB where Ultralytics prints `1/300` and GiB. */
function progress(): Format[] {
  let announcedEpochs: number | undefined;
  let zeroBasedTotal: number | undefined;
  let hasYolov5Header: boolean | undefined;
  const countsFromZero = (epoch: number, total: number): boolean => {
    if (epoch === 0) zeroBasedTotal = total;
    if (zeroBasedTotal === total || announcedEpochs === total + 1) return true;
    // Until the next header says, go by the habit of training for a round number of epochs.
    return announcedEpochs !== total && (hasYolov5Header ?? total % 10 === 9);
  };
  return [
    {
      pattern: /Starting training for (\d{1,9}) epochs/,
      read([totalEpochs]) {
        [announcedEpochs, zeroBasedTotal] = [totalEpochs, undefined];
        return { isBanner: true, totalEpochs };
      },
    },
    {
      pattern: /\bEpoch\s{1,20}gpu_mem\b/i,
      read(_numbers, rest) {
        hasYolov5Header = /\bobj(_loss)?\b/.test(rest);
        return null;
      },
    },
    {
      pattern: /(?<![\d/.])(\d{1,9})\/(\d{1,9})\s{1,20}(\d{1,6}(?:\.\d{1,6})?(?:e-\d\d)?)G\s{1,20}(?=[\d-]|nan|inf)/,
      read([epoch, total, size], rest) {
        const base = countsFromZero(epoch, total) ? 0 : 1;
        return {
          epoch: epoch - base,
          totalEpochs: total + 1 - base,
          // A row with no bar is from results.txt, which is written when the epoch ends.
          isEpochDone: !rest.includes(':') || isBarFull(rest),
          memory: memoryOf(size, base === 0 ? 1e9 : GiB, 'reserved'),
        };
      },
    },
  ];
}
