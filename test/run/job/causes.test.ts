// Real child processes on the fake NVML library. The trainer is simulated; the `reference-` logs are users' reports.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { GiB, MiB } from '../../../lib/contract/units';
import { fixture, torchOom, traceback } from '../../diagnose/logs';
import { writeScript } from '../../fake-nvml/script.cjs';
import { scratchFolder } from '../../support/scratch';
import { resultOf, startTrainer, train, until, words } from './support';

const T4 = { devices: [{ name: 'Tesla T4', total: 15_360 * MiB, reserved: 251 * MiB, used: 0 }] };
const YOLOR = 'train.py --cfg cfg/yolor_p6.cfg --img 1280 1280 --device 0 --batch-size 8';
const TOO_LARGE = { failures: [{ log: fixture('logs/reference-2.log'), unless: { batch: 7 } }] };

/** PyTorch 2.2 on a card of 15.62 GiB. */
const newOom = (own: number, allocated: number, free: number) =>
  `torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 1.00 GiB. GPU 0 has a total capacity of 15.62 GiB of ` +
  `which ${free} GiB is free. Including non-PyTorch memory, this process has ${own} GiB memory in use. Of the allocated ` +
  `memory ${allocated} GiB is allocated by PyTorch, and ${(own - allocated - 0.4).toFixed(2)} GiB is reserved by PyTorch but unallocated.\n`;
const failing = (log: string, unless?: object, code?: number | string) => ({ failures: [{ log, unless, code }] });
const batches = ({ attempts }) => attempts.map(({ batchSize }) => batchSize);

describe('capacity', () => {
  test.concurrent.each([
    ['its log', '--batch-size {batch}', { batchSize: 8 }, []],
    ['its command line', YOLOR, {}, [{ code: 'never-fits' }]],
  ])('yolor_p6 on a T4, known from %s, succeeds on the second attempt', async (_, args, options, warnings) => {
    const result = await train(TOO_LARGE, args, { retries: 3, ...options }, T4);
    expect(result).toMatchObject({ outcome: 'succeeded', exitCode: 0, warnings });
    const [first, second, ...others] = result.attempts;
    expect(first).toMatchObject({ outcome: 'failed', batchSize: 8, change: null, diagnosis: { cause: 'capacity' } });
    expect([5, 6, 7]).toContain(second.batchSize);
    expect(words(second)).toBe(words(first).replace(/8$/, second.batchSize));
    expect(second.change).toMatchObject({
      remedy: 'smaller-batch',
      reason: expect.stringMatching(/8 to \d.*estimate/),
    });
    expect(others).toEqual([]);

    const story = result.events.filter(({ type }) => /attempt|change/.test(type));
    expect(story).toMatchObject([
      { type: 'attempt-start', attempt: 1, pid: first.pid },
      { type: 'attempt-end', ...first },
      { type: 'change', attempt: 2, ...second.change },
      { type: 'attempt-start', attempt: 2 },
      { type: 'attempt-end', ...second },
    ]);
  });

  test.concurrent('an unknown job is halved, and {accumulation} keeps the effective batch', async () => {
    const args = '--batch-size {batch} --accumulate {accumulation}';
    const result = await train(failing(torchOom(), { batch: 3 }), args, { batchSize: 14, accumulation: 2, retries: 5 });
    expect(result.attempts.map(words)).toEqual([
      '--batch-size 14 --accumulate 2',
      '--batch-size 7 --accumulate 4',
      '--batch-size 2 --accumulate 14',
    ]);
    expect(result.outcome).toBe('succeeded');
  });

  test.concurrent.each([
    ['retries are off by default', '{batch}', {}, [4], /Retries are off/],
    ['the retries are used up', '{batch}', { retries: 1 }, [4, 2], /No retry is left/],
    ['the batch is 1', '{batch}', { retries: 9 }, [4, 2, 1], /as small as/],
    ['the batch cannot be passed', '--size 4', { retries: 9 }, [4], /takes \{batch\}/],
  ])('it stops when %s', async (_, args, options, expected, reason) => {
    const result = await train(failing(torchOom(), {}, 3), args, { batchSize: 4, ...options });
    expect(batches(result)).toEqual(expected);
    expect(result).toMatchObject({ outcome: 'failed', exitCode: 3, reason: expect.stringMatching(reason) });
  });

  test.concurrent("the batch stays when the optimizer's state is what does not fit", async () => {
    const log = traceback('train.py:main', '/lib/torch/optim/adam.py:step') + torchOom();
    expect(batches(await train(failing(log), '{batch}', { batchSize: 4, retries: 3 }))).toEqual([4]);
  });

  test.concurrent('a batch that two GPUs share stays a multiple of two', async () => {
    const args = 'torchrun --nproc_per_node 2 train.py --weights yolov5s.pt --batch=14';
    const machine = { devices: [{ used: 0 }, { used: 0 }] };
    const { attempts } = await train(failing(torchOom(), { batch: 8 }), args, { retries: 1 }, machine);
    expect(words(attempts[1])).toBe(args.replace('14', '6'));
    expect(attempts[1].env).toMatchObject({ CUDA_VISIBLE_DEVICES: '0,1', CUDA_DEVICE_ORDER: 'PCI_BUS_ID' });
  });
});

