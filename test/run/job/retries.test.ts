// Retries that would lose work or repeat a failure. The job is a shell that prints a made-up log.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { GiB } from '../../../lib/contract/units';
import { runJob, type JobEvent, type JobResult, type RunOptions } from '../../../lib/index';
import { countOomKills } from '../../../lib/telemetry/host-memory';
import { mockNvml } from '../../../lib/testing';
import { torchOom, traceback } from '../../diagnose/logs';
import { scratchFolder } from '../../support/scratch';
import { until } from './support';

jest.mock('../../../lib/telemetry/host-memory', () => ({
  ...jest.requireActual('../../../lib/telemetry/host-memory'),
  countOomKills: jest.fn(() => 0),
}));

/** Its first attempt prints `log` and then runs `ending`. Any later one succeeds. */
function failOnce(log: string, options: Partial<RunOptions> = {}, ending = 'exit 1') {
  const { cwd = scratchFolder(), args = ['{batch}', '{workers}'] } = options;
  writeFileSync(join(cwd, 'log'), log);
  return runJob({
    ...{ command: 'sh', batchSize: 8, workers: 8, retries: 3, source: mockNvml(), ledger: cwd, onEvent: () => {} },
    ...{ stdin: 'ignore', stdout: 'ignore', stderr: 'ignore', ...options, cwd },
    args: ['-c', `test -e ran && exit; touch ran; cat log; ${ending}`, 'job', ...args],
  });
}

const lines = (count: number, line: (n: number) => string) =>
  Array.from({ length: count }, (_, i) => `${line(i + 1)}\n`).join('');
const lastArgs = ({ attempts }: JobResult) => attempts.at(-1)!.args.slice(3).join(' ');
const keras = (done: number) => lines(done + 1, (n) => `Epoch ${n}/100`);
const huggingFace = (done: number) =>
  lines(done, (n) => ` ${n}%|##| ${10 * n}/1000 [00:10<00:10]\n{'loss': 1.2, 'epoch': ${n / 100}}`);

describe('starting over', () => {
  const LOGS: [string, (percent: number) => string, (percent: number) => string][] = [
    ['Keras', keras, (n) => `${n} of 100 epochs`],
    ['YOLOv5', (done) => lines(done, (n) => `  ${n - 1}/99  9.1G  0.04  640`), (n) => `${n} of 100 epochs`],
    ['one epoch of transformers', huggingFace, (n) => `${10 * n} of 1000 steps`],
    [
      "a user's loop over epochs",
      (done) => lines(done, (n) => `epoch ${n}/100 step 9/10 loss 0.3\nbest epoch: 1`),
      (n) => `${n} of 100 epochs`,
    ],
    ["a user's loop over steps", (done) => lines(done, (n) => `iter [${n}/100] loss 0.3`), (n) => `${n} of 100 steps`],
  ];

  test.each(LOGS)('%s: at half it is said first, and past half it is not done', async (_, log, work) => {
    const events: JobEvent[] = [];
    await failOnce(log(50) + torchOom(), { onEvent: (event) => /change|start/.test(event.type) && events.push(event) });
    expect(events).toMatchObject([
      { attempt: 1 },
      { type: 'change', reason: expect.stringContaining(`starts over after ${work(50)}`) },
      { attempt: 2, batchSize: 4 },
    ]);

    const { outcome, attempts, reason } = await failOnce(log(51) + torchOom());
    expect([outcome, attempts.length]).toEqual(['failed', 1]);
    expect(reason).toMatch(new RegExp(`${work(51)}.*from 8 to 4.*--resume-arg.*--start-over`));
  });

  test.each([
    ['a first epoch', keras(0)],
    ["most of a first epoch's steps", lines(9, (n) => `epoch 1/100 step ${n}/10`)],
    ['a setting', 'Namespace(epoch=99, iter=900)\n'],
    ['the epoch that it had resumed at', 'Epoch 81/100\n'],
  ])('%s is no work to lose', async (_, log) => {
    const { attempts } = await failOnce(log + torchOom(), { totalEpochs: 100 });
    expect(attempts[1]!.change!.reason).not.toContain('over');
  });

  test('the plan may be given, and the job need not be watched', async () => {
    const log = lines(9, (n) => `finished epoch ${n}`) + torchOom();
    expect((await failOnce(log)).attempts[1]!.change!.reason).toContain('starts over after 9 epochs');
    const { attempts } = await failOnce(log, { totalEpochs: 10, env: { CUDA_VISIBLE_DEVICES: '' } });
    expect(attempts).toMatchObject([{ report: null }]);
  });

  test('startOver allows it, and it is still said', async () => {
    const { attempts } = await failOnce(keras(99) + torchOom(), { startOver: true });
    expect(attempts[1]!.change!.reason).toContain('starts over after 99 of 100 epochs');
  });

  test("the way to resume is in the trainer's own words", async () => {
    const { reason } = await failOnce(huggingFace(90) + torchOom(), { job: { trainer: 'transformers' } });
    expect(reason).toContain('--resume_from_checkpoint');
  });

  test.each([
    ['epochs', keras(99)],
    ['steps', huggingFace(90)],
  ])('with resume, a job that counts %s continues', async (_, log) => {
    expect(lastArgs(await failOnce(log + torchOom(), { resume: { args: ['--resume'] } }))).toBe('4 8 --resume');
  });

  test('early on it continues from a file that was written, and otherwise starts over', async () => {
    const [log, resume] = [huggingFace(10) + torchOom(), { args: ['--from', 'last.pt'] }];
    expect(lastArgs(await failOnce(log, { resume }, 'sleep 0.05; echo >last.pt; exit 1'))).toBe('4 8 --from last.pt');
    expect(lastArgs(await failOnce(log, { resume }))).toBe('4 8');
    expect(lastArgs(await failOnce(keras(9) + torchOom(), { resume }))).toBe('4 8');
  });

  test('{epoch} in a name finds the last file of a trainer that seldom saves', async () => {
    const resume = { args: ['epoch-{epoch}.pt'] };
    const result = await failOnce(keras(14) + torchOom(), { resume }, 'touch epoch-5.pt epoch-10.pt; exit 1');
    expect(lastArgs(result)).toBe('4 8 epoch-10.pt');
  });

  test("a path in no folder of this machine may be a container's", async () => {
    const resume = { args: ['/no/such/folder/last.pt'] };
    expect(lastArgs(await failOnce(keras(9) + torchOom(), { resume }))).toBe('4 8 /no/such/folder/last.pt');
  });
});

