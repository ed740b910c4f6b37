// What trainers print, one entry each. Those that count steps are in `steps/`.
import { GiB, MiB } from '../contract/units';
import type { Format, Hints, ProgressLine } from './progress-line';
import { metricLogger } from './steps/metric-logger';
import { torchtitan } from './steps/torchtitan';
import { transformers, transformersBar } from './steps/transformers';

const BAR_COUNT = /(?<![\d/.:])(\d{1,12})\/(\d{1,12})(?![\d/.:])/;

function isBarFull(text: string): boolean {
  const count = BAR_COUNT.exec(text);
  return count ? Number(count[1]) >= Number(count[2]) && Number(count[2]) > 0 : text.includes('100%');
}

function readEta(text: string): number | undefined {
  const match = /\beta: (?:(\d{1,5}) days?, )?(\d{1,4}):(\d\d):(\d\d)/i.exec(text);
  if (!match) return undefined;
  const [days, hours, minutes, seconds] = match.slice(1).map((part) => Number(part ?? 0)) as [
    number,
    number,
    number,
    number,
  ];
  // TAO prints zero until it has timed an epoch.
  return ((days * 24 + hours) * 60 + minutes) * 60 + seconds || undefined;
}

function readMmengineFigures(text: string): ProgressLine {
  const mebibytes = Number(/\bmemory: (\d{1,12})\b/.exec(text)?.[1]);
  return {
    secondsLeft: readEta(text),
    memory: mebibytes > 0 ? { bytes: mebibytes * MiB, kind: 'allocated' } : undefined,
  };
}

/** YOLOv5 prints `0/299` and GB where Ultralytics prints `1/300` and GiB. */
function countsFromZero(epoch: number, total: number, hints: Hints): boolean {
  if (epoch === 0) hints.zeroBasedTotal = total;
  if (hints.zeroBasedTotal === total || hints.announcedEpochs === total + 1) return true;
  if (hints.announcedEpochs === total) return false;
  // Until the next header says, go by the habit of training for a round number of epochs.
  return hints.yoloHeader ? hints.yoloHeader === 'yolov5' : total % 10 === 9;
}

const yolo: Format[] = [
  {
    pattern: /Starting training for (\d{1,9}) epochs/,
    read([totalEpochs], _rest, hints) {
      hints.announcedEpochs = totalEpochs;
      delete hints.zeroBasedTotal;
      return { isBanner: true, totalEpochs };
    },
  },
  {
    pattern: /\bEpoch\s{1,20}gpu_mem\b/i,
    read(_numbers, rest, hints) {
      hints.yoloHeader = /\bobj(_loss)?\b/.test(rest) ? 'yolov5' : 'ultralytics';
      return null;
    },
  },
  {
    pattern: /(?<![\d/.])(\d{1,9})\/(\d{1,9})\s{1,20}(\d{1,6}(?:\.\d{1,6})?(?:e-\d\d)?)G\s{1,20}(?=[\d-]|nan|inf)/,
    read([epoch, total, size], rest, hints) {
      const base = countsFromZero(epoch, total, hints) ? 0 : 1;
      const bytes = Math.round(size * (base === 0 ? 1e9 : GiB));
      return {
        epoch: epoch - base,
        totalEpochs: total + 1 - base,
        // A row with no bar is from results.txt, which is written when the epoch ends.
        isEpochDone: !rest.includes(':') || isBarFull(rest),
        memory: bytes > 0 ? { bytes, kind: 'reserved' } : undefined,
      };
    },
  },
];

const fastai: Format[] = [
  { pattern: /\bepoch\s{1,20}train_loss\s/, read: () => ({ isBanner: true }) },
  {
    pattern: /\bEpoch (\d{1,9})\/(\d{1,9}) :/,
    // The bar fills twice, for training and for validation; it is the row that ends the epoch.
    read: ([epoch, totalEpochs]) => ({ epoch: epoch - 1, totalEpochs }),
  },
  {
    pattern:
      /(?<!\S)(\d{1,9})(?:\s{1,30}(?:-?\d{1,20}\.\d{6}|None|nan|inf)){1,30}\s{1,30}\d{1,3}:\d\d(?::\d\d)?\s{0,80}$/,
    read: ([epoch]) => ({ epoch, isEpochDone: true }),
  },
];

const lightning: Format[] = [
  {
    pattern: /\bEpoch (\d{1,9}):\s{1,4}(?=\d{1,3}%\||\||: )/,
    read: ([epoch], rest) => ({ epoch, isEpochDone: isBarFull(rest) }),
  },
  {
    // With no limit on the epochs, rich prints a negative last epoch.
    pattern: /\bEpoch (\d{1,9})\/(-?\d{1,9})\s{1,20}(?=[━╸╺-])/,
    read: ([epoch, last], rest) => ({
      epoch,
      isEpochDone: isBarFull(rest),
      ...(last >= 0 && { totalEpochs: last + 1 }),
    }),
  },
];

const keras: Format[] = [
  {
    pattern: /\bEpoch (\d{1,9})\/(\d{1,9})\s{0,80}$/,
    read([epoch, totalEpochs], _rest, hints) {
      hints.kerasEpoch = epoch - 1;
      return { epoch: epoch - 1, totalEpochs };
    },
  },
  {
    pattern: /(?<![\d/.])(\d{1,12})\/(\d{1,12}) (?:━|\[[=>.]|- \d)/,
    read: ([step, steps], _rest, { kerasEpoch: epoch }) =>
      epoch === undefined ? null : { epoch, isEpochDone: step >= steps },
  },
];

const tao: Format[] = [
  {
    pattern: /\bEpoch (\d{1,9})\/(\d{1,9}): loss:/,
    read: ([epoch, totalEpochs], rest) => ({ epoch, totalEpochs, secondsLeft: readEta(rest) }),
  },
  {
    pattern: /"max_epoch": ?(\d{1,9})/,
    read([totalEpochs], _rest, _hints, line) {
      const epoch = Number(/"epoch": ?(\d{1,9})/.exec(line)?.[1]);
      return epoch > 0 ? { epoch: epoch - 1, isEpochDone: true, totalEpochs } : null;
    },
  },
];

const mmengine: Format[] = [
  {
    pattern: /\bEpoch\(train\)\s{1,20}\[(\d{1,9})\]\[\s{0,12}(\d{1,12})\/(\d{1,12})\]/,
    read: ([epoch, step, steps], rest) => ({
      epoch: epoch - 1,
      isEpochDone: step >= steps,
      ...readMmengineFigures(rest),
    }),
  },
  {
    pattern: /\bSaving checkpoint at (\d{1,9}) epochs/,
    read: ([completed]) => ({ epoch: completed - 1, isEpochDone: true }),
  },
  { pattern: /\bIter\(train\)\s{1,20}\[/, read: (_numbers, rest) => readMmengineFigures(rest) },
];

const FORMATS = [
  yolo,
  fastai,
  lightning,
  transformers,
  tao,
  mmengine,
  keras,
  metricLogger,
  torchtitan,
  transformersBar,
].flat();

export function parseProgressLine(text: string, hints: Hints): ProgressLine | null {
  // A log that was copied from a web page has no-break spaces.
  const line = text.replaceAll('\u00a0', ' ');
  for (const format of FORMATS) {
    const match = format.pattern.exec(line);
    if (!match) continue;
    const rest = line.slice(match.index + match[0].length);
    return format.read([Number(match[1]), Number(match[2]), Number(match[3]), Number(match[4])], rest, hints, line);
  }
  return null;
}