describe('fragmentation', () => {
  const log = newOom(15.2, 11, 0.4);

  test.concurrent("expandable segments are added to the caller's own options", async () => {
    const value = 'garbage_collection_threshold:0.8,expandable_segments:True';
    const env = { PYTORCH_CUDA_ALLOC_CONF: 'garbage_collection_threshold:0.8' };
    const part = failing(log, { env: ['PYTORCH_CUDA_ALLOC_CONF', value] });
    const result = await train(part, '{batch}', { batchSize: 8, retries: 3, env });
    expect(batches(result)).toEqual([8, 8]);
    expect(result.attempts[1]).toMatchObject({ outcome: 'succeeded', change: { remedy: 'expandable-segments' } });
  });

  test.concurrent('they are tried once', async () => {
    const result = await train(failing(log), '', { retries: 5 });
    expect(result).toMatchObject({ attempts: [{}, {}], reason: expect.stringContaining('on already') });
  });
});

describe('host memory', () => {
  const options = { workers: 8, retries: 9 };
  const KERNEL_KILL = 'Memory cgroup out of memory: Killed process 4242 (python)\n';
  const pinned = fixture('logs/reference-1.log');

  test.concurrent('YOLOv5 gets PIN_MEMORY=false, and fewer workers only if that is not enough', async () => {
    const cured = await train(failing(pinned, { env: ['PIN_MEMORY', 'false'] }), '--workers {workers}', options);
    expect(cured).toMatchObject({ outcome: 'succeeded', attempts: [{}, { workers: 8, env: { PIN_MEMORY: 'false' } }] });
    const { attempts } = await train(failing(pinned, { workers: 4 }), '--workers {workers}', options);
    expect(attempts.map(({ change }) => change?.remedy)).toEqual([undefined, 'no-pin-memory', 'fewer-workers']);
  });

  test.concurrent.each([
    [
      'pinned-host-memory',
      'RuntimeError: Caught RuntimeError in pin memory thread for device 0.\nRuntimeError: CUDA error: out of memory\n',
      1,
    ],
    ['host-ram', KERNEL_KILL, 'SIGKILL'],
    ['shared-memory', 'RuntimeError: unable to write to file </torch_18692_1954506624>\n', 1],
  ])('%s halves the workers', async (cause, log, code) => {
    const { attempts, outcome } = await train(failing(log, { workers: 2 }, code), '--workers {workers}', options);
    expect(attempts.map(words)).toEqual(['--workers 8', '--workers 4', '--workers 2']);
    expect([outcome, attempts[2].change.cause, attempts[2].env.PIN_MEMORY]).toEqual(['succeeded', cause, undefined]);
  });

  test.concurrent('it stops at no workers, or when they cannot be set', async () => {
    const part = failing(KERNEL_KILL, {}, 'SIGKILL');
    const { attempts } = await train(part, '{workers}', { workers: 1, retries: 9 });
    expect(attempts.map(words)).toEqual(['1', '0']);
    expect(await train(part, '', options)).toMatchObject({ exitSignal: 'SIGKILL', attempts: [{}] });
  });
});

describe('another process', () => {
  const log = newOom(5.2, 4.7, 0.4);
  const crowded = { used: 10 * GiB };

  test.concurrent('the job moves to a GPU with room', async () => {
    const result = await train(failing(log, { gpu: 1 }), '', { retries: 1 }, { devices: [crowded, { used: 0 }] });
    expect(result.attempts).toMatchObject([
      { devices: [], diagnosis: { cause: 'other-process' } },
      { devices: ['GPU-fake-1'], outcome: 'succeeded' },
    ]);
  });

  test.concurrent('or waits until the other has left', async () => {
    const file = join(scratchFolder(), 'left');
    const part = { ...failing(log, { file }), leavesScript: true };
    const host = startTrainer(part, '{batch}', { retries: 1, batchSize: 8 }, { devices: [crowded] });
    await until(() => host.lines().some(({ type }) => type === 'waiting'));
    writeFileSync(file, '');
    writeScript({ devices: [{ used: 0 }] }, host.env.FAKE_NVML_SCRIPT);
    const result = await resultOf(host);
    expect([result.outcome, batches(result)]).toEqual(['succeeded', [8, 8]]);
  });

  test.concurrent('a wait that runs out keeps the attempts', async () => {
    const result = await train(failing(log), '', { retries: 1, waitTimeoutMs: 0 }, { devices: [crowded] });
    expect(result).toMatchObject({ exitCode: 1, attempts: [{}], reason: expect.stringContaining('timed-out') });
  });

  test.concurrent('nothing is repeated for a neighbour that nobody has seen', async () => {
    const result = await train(failing(torchOom({ allocated: 4, reserved: 4.1 })), '', { retries: 3 });
    expect(result.attempts).toMatchObject([{ diagnosis: { cause: 'other-process' } }]);
  });
});

