import { appendFileSync, mkdirSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Checkpoints } from '../../../lib/run/checkpoints';
import { Clues } from '../../../lib/run/clues';
import { Saves } from '../../../lib/run/saves';
import { scratchFolder } from '../../support/scratch';

const START = 1_700_000_000_000;
const EPOCH_MS = 100;

afterEach(() => jest.restoreAllMocks());

/** The sixth epoch has just begun. `files` has the epoch, from 0, at whose end each was written. */
function afterFiveEpochs(words: string, files: Record<string, number>) {
  const [cwd, checkpoints, now] = [scratchFolder(), new Checkpoints(), jest.spyOn(Date, 'now')];
  for (let epoch = 0; epoch <= 5; epoch++) {
    now.mockReturnValue(START + epoch * EPOCH_MS);
    checkpoints.read({ epoch });
  }
  for (const [name, epoch] of Object.entries(files)) {
    const [path, time] = [join(cwd, name), new Date(START + (epoch + 0.9) * EPOCH_MS)];
    mkdirSync(join(path, '..'), { recursive: true });
    writeFileSync(path, 'weights');
    utimesSync(path, time, time);
  }
  const wordsAt = (epochs: number) => words.replace('{epoch}', `${epochs}`).split(' ');
  const saves = new Saves({ checkpoints, clues: new Clues([], undefined), wordsAt, cwd, startedAt: START });
  const safeUntil = () => saves.safeUntil(checkpoints.complete!);
  return { cwd, saves, safeUntil, isFresh: async () => (await safeUntil()) !== null };
}

test.each([
  ['--resume last.pt', { 'last.pt': 4 }, true],
  ['--trainer.ckpt_path=out/state', { 'out/state': 4 }, true],
  ['--resume epoch-{epoch}.pt', { 'epoch-5.pt': 4 }, true],
  ['--from out', { 'out/checkpoint-9/model.safetensors': 1, 'out/checkpoint-20/model.safetensors': 4 }, true],
  ['--resume last.pt', { 'last.pt': 3 }, false],
  ['--resume last.pt', { 'best.pt': 4 }, false],
  ['--resume epoch-{epoch}.pt', { 'epoch-4.pt': 3 }, false],
  ['--from out', { 'out/last.pt': 1, 'out/events.out.tfevents.1': 4 }, false],
  ['--resume --log train.log', { 'train.log': 4 }, false],
])('%s with %j is fresh: %s', async (words, files, expected) => {
  expect(await afterFiveEpochs(words, files).isFresh()).toBe(expected);
});

test('a file that is still growing is not', async () => {
  const { cwd, isFresh } = afterFiveEpochs('last.pt', { 'last.pt': 4 });
  let writer: NodeJS.Immediate;
  const write = () => {
    appendFileSync(join(cwd, 'last.pt'), 'more');
    writer = setImmediate(write);
  };
  write();
  expect(await isFresh().finally(() => clearImmediate(writer))).toBe(false);
});

test('a stop is safe for half an epoch from the save, however late its line was read', async () => {
  const { safeUntil } = afterFiveEpochs('last.pt', { 'last.pt': 4 });
  jest.spyOn(Date, 'now').mockReturnValue(START + 5.8 * EPOCH_MS);
  expect(await safeUntil()).toBeCloseTo(START + 5.35 * EPOCH_MS, 0);
});

test('after a death, a file holds the epochs that had ended when it was written', async () => {
  const { checkpoint } = await afterFiveEpochs('last.pt', { 'last.pt': 2 }).saves.remains(0);
  expect(checkpoint).toMatchObject({ epochs: 3 });
});

test.each([
  ['yolo train', 'ultralytics', '', true],
  ['yolo train save=False', 'ultralytics', '', false],
  ['python own.py', undefined, '\x1b[1mengine/trainer: \x1b[0mbatch=16, save=True, save_json=False', true],
  ['python own.py', undefined, 'engine/trainer: batch=16, save=False, save_json=False', false],
  ['python train.py', 'yolov5', '', true],
  ['python train.py --nosave', 'yolor', '', false],
  ['python train.py', undefined, 'train: weights=yolov5s.pt, nosave=False', true],
  ['python train.py', 'lightning', '', false],
] as const)('%s (%s) that prints %j is known to save each epoch: %s', (line, trainer, log, expected) => {
  const clues = new Clues(line.split(' '), trainer);
  clues.read(log);
  expect(clues.savesEachEpoch).toBe(expected);
});
