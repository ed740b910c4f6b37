// The `yolo` command of Ultralytics.
import { isRecord } from '../contract/schemas';
import type { Profile } from './profile';
import { lastValue, type Argument, type Reading } from './shared/arguments';
import { keysOn, type ByModel, type Draft, type Invocation, type Link } from './shared/draft';
import type { Keys } from './shared/keys';
import { longSide, optimizerFlag, YOLO, YOLO_BANNER, yoloArguments } from './shared/yolo';

const PROGRAM = /(?:^|[/\\])(?:yolo|ultralytics)(?:\.exe)?$/i;
const MODES = ['train', 'val', 'predict', 'export', 'track', 'benchmark'];
const OPTIMIZERS = [
  [/^sgd$/, 'sgd-momentum'],
  [/^adamw$/, 'adamw'],
  [/^(?:[nr]?adam|adamax)$/, 'adam'],
  [/^rmsprop$/, 'rmsprop'],
] as const;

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
  launch: { claims: (keys) => keys.has('imgsz') && !keys.has('weights', 'backbone'), invocation, read },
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

function invocation(words: readonly string[]): Invocation | null {
  const given = readCommand(words)?.given;
  if (!given) return null;
  const file = words.findLast((word) => word.startsWith('cfg='))?.slice('cfg='.length);
  return { file, overrides: Object.fromEntries(given.map(({ name, value }) => [name, value])) };
}

/** Its `args.yaml`, or a file for `cfg=`. */
function read(keys: Keys): Draft {
  const mode = keys.word('mode') ?? 'train';
  if (mode !== 'train') throw keys.refuse(`its mode is ${mode}, and only training is estimated`);
  const devices = keys.list('device')?.length ?? 1;
  // Below 1, the batch asks the trainer to choose one.
  const batch = keys.number('batch') ?? 16;
  const name = keys.word('optimizer') ?? 'auto';
  const optimizer = OPTIMIZERS.find(([pattern]) => pattern.test(name))?.[1];
  // It trains on squares of the longer side.
  const sides = keys.list('imgsz')?.map(Number);
  const isSingleClass = keys.flag('single_cls');
  return {
    job: {
      model: keys.text('model'),
      batchSize: batch >= 1 ? Math.max(1, Math.floor(batch / devices)) : undefined,
      imageSize: sides && Math.max(...sides),
      classes: isSingleClass ? 1 : undefined,
      precision: keys.flag('amp') === false ? 'fp32' : 'amp-fp16',
      optimizer,
      gpus: devices > 1 ? devices : undefined,
      workers: keys.count('workers'),
    },
    isModelLocal: true,
    links: isSingleClass ? [] : [dataset(keys.text('data'))],
    byModel: [frozenLayers(keys)],
    unmodelled: [
      name !== 'auto' && !optimizer && `optimizer ${name}`,
      ...keysOn(keys, 'multi_scale', 'rect', 'compile'),
    ],
  };
}

function dataset(path = ''): Link | undefined {
  if (!/\.ya?ml$/i.test(path)) return undefined;
  const read = (keys: Keys): Draft => {
    const names = keys.raw('names');
    const isListed = Array.isArray(names) || isRecord(names);
    return { job: { classes: isListed ? Object.keys(names).length : keys.count('nc') } };
  };
  // COCO's files come with the package, and have the classes that are assumed anyway.
  return { key: 'data', target: path, read, isOptional: /^coco[\w-]*\.yaml$/.test(path) };
}

/** A number means that many from the first. */
function frozenLayers(keys: Keys): ByModel | undefined {
  if (!keys.isOn('freeze')) return undefined;
  const given = keys.raw('freeze');
  const isCount = typeof given === 'number' || (typeof given === 'string' && /^\d+$/.test(given));
  const layers = keys.list('freeze')!.map(Number);
  const isFrozen = (layer: number): boolean => (isCount ? layer < layers[0]! : layers.includes(layer));
  return {
    key: 'freeze',
    job({ modules }) {
      const all = new Set(modules.flatMap((path) => /^model\.\d+/.exec(path) ?? []));
      return all.size > 0 ? { frozen: [...all].filter((path) => isFrozen(Number(path.split('.')[1]))) } : null;
    },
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