test.concurrent.each([
  ['not-memory', `${traceback('train.py:main')}KeyError: 'labels'\n`],
  ['oversized-allocation', torchOom({ requested: 400 })],
])('%s gets no retry, and its exit code is passed on', async (cause, log) => {
  const result = await train(failing(log, {}, 42), '{batch} {workers}', { batchSize: 8, workers: 8, retries: 3 });
  expect(result).toMatchObject({ outcome: 'failed', exitCode: 42, attempts: [{ diagnosis: { cause } }] });
});

describe('admission', () => {
  const job = { model: 'yolov5l6', batchSize: 16, imageSize: 1280 };

  test.concurrent('a described job that can never fit is refused, with remedies', async () => {
    const { error, events } = await train({}, '{batch}', { job });
    expect(error).toMatchObject({
      code: 'never-fits',
      remedies: expect.arrayContaining([expect.objectContaining({ id: 'smaller-batch' })]),
    });
    expect(events).toEqual([]);
  });

  test.concurrent('with retries, its batch is lowered first, and that is said', async () => {
    const { attempts, events } = await train({}, '{batch}', { job, retries: 1 });
    expect(events[0]).toMatchObject({ type: 'change', attempt: 1, reason: expect.stringContaining('from 16') });
    expect(attempts).toMatchObject([{ outcome: 'succeeded', estimate: { verdict: 'fits' } }]);
  });

  test.concurrent('a job that was only recognised is never refused', async () => {
    const result = await train({}, 'train.py --weights yolov5l6.pt --img 1280');
    expect(result).toMatchObject({
      outcome: 'succeeded',
      warnings: [{ code: 'never-fits' }],
      attempts: [{ batchSize: 16 }],
    });
  });

  test.concurrent("the lease follows a trainer's own --device", async () => {
    const machine = { devices: [{ used: 0 }, { used: GiB }] };
    const { attempts } = await train({}, 'train.py --weights yolov5n.pt --device 1', {}, machine);
    expect(attempts[0].devices).toEqual(['GPU-fake-1']);
  });

  test.concurrent.each([
    ['no driver', { env: { LD_LIBRARY_PATH: '' } }],
    ['a broken driver', { rules: [{ prefix: 'nvmlInit', error: 18 }] }],
    ['no GPU', { devices: [] }],
    ['no visible GPU', { env: { CUDA_VISIBLE_DEVICES: '' } }],
  ])('with %s the job runs unwatched, and is retried, with one warning', async (_, machine) => {
    const part = { ...failing(torchOom(), { batch: 4 }), leavesScript: true };
    const result = await train(part, 'yolo train model=yolov8n.pt batch=8', { retries: 1 }, machine);
    expect(result).toMatchObject({
      outcome: 'succeeded',
      attempts: [{ report: null }, { report: null, batchSize: 4 }],
    });
    expect(result.events.filter(({ type }) => /warning|error/.test(type))).toMatchObject([{ code: 'unwatched' }]);
  });
});

describe('history', () => {
  test.concurrent('the second run is predicted from the peak of the first', async () => {
    const options = { history: join(scratchFolder(), 'runs.jsonl'), job: { model: 'resnet18', batchSize: 64 } };
    const part = { usedMiB: 3500, epochMs: 600 };
    const [first] = (await train(part, '', options)).attempts;
    const [second] = (await train(part, '', options)).attempts;
    const error = ({ estimate }) => Math.abs(estimate.deviceBytes / (3500 * MiB) - 1);
    expect(first.peakBytes).toBe(3500 * MiB);
    expect(error(first)).toBeGreaterThan(0.15);
    expect(error(second)).toBeLessThan(0.05);
  });

  test.concurrent('a batch that ran out of memory is not tried again, unless retries are off', async () => {
    const history = join(scratchFolder(), 'runs.jsonl');
    const first = await train(TOO_LARGE, YOLOR, { history, retries: 1 }, T4);
    const second = await train(TOO_LARGE, YOLOR, { history, retries: 1 }, T4);
    expect(second.attempts).toMatchObject([{ outcome: 'succeeded', change: { remedy: 'smaller-batch' } }]);
    expect(batches(first)).toHaveLength(2);
    expect(JSON.parse(readFileSync(history, 'utf8').split('\n')[0]!)).toMatchObject({ outcome: 'oom' });
    expect(await train(TOO_LARGE, YOLOR, { history }, T4)).toMatchObject({
      attempts: [{ batchSize: 8 }],
      warnings: [{}],
    });
  });
});
