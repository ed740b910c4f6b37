// The `yolo` command of Ultralytics.
import type { Profile } from './profile';
import { lastValue, type Argument, type Reading } from './shared/arguments';
import { longSide, optimizerFlag, YOLO, YOLO_BANNER, yoloArguments } from './shared/yolo';

const PROGRAM = /(?:^|[/\\])(?:yolo|ultralytics)(?:\.exe)?$/i;
const MODES = ['train', 'val', 'predict', 'export', 'track', 'benchmark'];

export const ultralytics: Profile = {
  ...YOLO,
  // What optimizer=auto picks for runs of up to 10,000 updates.
  defaults: { ...YOLO.defaults, optimizer: 'adamw' },
  flags: {
    batchSize: (size) => [`batch=${size}`],
    imageSize: (size) => [`imgsz=${longSide(size)}`],
    model: (name) => [`model=${name}.pt`],
    precision: (precision) => [precision === 'fp32' ? 'amp=False' : 'amp=True'],
    optimizer: optimizerFlag((name) => [`optimizer=${name}`]),
    workers: (count) => [`workers=${count}`],
  },
  readCommand,
  arguments: yoloArguments('model'),
  banner: { ...YOLO_BANNER, words: /engine.trainer|CUDA:\d/, list: String.raw`engine[/\\]trainer(?=:)` },
  frame: /\/ultralytics\/(?:yolo\/)?engine\//,
  validatesIn: 'validator',
  resuming: {
    args: 'resume model=path/to/last.pt',
    savesEachEpoch: { seen: /engine[/\\]trainer: /, unless: /\bsave ?= ?(?:[Ff]alse|FALSE)\b/ },
  },
};

function readCommand(words: readonly string[]): Reading | null {
  const isValue = (i: number): boolean => words[i]!.includes('=') || /=$/.test(words[i - 1] ?? '');
  // The last, since a wrapper may have the same word before it, as in `conda run -n yolo yolo train`.
  const at = words.findLastIndex((word, i) => PROGRAM.test(word) && !isValue(i));
  if (at < 0) return null;
  const all: Argument[] = [];
  for (let start = at + 1; start < words.length; start = all.at(-1)!.end) all.push(argumentAt(words, start));
  if (lastValue(all, 'mode') !== 'train') return null;

  // A cfg= file replaces all that came before it.
  const file = all.findLastIndex(({ name }) => name === 'cfg');
  const isResumed = !/^(?:false|none)$/i.test(lastValue(all, 'resume') ?? 'false');
  // Classifiers, and the published weights for oriented boxes, bring an image size of their own.
  const hasOwnSize = /-cls|-obb(?:\.pt)?$/i.test(lastValue(all, 'model') ?? '');
  return {
    given: all.slice(file + 1),
    // The default model changes from version to version.
    defaults: file >= 0 || isResumed ? {} : { batch: '16', ...(!hasOwnSize && { imgsz: '640' }), workers: '8' },
    ignoresArguments: false,
  };
}

function argumentAt(words: readonly string[], start: number): Argument {
  let [text, end] = [words[start]!, start + 1];
  // It allows spaces around the sign, and in a list.
  const goesOn = (next: string): boolean =>
    next.startsWith('=') || (text.endsWith('=') && !next.includes('=')) || /\[[^\]]*$/.test(text.slice(-200));
  while (end < words.length && goesOn(words[end]!)) text += words[end++]!;
  const [, name = '', value] = /^(?:--)?([^=]*?)(?:=(.*?))?,?$/s.exec(text) ?? [];
  const place = { start, end, lead: [`${name}=`] };
  if (value === undefined && MODES.includes(name)) return { ...place, name: 'mode', value: name };
  return { ...place, name, value: value ?? 'true' };
}