describe('a kill', () => {
  const KILL = 'kill -s KILL $$';

  test.each([
    ['SIGKILL', '', KILL],
    ["a shell's 137", '', 'exit 137'],
    ['a killed worker', 'RuntimeError: DataLoader worker (pid 41) is killed by signal: Killed.\n', 'exit 1'],
  ])('%s alone is not retried', async (_, log, ending) => {
    expect(await failOnce(log, {}, ending)).toMatchObject({
      attempts: [{}],
      reason: expect.stringContaining('nothing shows that RAM ran out'),
    });
  });

  test("it is, if the kernel's count of OOM kills has risen", async () => {
    jest.mocked(countOomKills).mockReturnValueOnce(3).mockReturnValueOnce(4);
    expect(lastArgs(await failOnce('', {}, KILL))).toBe('8 4');
  });

  test.each([
    [63, 2],
    [20, 1],
  ])('with %d of 64 GiB of RAM in use, there are %d attempts', async (used, attempts) => {
    const [source, cwd] = [mockNvml({ hostRamBytes: 64 * GiB }), scratchFolder()];
    source.hostRam.set(used * GiB);
    const onEvent = ({ type }: JobEvent) => {
      if (type === 'attempt-start') void source.advance(2000);
      if (type === 'sample') writeFileSync(join(cwd, 'seen'), '');
    };
    const result = await failOnce('', { source, cwd, onEvent }, `until [ -e seen ]; do sleep 0.02; done; ${KILL}`);
    expect(result.attempts).toHaveLength(attempts);
  });

  test.each([
    ['version 2', '0::/job', { 'sys/fs/cgroup/job/memory.events': 'oom 9\noom_kill 2\noom_group_kill 7' }, 2],
    ['a container', '0::/hosts/name', { 'sys/fs/cgroup/memory.events': 'oom_kill 3' }, 3],
    [
      'version 1',
      '4:memory:/job\n0::/',
      { 'sys/fs/cgroup/memory/job/memory.oom_control': 'oom_kill_disable 0\noom_kill 4' },
      4,
    ],
    ['no cgroup', '', {}, 50],
  ])('the count is read under %s', (_, cgroup, files, count) => {
    const root = scratchFolder();
    for (const [path, text] of Object.entries({ 'proc/self/cgroup': cgroup, 'proc/vmstat': 'oom_kill 50', ...files })) {
      mkdirSync(join(root, path, '..'), { recursive: true });
      writeFileSync(join(root, path), `${text}\n`);
    }
    expect(jest.requireActual('../../../lib/telemetry/host-memory').countOomKills(root)).toBe(count);
  });
});

test('logits that pile up in evaluation are not retried at a smaller batch', async () => {
  const gathering = traceback('/lib/transformers/trainer_pt_utils.py:torch_pad_and_concatenate');
  expect(await failOnce(gathering + torchOom())).toMatchObject({
    attempts: [{}],
    reason: expect.stringContaining('eval_accumulation_steps'),
  });
});

