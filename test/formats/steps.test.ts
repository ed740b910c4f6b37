import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { GiB } from '../../lib/contract/units';
import { LineSplitter } from '../../lib/formats/lines';
import { ProgressReader, type Progress } from '../../lib/formats/progress';
import { bar, loss, TRAINERS } from './step-lines';

function read(...texts: string[]) {
  const reader = new ProgressReader();
  const all: Progress[] = [];
  new LineSplitter((line) => all.push(...reader.read(line))).push(`${texts.join('')}\n`);
  const steps = all.filter((news) => news.type === 'step');
  return {
    all,
    steps: steps.map(({ step }) => `${step.completed}/${step.totalSteps}`).join(' '),
    restarts: steps.filter(({ isRestart }) => isRestart).length,
    memory: all.flatMap((news) => (news.type === 'memory' ? news.memory : [])),
  };
}

describe.each([
  ['transformers', '0/12 2/12 4/12 6/12 8/12 10/12 12/12'],
  ['transformers-evaluating', '4/12 5/12 6/12 7/12 8/12 9/12 10/12 11/12 12/12'],
  ['transformers-eval-on-start', '4/12 5/12 6/12 7/12 8/12 9/12 10/12 11/12 12/12'],
  ['transformers-resumed', '7/12 8/12 10/12 12/12'],
])('real output in %s', (name, steps) => {
  const log = readFileSync(join(__dirname, 'fixtures', `${name}.log`), 'utf8');

  test("gives the training's steps and no other bar's", () => expect(read(log)).toMatchObject({ steps, restarts: 0 }));

  test.each(['2026-01-02T03:04:05.678Z [rank0]: ', '3: ', 'trainer-1  | '])('reads the same after %j', (prefix) => {
    expect(read(log.replace(/[\r\n]/g, `$&${prefix}`)).steps).toBe(steps);
  });
});

describe('a tqdm bar', () => {
  test.each([
    ['with no loss after it', bar(3, 9) + bar(9, 9)],
    ['of an evaluation', `${bar(3, 9)}\r{'eval_loss': 1.0, 'epoch': 0}`],
    ['that maps a data set', bar(3, 9, 'Map (num_proc=4): ') + loss(0.1)],
    ['that loads shards', bar(3, 9, 'Loading checkpoint shards: ') + loss(0.1)],
    ['with a number in its label', bar(3, 9, 'Fold 2: ') + loss(0.1)],
  ])('%s is not the job', (_, log) => expect(read(log).steps).toBe(''));

  test.each([
    ["when the evaluation's is read before the loss", bar(50, 90) + bar(2, 7) + loss(0.5) + bar(3, 7), '50/90'],
    ['with the loss on its line', bar(50, 90) + loss(0.5).slice(1), '50/90'],
    ["after Unsloth's banner", `Num Epochs = 1 | Total steps = 1,500\n${bar(1, 1500)}`, '1/1500'],
    [
      "under ms-swift's label",
      TRAINERS['ms-swift'](5, 90, 1) + bar(6, 90, 'Train: ') + bar(7, 90, 'Val: '),
      '5/90 6/90',
    ],
    ['beside an evaluation of its length', bar(5, 9) + loss(0.5) + bar(1, 9) + bar(2, 9) + bar(6, 9), '5/9 6/9'],
  ])('is followed %s', (_, log, steps) => expect(read(log)).toMatchObject({ steps, restarts: 0 }));

  test('that was abandoned gives way to the next run', () => {
    const second = [1, 2, 3].map((step) => bar(step, 180) + loss(0.1)).join('');
    const { steps, restarts } = read(bar(50, 90), loss(0.5), second);
    expect([steps, restarts]).toEqual(['50/90 1/180 2/180 3/180', 1]);
  });
});

test.each([
  ['axolotl', 'allocated', { totalSteps: 500 }],
  ['ms-swift', 'reserved', { totalSteps: 500, elapsedSeconds: 20 }],
  ['torchtitan', 'reserved', { totalSteps: 500 }],
  ['swin', 'allocated', { stepsPerEpoch: 500, secondsPerStep: 2 }],
  ['detr', 'allocated', { stepsPerEpoch: 500, secondsPerStep: 2 }],
] as const)('%s gives its step and its %s memory', (name, kind, step) => {
  const { all, memory } = read(TRAINERS[name](10, 500, 8192));
  expect(all.filter(({ type }) => type === 'step')).toMatchObject([{ step: { completed: 10, ...step } }]);
  expect(memory).toEqual([{ bytes: 8 * GiB, kind }]);
});

test('a rank that lags is no restart, and a run resumed from a checkpoint is', () => {
  const lines = (...steps: number[]) => read(...steps.map((step) => TRAINERS.torchtitan(step, 500, 8192)));
  expect(lines(410, 420, 410, 430, 420)).toMatchObject({ steps: '410/null 420/null 430/null', restarts: 0 });
  expect(lines(410, 420, 430, 410, 420).restarts).toBe(1);
});

test.each([
  'validate step: 10  loss:  7.1234  memory:  8.44GiB(13.20%)  tps: 149',
  'step: 10  loss: 0.3',
  'Test: [0/49]\tTime 1.0 (1.0)\tMem 1234MB',
  'Epoch: [0]  [ 10/0]  eta: 0:00:01  max mem: 1234',
  '{"global_step/max_steps": "9/0"}',
  '{"log_history": [{"epoch": 0.1, "global_step/max_steps": "1/438", "memory(GiB)": 15.97}]}',
])('%j is not progress', (line) => expect(read(line).all).toEqual([]));

test('no-break spaces change nothing', () => {
  expect(read(TRAINERS.torchtitan(10, 500, 8192).replaceAll(' ', '\u00a0')).steps).toBe('10/500');
});
