// Each trainer in the list needs a fixture, with a field for each thing that its file says it knows.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { diagnose, estimate, type Job } from '../../lib/core';
import { recogniseCommand } from '../../lib/formats/command-line';
import { ProgressReader } from '../../lib/formats/progress';
import { OUTPUTS, PROFILES, TRAINERS } from '../../lib/trainers';
import type { Flags } from '../../lib/trainers/profile';
import { loadIn } from '../launch/support';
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
  /** A launch file, a command that runs it, and what both give. */
  launch: { name?: string; file: string[]; command: string; job: object };
}

const CHANGES: Partial<Job>[] = [
  { batchSize: 4, gradientAccumulation: 3, sequenceLength: 128, checkpointing: true, workers: 3, pinMemory: false },
  { optimizer: 'paged-adamw-8bit', attention: 'sdpa', loss: 'fused' },
  { lora: { rank: 32, targets: ['q_proj', 'v_proj'] }, quantization: 'nf4-double', precision: 'bf16' },
  { sharding: 'fsdp', offload: ['optimizer', 'parameters'] },
  { offload: ['activations'], loss: 'chunked' },
];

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
  const { launch, flags, readCommand, banner, claimsBanner, frame, defaults } = PROFILES[trainer];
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

  if (launch) {
    const load = (from: (launch: Fixture['launch']) => string | string[]) => {
      const { launch } = fixture(trainer);
      return loadIn({ [launch.name ?? 'job.yaml']: launch.file.join('\n') }, from(launch));
    };

    test('is known by its file, alone or in its command', async () => {
      const expected = { trainer, ...fixture(trainer).launch.job };
      expect(await load(({ name = 'job.yaml' }) => name)).toEqual(expected);
      expect(await load(({ command }) => command.split(' '))).toEqual(expected);
    });

    // Ultralytics counts its batch over all GPUs, and has a flag for few of these.
    if (trainer !== 'ultralytics') {
      test.each(CHANGES)('has flags for %j that are read back as that change', async (change) => {
        const options = Object.entries(change).map(
          ([option, value]) => [option, value, flags[option as keyof Flags]?.(value as never, change) ?? []] as const,
        );
        const job = await load(({ command }) => [...command.split(' '), ...options.flatMap(([, , args]) => args)]);
        const flagged = options.filter(([, , args]) => args.length > 0).map(([option, value]) => [option, value]);
        const filled = { loss: PROFILES[trainer].textDefaults?.loss, ...job };
        expect(filled).toMatchObject({ trainer, ...Object.fromEntries(flagged) });
      });
    }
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