describe('an OOM that the job survived', () => {
  const log = `Epoch 1/100\n${torchOom()}${lines(8, (n) => `Epoch ${n + 1}/100\n50/50 ━━━━ 9s 180ms/step - loss: 0.4`)}`;

  test.each([
    ['SIGTERM', 'kill -s TERM $$'],
    ['a loss of nan', 'echo "Loss is nan, stopping training" >&2; exit 1'],
  ])('is not retried or remembered after %s', async (_, ending) => {
    const history = join(scratchFolder(), 'runs.jsonl');
    writeFileSync(history, '');
    const { attempts } = await failOnce(log, { history, job: { model: 'resnet18' } }, ending);
    expect(attempts).toMatchObject([{ outcome: 'failed', diagnosis: { cause: 'not-memory' } }]);
    expect(readFileSync(history, 'utf8')).not.toContain('"oom"');
  });

  test('nor if it came on stderr while a slow reader held stdout back', async () => {
    const cwd = scratchFolder();
    writeFileSync(join(cwd, 'oom'), torchOom());
    writeFileSync(
      join(cwd, 'later'),
      lines(8, (n) => `epoch ${n} loss 0.4`),
    );
    const [stdout, stderr] = [new PassThrough({ highWaterMark: 1 }), new PassThrough()];
    const wait = (file: string) => `until [ -e ${file} ]; do sleep 0.02; done`;
    const ending = `${wait('stalled')}; cat oom >&2; ${wait('flowing')}; echo on; ${wait('seen')}; cat later; kill $$`;
    const running = failOnce('start\n', { cwd, stdout, stderr }, ending);
    const note = (file: string) => sleep(20).then(() => writeFileSync(join(cwd, file), ''));
    await until(() => stdout.writableNeedDrain).then(() => note('stalled'));
    await until(() => stderr.readableLength > 0).then(() => note('flowing'));
    stdout.on('data', (text) => `${text}`.endsWith('on\n') && void note('seen'));
    expect((await running).attempts).toMatchObject([{ diagnosis: { cause: 'not-memory' } }]);
  });
});

describe('a batch that Ultralytics chose', () => {
  const halvings = lines(
    3,
    (n) => `WARNING ⚠️ CUDA out of memory with batch=${256 >> n}. Reducing to batch=${128 >> n} and retrying (${n}/3).`,
  );
  const ending = traceback('/lib/ultralytics/engine/trainer.py:_do_train') + torchOom();

  test.each([
    ['its halving', halvings, 'batch=128'],
    ['AutoBatch', 'AutoBatch: Using batch-size 16 for CUDA:0 9.1G/14.7G (62%) ✅\n', 'batch=-1'],
  ])('is where a retry goes on from, after %s', async (_, log, batch) => {
    const args = ['yolo', 'train', 'model=own.pt', batch];
    const result = await failOnce(log + ending, { args, batchSize: undefined, workers: undefined });
    expect(result.attempts).toMatchObject([{ diagnosis: { job: { batchSize: 16 } } }, { batchSize: 8 }]);
    expect(lastArgs(result)).toBe('yolo train model=own.pt batch=8');
  });

  test("and the estimator's batch is below it", async () => {
    const args = ['yolo', 'train', 'model=yolov8n.pt', 'batch=128'];
    const { attempts } = await failOnce(halvings + ending, { args, batchSize: undefined });
    expect(attempts[1]!.batchSize).toBeLessThan(16);
  });
});

describe('transformers on a resume', () => {
  const frames = (...names: string[]) => traceback(...names.map((name) => `/lib/transformers/trainer.py:${name}`));
  const V4 = keras(3) + frames('train', '_inner_training_loop', 'training_step') + torchOom();
  const V5 = keras(3) + frames('train', '_inner_training_loop', '_run_epoch', 'training_step') + torchOom();
  const resume = { args: ['--resume_from_checkpoint', 'True'] };

  test.each([
    ['that we would make', { resume }],
    ["that is the user's own", { args: ['{batch}', '--resume_from_checkpoint', 'out'], startOver: true }],
  ])('version 4 would ignore a lower batch in one %s', async (_, options) => {
    expect(await failOnce(V4, options)).toMatchObject({
      attempts: [{}],
      reason: expect.stringMatching(/would be ignored.*train_batch_size.*trainer_state\.json/),
    });
  });

  test.each([
    ['version 5', V5, { resume }, '4 8 --resume_from_checkpoint True'],
    ['version 4.35', `"transformers_version": "4.35.2"\n${V4}`, { resume }, '4 8 --resume_from_checkpoint True'],
    ['version 4 with no resume', V4, {}, '4 8'],
    ['version 4 that may start over', V4, { resume, startOver: true }, '4 8'],
  ])('%s is retried', async (_, log, options, args) => {
    expect(lastArgs(await failOnce(log, options))).toBe(args);
  });
});
