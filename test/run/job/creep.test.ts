// Simulated: a U-Net at 15,800 MiB of 16,000, which gains 50 MiB an epoch and is to run for 30.
import { readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { torchOom } from '../../diagnose/logs';
import { scratchFolder } from '../../support/scratch';
import { resultOf, startTrainer, train, words } from './support';

const resume = { args: ['--resume', '{epoch}'] };
const oom = torchOom({ total: 15.62, allocated: 15.1, reserved: 15.2 });

function unet(changes: object = {}) {
  const checkpoint = join(scratchFolder(), 'last');
  const part = { epochs: 30, epochMs: 300, usedMiB: 15_800, creepMiB: 50, oom, checkpoint, ...changes };
  const trained = () => readFileSync(`${checkpoint}.log`, 'utf8').trim().split('\n').map(Number);
  return { part, checkpoint, trained };
}
const upTo = (count: number) => Array.from({ length: count }, (_, i) => i);

test.concurrent('with a way to resume, it finishes all its epochs, each once', async () => {
  const { part, checkpoint, trained } = unet({ epochMs: 450 });
  const { outcome, attempts } = await train(part, '', { resume: { ...resume, env: { FROM: checkpoint } } });
  expect([outcome, trained()]).toEqual(['succeeded', upTo(30)]);
  const restarted = attempts.filter((attempt) => attempt.outcome === 'restarted');
  expect(restarted.length).toBeGreaterThan(attempts.length / 2);
  for (const attempt of attempts.slice(1)) {
    expect(attempt.change).toMatchObject({ cause: 'creep', remedy: 'restart-from-checkpoint' });
    expect(words(attempt)).toMatch(/^--resume \d+$/);
  }
});

test.concurrent('without one, it is left alone, and its batch too', async () => {
  const result = await train(unet().part, '{batch}', { batchSize: 2, retries: 3 });
  expect(result.attempts).toMatchObject([{ outcome: 'failed', diagnosis: { cause: 'creep' } }]);
  expect(result.reason).toMatch(/no way to resume/);
});

test.concurrent('creep that the job will outlast is no reason to restart', async () => {
  const { attempts } = await train(unet({ usedMiB: 10_000, epochs: 10 }).part, '', { resume });
  expect(attempts).toMatchObject([{ outcome: 'succeeded' }]);
});

test.concurrent(
  'a trainer that prints only as it saves is never stopped, but is resumed once it has died',
  async () => {
    const { part, trained } = unet({ hasNoBar: true, epochs: 8, usedMiB: 15_680 });
    const { attempts } = await train(part, '', { resume });
    expect(attempts.map(({ outcome }) => outcome)).toEqual(['failed', 'succeeded']);
    expect(trained()).toEqual(upTo(8));
  },
);

test.concurrent('unless the caller confirms the checkpoint', async () => {
  const { part, checkpoint, trained } = unet({ hasNoBar: true, epochs: 8, usedMiB: 15_680, epochMs: 600 });
  const { attempts, outcome } = await train(part, '', { resume, confirmFrom: checkpoint });
  expect([attempts[0].outcome, outcome, trained()]).toEqual(['restarted', 'succeeded', upTo(8)]);
});

test.concurrent('a resume that starts over is given up', async () => {
  const result = await train(unet().part, '', { resume: { args: ['--misspelt'] } });
  expect(result).toMatchObject({ outcome: 'failed', reason: expect.stringContaining('no newer checkpoint') });
  expect(result.attempts.length).toBeLessThanOrEqual(4);
});

describe('a live job is stopped only on evidence of a fresh checkpoint', () => {
  const short = (changes: object = {}) => unet({ epochs: 8, usedMiB: 15_680, ...changes });
  const outcomes = ({ attempts }) => attempts.map(({ outcome }) => outcome);
  const warnings = [{ code: 'no-checkpoint', message: expect.stringContaining('left running') }];

  test.concurrent('with none, that is said, and it is resumed after its death', async () => {
    const { part, trained } = short();
    const result = await train(part, '', { resume });
    expect([outcomes(result), result.warnings, trained()]).toEqual([['failed', 'succeeded'], warnings, upTo(8)]);
  });

  test.concurrent('a checkpoint that was never written is not resumed from', async () => {
    const { part, checkpoint } = short({ savesEvery: 50 });
    const result = await train(part, '', { resume: { args: ['--resume', checkpoint] } });
    expect([outcomes(result), result.warnings]).toEqual([['failed'], warnings]);
    expect(result.reason).toContain(`no checkpoint at ${checkpoint}`);
  });

  test.concurrent('an old file is no evidence, whatever the trainer usually does', async () => {
    const { part, checkpoint } = short({ banner: 'engine/trainer: save=True' });
    writeFileSync(join(dirname(checkpoint), 'other.pt'), 'weights');
    const result = await train(part, '', {
      resume: { args: ['--resume', 'model=other.pt'] },
      cwd: dirname(checkpoint),
    });
    expect([outcomes(result), result.warnings]).toEqual([['failed', 'succeeded'], warnings]);
  });

  test.concurrent('a trainer that is known to save each epoch needs no file named', async () => {
    const { part, trained } = short({ banner: 'engine/trainer: save=True', epochMs: 600 });
    const result = await train(part, '', { resume });
    expect([outcomes(result)[0], trained()]).toEqual(['restarted', upTo(8)]);
  });

  test.concurrent('nor is a job stopped whose input cannot be given again', async () => {
    const { part } = short({ banner: 'engine/trainer: save=True', readsInput: true });
    const host = startTrainer(part, '', { resume });
    host.child.stdin.end('settings');
    const result = await resultOf(host);
    expect([outcomes(result), result.warnings]).toMatchObject([['failed'], [{ code: 'input-read' }]]);
  });
});

describe('another failure after some epochs', () => {
  const failures = [{ log: oom, inEpoch: 2, unless: { batch: 4 } }];
  const late = () => unet({ usedMiB: 3000, creepMiB: 0, epochs: 4, epochMs: 0, failures });

  test.concurrent('continues from the checkpoint, with its remedy', async () => {
    const { part, trained } = late();
    const { attempts } = await train(part, '--batch {batch}', { resume, batchSize: 8, retries: 1 });
    expect([words(attempts[1]), trained()]).toEqual(['--batch 4 --resume 2', upTo(4)]);
  });

  test.concurrent('is not repeated with a flag that a resumed YOLOv5 would ignore', async () => {
    const result = await train(late().part, 'train.py --weights yolov5s.pt --batch 8', { resume, retries: 1 });
    expect(result).toMatchObject({ attempts: [{}], reason: expect.stringContaining('resumed YOLOv5') });
  });

  test.concurrent('unless it may start over', async () => {
    const options = { resume, retries: 1, startOver: true };
    const { attempts } = await train(late().part, 'train.py --weights yolov5s.pt --batch 8', options);
    expect(words(attempts[1])).toBe('train.py --weights yolov5s.pt --batch 4');
    expect(attempts[1].change.reason).toContain('starts over after 2 of 4 epochs');
  });
});
