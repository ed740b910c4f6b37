// All logs are made up.
import { diagnose, type DiagnoseOptions } from '../../lib/core';
import { steps, torchOom, traceback, yoloRows } from './logs';

const RAISED = traceback('train.py:main', 'model.py:forward') + torchOom();
const LAUNCHER = 'torch.distributed.elastic.multiprocessing.errors.ChildFailedError:\n';
const bars = (positions: number[]) => positions.map((at) => ` 1%|# | ${at}/900 [00:03<00:22, 4it/s]\r`).join('');

describe.each([
  ['printed', torchOom()],
  ['printed with its traceback', RAISED],
  ['printed without figures', 'RuntimeError: CUDA error: out of memory\n'],
])('an OOM that was caught, %s, and followed by progress', (_, oom) => {
  test.each<[string, DiagnoseOptions]>([
    ['', { exitCode: null, exitSignal: 'SIGTERM' }],
    ['', { exitCode: 143 }],
    ['', { exitCode: 130 }],
    ['', { exitCode: 0 }],
    ['Terminated\n', {}],
    ['Loss is nan, stopping training\n', { exitCode: 1 }],
    [`Loss is nan, stopping training\n${LAUNCHER}`, { exitCode: 1 }],
    ['KeyError: "label"\n', { exitCode: 1 }],
  ])('is not the cause of an end with %j and %j', (end, options) => {
    for (const progress of [steps(3), yoloRows([9, 9, 9]), bars([1, 2, 3]), steps(5000)]) {
      const { cause, summary, remedies } = diagnose(`${oom}${progress}\n${end}`, options);
      expect({ cause, remedies }).toEqual({ cause: 'not-memory', remedies: [] });
      expect(summary).toMatch(/but the job went on/);
    }
  });

  test.each([
    ['more of it than a buffer holds', '', steps(900)],
    ['a bar that moves', '', bars([1, 2, 3, 4, 5, 6])],
    ['lines that were not buffered before', steps(4), steps(4)],
  ])('is not the cause of an unexplained exit after %s', (_, before, after) => {
    expect(diagnose(`${before}${oom}${after}\nGiving up.\n`, { exitCode: 1 }).cause).toBe('not-memory');
  });
});

test('lines that Python may have flushed as it died leave the OOM as the likeliest cause', () => {
  for (const log of [RAISED + steps(50), steps(300) + RAISED + steps(50) + LAUNCHER]) {
    const result = diagnose(log, { exitCode: 1 });
    expect(result).toMatchObject({ cause: 'capacity', isCertain: false });
    expect(result.summary).toMatch(/PYTHONUNBUFFERED/);
  }
});

test('a job that hangs after an OOM, and is then stopped, died of the OOM', () => {
  const result = diagnose(steps(5) + RAISED + bars([5]), { exitSignal: 'SIGTERM' });
  expect(result).toMatchObject({ cause: 'capacity', isCertain: true });
});

test('a loss that was not a number for a while is not the cause of a later OOM', () => {
  expect(diagnose(`Loss is nan\n${steps(2)}${RAISED}`).cause).toBe('capacity');
});
