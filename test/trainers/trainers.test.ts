// Each trainer in the list needs a fixture, with a field for each thing that its file says it knows.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { diagnose, estimate } from '../../lib/core';
import { recogniseCommand } from '../../lib/formats/command-line';
import { ProgressReader } from '../../lib/formats/progress';
import { OUTPUTS, PROFILES, TRAINERS } from '../../lib/trainers';
import { torchOom, traceback } from '../diagnose/logs';

/** The lines are made up, in the formats that the trainer prints. */
interface Fixture {
  log: string[];
  /** The latest of each figure that the log gives. */
  progress: { epochs?: number; totalEpochs?: number; steps?: number; bytes?: number };
  command: string;
  /** What the command and the log's banner both say. */
  job: object;
  /** `path:function`, from a traceback. */
  frame: string;
  /** What sets a batch of 4. */
  batchArgs: string[];
}

const FOLDER = join(__dirname, 'fixtures');
const fixture = (name: string): Fixture => JSON.parse(readFileSync(join(FOLDER, `${name}.json`), 'utf8'));

test('each trainer has a file and a fixture, and each of those is in the list', () => {
  const namesIn = (folder: string) => readdirSync(folder).map((file) => file.replace(/\.\w+$/, ''));
  const names = Object.keys(OUTPUTS);
  expect(namesIn(FOLDER).sort()).toEqual(names.toSorted());
  expect(namesIn(join(__dirname, '../../lib/trainers')).sort()).toEqual(
    [...names, 'index', 'profile', 'shared'].sort(),
  );
});

test.each(Object.keys(OUTPUTS).filter((name) => OUTPUTS[name].progress))('the progress of %s is read', (name) => {
  const { log, progress } = fixture(name);
  const reader = new ProgressReader();
  const news = log.flatMap((line) => reader.read(line));
  expect(news).not.toEqual([]);
  expect({
    epochs: news.findLast((item) => item.type === 'epoch')?.completed,
    totalEpochs: news.findLast((item) => item.type === 'total')?.totalEpochs,
    steps: news.findLast((item) => item.type === 'step')?.step.completed,
    bytes: news.findLast((item) => item.type === 'memory')?.memory.bytes,
  }).toEqual(progress);
});

describe.each(TRAINERS)('%s', (trainer) => {
  const { readCommand, banner, claimsBanner, frame, defaults } = PROFILES[trainer];
  const job = () => ({ trainer, ...fixture(trainer).job });
  const halvingArgs = (log: string, given = {}) =>
    diagnose(log + torchOom(), { job: { batchSize: 8, ...given } }).remedies.find(({ id }) => id === 'smaller-batch')!
      .args ?? [];

  test('can be estimated, with its own defaults', () => {
    const { assumptions } = estimate({ model: 'resnet18', batchSize: 2, trainer });
    expect(assumptions).toEqual(expect.arrayContaining(Object.entries(defaults).map((pair) => pair.join(': '))));
  });

  test('is advised in its own flags', () => expect(halvingArgs('', { trainer })).toEqual(fixture(trainer).batchArgs));

  if (readCommand) {
    test('is known by its command, whose batch can be changed', () => {
      const command = recogniseCommand(fixture(trainer).command.split(' '))!;
      expect(command.job).toEqual(job());
      expect(recogniseCommand(command.with('batch', 3))!.job).toEqual({ ...job(), batchSize: 3 });
    });
  }

  if (banner || claimsBanner) {
    test('is known by its banner, even in the middle of a long log', () => {
      const filler = 'loading\n'.repeat(5000);
      expect(diagnose(`${filler}${fixture(trainer).log.join('\n')}\n${filler}`).job).toEqual(job());
    });
  }

  if (frame) {
    test('is known by its traceback', () => {
      expect(halvingArgs(traceback(fixture(trainer).frame))).toEqual(fixture(trainer).batchArgs);
    });
  }
});
