// In this process, on a simulated GPU.
import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { PassThrough, Writable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { GiB, MiB } from '../../../lib/contract/units';
import { runJob, waitForGpu, type JobEvent, type RunOptions } from '../../../lib/index';
import { mockNvml } from '../../../lib/testing';
import { torchOom } from '../../diagnose/logs';
import { scratchFolder } from '../../support/scratch';
import { everyone, FAMILY, familyIn, until } from './support';

const node = (args: string[], options: Partial<RunOptions> = {}) =>
  runJob({
    command: process.execPath,
    args,
    source: mockNvml(),
    stdout: 'ignore',
    stderr: 'ignore',
    onEvent: () => {},
    ...options,
  });

function collector() {
  const chunks: Buffer[] = [];
  const stream = new Writable({ write: (chunk, _, done) => (chunks.push(chunk), done()) });
  return { stream, bytes: () => Buffer.concat(chunks) };
}

const FLOOD = `for (let i = 0; i < 256; i++) process.stdout.write(Buffer.alloc(65536, i));`;

test('arguments and variables arrive as given, with only the placeholders filled', async () => {
  const out = collector();
  const given = ['$HOME; `id` *', '', '{other}', '{{batch}}', 'n={batch}'];
  const source =
    'console.log(JSON.stringify([...process.argv.slice(1), process.env.N, process.env.HOME, process.cwd()]))';
  await node(['-e', source, ...given], {
    batchSize: 8,
    env: { N: '{batch}', HOME: undefined },
    cwd: '/',
    stdout: out.stream,
  });
  expect(JSON.parse(`${out.bytes()}`)).toEqual([...given.slice(0, 3), '{batch}', 'n=8', '8', null, '/']);
});

test('a slow reader holds the job back, and gets every byte', async () => {
  const done = join(scratchFolder(), 'done');
  const stdout = new PassThrough();
  const source = `${FLOOD} process.stdout.write('', () => fs.writeFileSync(process.argv[1], ''))`;
  const running = node(['-e', source, done], { stdout });
  await until(() => stdout.readableLength > 0);
  await sleep(300);
  expect([existsSync(done), stdout.writableLength < MiB]).toEqual([false, true]);

  const [got, wanted] = [createHash('sha1'), createHash('sha1')];
  const ended = new Promise((resolve) => stdout.on('data', (chunk) => got.update(chunk)).on('end', resolve));
  for (let i = 0; i < 256; i++) wanted.update(Buffer.alloc(65536, i));
  await running;
  expect(stdout.writableEnded).toBe(false);
  stdout.end();
  await ended;
  expect(got.digest('hex')).toBe(wanted.digest('hex'));
});

test.each([new Error('disk full'), undefined])(
  'a destination that is destroyed (%s) does not stop the job',
  async (error) => {
    const stdout = new PassThrough();
    const running = node(['-e', FLOOD], { stdout });
    await until(() => stdout.writableNeedDrain);
    stdout.destroy(error);
    expect((await running).outcome).toBe('succeeded');
  },
);

test('epochs and the failure are found in a flood of other output', async () => {
  const source = `
    const noise = 'step 1234 loss 0.4312 lr 0.001\\n'.repeat(100_000);
    for (let epoch = 1; epoch <= 5; epoch++) process.stdout.write(noise + 'Epoch ' + epoch + '/9\\n' + noise);
    process.stdout.write('', () => (console.error(process.argv[1]), (process.exitCode = 1)));`;
  const { attempts } = await node(['-e', source, torchOom()]);
  expect(attempts).toMatchObject([
    { report: { epochsCompleted: 4, totalEpochs: 9 }, diagnosis: { cause: 'capacity' } },
  ]);
});

test('abort reaches the whole tree, frees the lease, and leaves no listener behind', async () => {
  const count = () => ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT', 'exit'].map((name) => process.listenerCount(name));
  const [before, folder, out, source, stopper] = [
    count(),
    scratchFolder(),
    collector(),
    mockNvml(),
    new AbortController(),
  ];
  const options = { source, freeBytes: 12 * GiB, signal: stopper.signal, graceMs: 2000, stdout: out.stream };
  const running = node([FAMILY, 'leader', folder], options);
  await until(() => out.bytes().length > 0);
  expect(count()).toEqual(before.map((listeners) => listeners + 1));
  await expect(waitForGpu({ source, freeBytes: 12 * GiB, timeoutMs: 0 })).rejects.toMatchObject({ code: 'timed-out' });

  stopper.abort();
  expect(await running).toMatchObject({
    outcome: 'aborted',
    attempts: [{ outcome: 'aborted', exitSignal: 'SIGTERM' }],
  });
  expect(familyIn(folder)).toMatchObject({ living: [], signals: everyone('SIGTERM') });
  expect(count()).toEqual(before);
  await (await waitForGpu({ source, freeBytes: 12 * GiB, timeoutMs: 0 })).release();
});

test('an abort before or during the wait starts nothing', async () => {
  expect(await node([], { signal: AbortSignal.abort() })).toMatchObject({ outcome: 'aborted', attempts: [] });
  const [source, stopper] = [mockNvml({ gpus: [{ usedBytes: 10 * GiB }] }), new AbortController()];
  const onEvent = ({ type }: JobEvent) => type === 'waiting' && stopper.abort();
  const result = await node([], { source, freeBytes: 12 * GiB, signal: stopper.signal, onEvent });
  expect(result).toMatchObject({ outcome: 'aborted', exitCode: null, attempts: [] });
});

test('a job of unknown size keeps all its GPUs', async () => {
  const { attempts } = await node(['-e', ''], { source: mockNvml({ gpus: [{}, {}] }) });
  expect(attempts).toMatchObject([{ devices: [] }]);
  expect(attempts[0]!.env).not.toHaveProperty('CUDA_VISIBLE_DEVICES');
});

describe('process warnings', () => {
  const warn = jest.spyOn(process, 'emitWarning').mockImplementation(() => {});
  beforeEach(() => warn.mockClear());
  afterAll(() => warn.mockRestore());

  test('without a listener, a change of the batch is one', async () => {
    const source = 'if (process.argv[1] > 4) throw process.argv[2]';
    await node(['-e', source, '{batch}', torchOom()], { batchSize: 8, retries: 1, onEvent: undefined });
    expect(warn.mock.calls).toMatchObject([[expect.stringContaining('from 8 to 4'), { code: 'job-changed' }]]);
  });

  test('a listener that throws is one, and the job goes on', async () => {
    const result = await node(['-e', ''], { onEvent: () => Promise.reject(new Error('oops')) });
    expect([result.outcome, warn.mock.calls.length]).toEqual(['succeeded', 1]);
  });
});

test.each([
  [{ command: 'python train.py' }, /No shell is used/],
  [{ cwd: '/no/such/folder' }, /no folder/],
  [{ command: __filename }, /not executable/],
])('what cannot be started is spawn-failed: %j', async (options, message) => {
  await expect(node([], options)).rejects.toMatchObject({
    code: 'spawn-failed',
    message: expect.stringMatching(message),
  });
});

test.each([
  [{ args: ['{batch}'] }, /\{batch\} has no value/],
  [{ args: [8] }, /args\[0\] must be a string/],
  [{ args: 'train.py' }, /args must be an array/],
  [{ retries: -1 }, /retries must be/],
  [{ retry: 3 }, /no option "retry"/],
  [{ job: { model: 'resnet50' } }, /needs a batch size/],
  [{ job: { model: 'resnet5', batchSize: 1 } }, /nearest/],
  [{ stdout: 'pipe' }, /writable stream/],
  [{ resume: { args: '--resume' } }, /resume.args must be/],
  [{ intervalMs: 0 }, /intervalMs/],
])('misuse throws before anything starts: %j', (options, message) => {
  expect(() => node([], options as never)).toThrow(message);
});

test("a job's output keeps flowing under a test's fake timers", async () => {
  jest.useFakeTimers();
  try {
    const { stream, bytes } = collector();
    const { outcome } = await node(['-e', 'process.stdout.write(Buffer.alloc(2 ** 20))'], { stdout: stream });
    expect([outcome, bytes().length]).toEqual(['succeeded', MiB]);
  } finally {
    jest.useRealTimers();
  }
});
