// The loggers of DETR and torchvision's reference scripts, and of Swin, which many vision projects have copied. They
// count epochs and batches from 0, and their ETA is only the epoch's.
import { MiB } from '../contract/units';
import type { Output } from './profile';
import { memoryOf, type Format, type ProgressLine } from './shared/progress-line';

/** The most that was ever allocated. Swin's "MB" is MiB too. */
const MEMORY = /\b(?:max[_ ]mem:|memory:|mem) (\d{1,9}(?:\.\d{1,9})?)(?:MB?)?(?![\w.])/;
const STEP_SECONDS = /\stime:? (\d{1,6}\.\d{1,9})/;

function readBatch(epoch: number, batch: number, stepsPerEpoch: number, rest: string): ProgressLine | null {
  if (stepsPerEpoch === 0 || batch > stepsPerEpoch) return null;
  const completed = epoch * stepsPerEpoch + Math.min(batch + 1, stepsPerEpoch);
  const secondsPerStep = Number(STEP_SECONDS.exec(rest)?.[1]) || undefined;
  return {
    epoch,
    isEpochDone: batch + 1 >= stepsPerEpoch,
    step: { completed, totalSteps: null, stepsPerEpoch, secondsPerStep },
    memory: memoryOf(MEMORY.exec(rest)?.[1], MiB, 'allocated'),
    isHighWaterMark: true,
  };
}

const detr: Format = {
  pattern: /\bEpoch: \[(\d{1,9})\]\s{1,8}\[ {0,12}(\d{1,12})\/(\d{1,12})\]/,
  read: ([epoch, batch, batches], rest) => readBatch(epoch, batch, batches, rest),
};

const swin: Format = {
  pattern: /\bTrain: \[(\d{1,9})\/(\d{1,9})\]\[ {0,12}(\d{1,12})\/(\d{1,12})\]/,
  read([epoch, totalEpochs, batch, batches], rest) {
    const line = readBatch(epoch, batch, batches, rest);
    return line && { ...line, totalEpochs };
  },
};

/** The headings that copies give the line: LAVIS's `data epoch: [0]`, DINO's `Epoch: [0/100]`, DINOv2's `Training`. */
const OTHER_HEADING =
  /(?:\bepoch:? ?\[(\d{1,9})(?:\/\d{1,9})?\]|\bTrain(?:ing)?:?)(?=\s{1,8}\[ {0,12}\d{1,12}\/\d{1,12}\]\s{1,8}eta: )/i;

function reword(line: string): string {
  if (!line.includes('max mem: ') || /\b(?:test|val|eval)\w{0,8}:? (?:data )?epoch/i.test(line)) return line;
  return line.replace(OTHER_HEADING, (_heading, epoch: string | undefined) => `Epoch: [${epoch ?? 0}]`);
}

export const metricLogger: Output = { progress: () => [detr, swin], replay: { reword } };
