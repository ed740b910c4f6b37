// YOLOv5's train.py, and the forks that kept its argparse flags.
import type { Profile } from './profile';
import { lastValue, type Argument, type Reading } from './shared/arguments';
import { longSide, optimizerFlag, YOLO, YOLO_BANNER, yoloArguments } from './shared/yolo';

const SCRIPT = /(?:^|[/\\])train\.py$|^yolov5\.train$/;
const OTHER_TASK = /(?:segment|classify)[/\\]train\.py$/;
const SIZE_FLAGS = ['imgsz', 'img', 'img-size'];
const FLAGS = 'weights cfg data hyp batch-size device workers optimizer adam single-cls resume'.split(' ');

export const yolov5: Profile = {
  ...YOLO,
  keepsOutputs: true,
  // It has no switch for mixed precision.
  flags: {
    batchSize: (size) => ['--batch-size', `${size}`],
    imageSize: (size) => ['--img-size', longSide(size)],
    model: (name) => ['--weights', `${name}.pt`],
    optimizer: optimizerFlag((name) => ['--optimizer', name]),
    workers: (count) => ['--workers', `${count}`],
  },
  readCommand: (words) => readTrainPy(words, 'yaml'),
  arguments: yoloArguments('cfg', 'weights'),
  banner: {
    ...YOLO_BANNER,
    words: /weights=|CUDA:\d/,
    list: String.raw`train(?=: weights=)|Namespace(?=\(.{0,1000}?hyp=)`,
  },
  frame: /\/yolov5[^/]*\/(?:segment\/|classify\/)?(?:train|val)\.py:/,
  validatesIn: 'val',
  resuming: { args: '--resume', savesEachEpoch: { seen: /nosave=False/, unless: /nosave=True|--(?:nosave|evolve)\b/ } },
  pinMemoryVariable: {
    name: 'PIN_MEMORY',
    reader: 'YOLOv5',
    // It is read in utils/dataloaders.py. Older versions and their forks have utils/datasets.py, which does not.
    isRead: (has, isOwn) =>
      !has(/\/utils\/datasets\.py:/) && (has(/\/utils\/dataloaders\.py:/) || (isOwn && has(/\/val\.py:/))),
  },
};

/** Null too where the model's file is not of the given kind. */
export function readTrainPy(words: readonly string[], modelFile: 'yaml' | 'darknet'): Reading | null {
  const at = words.findIndex((word) => SCRIPT.test(word));
  if (at < 0) return null;
  const given = words.flatMap((_, i) => (i > at && argumentAt(words, i)) || []);
  const value = (name: string): string => lastValue(given, name) ?? '';

  // Many projects have a train.py, so the name alone says nothing.
  const namesYolo = /yolov5/i.test(words[at]!) || /yolo(?:v[357]|r)/i.test(`${value('weights')} ${value('cfg')}`);
  const hasItsFlags = /\.ya?ml$/.test(value('data')) && value('imgsz') !== '' && value('weights').endsWith('.pt');
  const isBare = /\.ya?ml$/.test(value('data')) && words.some((word) => /^--img(?:=|$)/.test(word));
  if (!namesYolo && !hasItsFlags && !isBare) return null;

  const isDarknet = value('cfg').endsWith('.cfg');
  if (isDarknet !== (modelFile === 'darknet')) return null;
  const hasDefaultModel = !isDarknet && !OTHER_TASK.test(words[at]!);
  return {
    given,
    defaults: { workers: '8', ...(hasDefaultModel && { weights: 'yolov5s.pt', batch: '16', imgsz: '640' }) },
    ignoresArguments: value('resume') !== '',
  };
}

function argumentAt(words: readonly string[], start: number): Argument | null {
  const [, spelling, joined] = /^--([\w-]+)(?:=(.*))?$/s.exec(words[start]!) ?? [];
  const name = spelling && nameOf(spelling.replaceAll('_', '-'));
  if (!name) return null;
  if (joined !== undefined) return { name, value: joined, start, end: start + 1, lead: [`--${spelling}=`] };
  const next = words[start + 1];
  const hasValue = next !== undefined && !next.startsWith('--');
  return { name, value: hasValue ? next : 'true', start, end: start + (hasValue ? 2 : 1), lead: [words[start]!, ''] };
}

/** argparse takes any unique beginning of a flag, and `--batch` is the usual one. */
function nameOf(spelling: string): string | undefined {
  if (SIZE_FLAGS.includes(spelling)) return 'imgsz';
  const matches = FLAGS.filter((flag) => flag.startsWith(spelling));
  return matches.length === 1 ? matches[0]!.replace('batch-size', 'batch') : undefined;
}
