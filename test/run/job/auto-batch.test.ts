// The job is a shell that does nothing, on simulated GPUs. test/torch has the case with a real dry run.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { GiB } from '../../../lib/contract/units';
import { largestBatch } from '../../../lib/dry-run/dry-run';
import { plan, runJob, waitForGpu, type Job, type JobEvent, type RunOptions } from '../../../lib/index';
import { mockNvml } from '../../../lib/testing';
import { torchOom } from '../../diagnose/logs';
import { cli } from '../../support/cli';
import { scratchFolder } from '../../support/scratch';

jest.mock('../../../lib/dry-run/dry-run');

/** It names settings that the trace of a dry run does not take. */
const BANNER = 'engine/trainer: task=detect, mode=train, model=yolov8s.pt, epochs=1, imgsz=640, amp=True\n';
const job = { model: 'resnet18' } as const;
const card = (usedBytes = 0) => ({ name: 'Tesla T4', totalBytes: 15 * GiB, usedBytes });
const largestIn = (freeBytes: number, given: Partial<Job> = job) =>
  plan({ ...given, batchSize: 1 } as Job, { gpu: { ...card(15 * GiB - freeBytes), freeBytes } }).maxBatchSize;

async function auto(options: Partial<RunOptions>, words = ['{batch}'], script = ':') {
  const events: JobEvent[] = [];
  const result = await runJob({
    ...{
      command: 'sh',
      args: ['-c', script, 'job', ...words],
      batchSize: 'auto',
      source: mockNvml({ gpus: [card()] }),
    },
    ...{ stdin: 'ignore', stdout: 'ignore', stderr: 'ignore', onEvent: (event) => events.push(event), ...options },
  });
  const lines = result.attempts.map(({ args }) => args.slice(3).join(' '));
  return { ...result, lines, chosen: events.find((event) => event.type === 'batch')! };
}

beforeEach(() => jest.mocked(largestBatch).mockReset());

test('it fits the room that other processes and leases leave on the emptiest GPU', async () => {
  const source = mockNvml({ gpus: [card(12 * GiB), card(2 * GiB)] });
  const lease = await waitForGpu({ source, freeBytes: 5 * GiB });
  const { lines, chosen, attempts } = await auto({ job, source });
  await lease.release();
  expect(chosen).toMatchObject({ roomBytes: 8 * GiB, by: 'estimate', message: expect.stringMatching(/on GPU 1\.$/) });
  expect([lines, attempts[0].devices]).toEqual([[`${largestIn(8 * GiB)}`], [lease.device.id]]);
  expect(largestBatch).not.toHaveBeenCalled();
});

test('on two GPUs, the one with less room decides', async () => {
  const source = mockNvml({ gpus: [card(), card(6 * GiB)] });
  const { lines } = await auto({ job: { ...job, gpus: 2 }, source });
  expect(lines).toEqual([`${largestIn(9 * GiB, { ...job, gpus: 2 })}`]);
});

test.each([
  ['accumulation alone', { job, accumulation: 2048 }, 2048],
  ["the job's batch and accumulation", { job: { ...job, batchSize: 100, gradientAccumulation: 30 } }, 3000],
])('the effective batch is kept: %s', async (_, options, effective) => {
  const { lines } = await auto(options, ['{batch}', '{accumulation}']);
  let batch = largestIn(15 * GiB, { ...job, gradientAccumulation: 2 });
  while (effective % batch !== 0) batch--;
  expect(lines).toEqual([`${batch} ${effective / batch}`]);
  expect(batch).toBeLessThan(effective);
});

test('an effective batch that fits whole is not exceeded, and leaves the rest of the card to others', async () => {
  const { lines, chosen } = await auto({ job, accumulation: 32 }, ['{batch}', '{accumulation}']);
  expect(lines).toEqual(['32 1']);
  expect(chosen.roomBytes).toBeLessThan(4 * GiB);
});

test('a recognised command needs no placeholder', async () => {
  const cwd = scratchFolder();
  writeFileSync(join(cwd, 'yolo'), '#!/bin/sh\n', { mode: 0o755 });
  const args = ['train', 'model=yolov8s.pt', 'imgsz=640', 'batch=2'];
  const { attempts, chosen } = await auto({ command: join(cwd, 'yolo'), args });
  expect(chosen.batchSize).toBe(largestIn(15 * GiB, attempts[0].job!));
  expect(attempts[0].args).toEqual(args.with(3, `batch=${chosen.batchSize}`));
});

test('any other command gets one dry run, whose trace also sizes the retry', async () => {
  const trace = JSON.parse(readFileSync(join(__dirname, '../../estimate/fixtures/dry-run-v1.json'), 'utf8'));
  jest.mocked(largestBatch).mockResolvedValue({ maxBatchSize: 1, trace });
  const script = `test -e ran && exit; touch ran; echo '${BANNER}${torchOom()}'; exit 1`;
  const options = { cwd: scratchFolder(), retries: 1, workers: 2, env: { SIZE: '{batch}' } };
  const { attempts, chosen, outcome } = await auto(options, ['{workers}', '{{batch}}', '{batch}'], script);
  expect(jest.mocked(largestBatch).mock.calls).toMatchObject([
    [{ command: 'env', args: ['SIZE={batch}', 'sh', '-c', script, 'job', '2', '{{batch}}', '{batch}'] }],
  ]);
  expect(chosen).toMatchObject({ by: 'dry-run', batchSize: largestIn(15 * GiB, { model: { trace } }) });
  expect([outcome, attempts[1].change!.reason]).toEqual(['succeeded', expect.stringMatching(/by the estimate/)]);
  expect(attempts[1].batchSize! / chosen.batchSize).toBeGreaterThan(0.5);
  expect(attempts[1].batchSize).toBeLessThan(chosen.batchSize);
});

test('a job of which not one sample fits is refused', async () => {
  const source = mockNvml({ gpus: [{ totalBytes: GiB / 4 }] });
  await expect(auto({ job: { model: 'resnet50' }, source })).rejects.toMatchObject({ code: 'never-fits' });
});

test('a command with no place for the batch is refused', async () => {
  await expect(auto({ job }, [])).rejects.toThrow('auto needs {batch} on the command line');
});

test('with no GPU to read, the command says so and starts nothing', async () => {
  const { code, stdout, stderr } = await cli('run --batch-size auto -- echo {batch}', { devices: [] });
  expect([code === 0, stdout]).toEqual([false, '']);
  expect(stderr).toMatch(/cannot be auto, since no GPU's memory can be read.*Give it as a number/s);
});
