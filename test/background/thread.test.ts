// The built package on the fake driver, where estimates are made on a thread.
import { estimate, plan, watchGpu } from '../../lib';
import { feedOf } from '../../lib/contract/source';
import { GiB } from '../../lib/contract/units';
import { mockNvml } from '../../lib/testing';
import { train } from '../run/job/support';
import { onFake } from '../support/fake';
import { scratchFolder } from '../support/scratch';

const job = { model: 'resnet50', batchSize: 400 };
const machine = () => ({ devices: [{ used: 0 }], env: { WATCHGPU_LEDGER: scratchFolder() } });

test.concurrent('a watcher gives what the functions give, from its first sample on', async () => {
  const { status, risks, report } = await onFake(machine(), async ({ watchGpu, once }) => {
    const [watcher, risks] = [watchGpu({ job: { model: 'resnet50', batchSize: 400 } }), []];
    watcher.on('oom-risk', (risk) => risks.push(risk));
    await once(watcher, 'sample');
    return { status: watcher.status()[0], risks, report: await watcher.stop() };
  });
  const against = { gpu: status.sample };
  expect(status).toMatchObject({ level: 'critical', estimate: estimate(job, against) });
  expect(report).toMatchObject({ estimate: estimate(job, against), plan: plan(job, against), risks });
  expect(risks).toMatchObject([{ cause: 'capacity', remedies: report.plan.remedies }]);
});

test.concurrent("its estimate follows a neighbour's arrival, and so does its warning", async () => {
  const verdicts = await onFake(machine(), async ({ watchGpu, once, until, writeScript }) => {
    writeScript({ devices: [{ used: 2 ** 20 }], processes: [{ pid: process.pid, used: 2 ** 20 }] });
    const watcher = watchGpu({ job: { model: 'resnet50', batchSize: 64 }, pid: process.pid, intervalMs: 20 });
    const verdict = () => watcher.status()[0].estimate.verdict;
    await once(watcher, 'sample');
    const first = verdict();
    const processes = [1, 14_000].map((used, i) => ({ pid: i ? 2 ** 23 : process.pid, used: used * 2 ** 20 }));
    writeScript({ devices: [{ used: 14_001 * 2 ** 20 }], processes });
    const [{ remedies }] = await once(watcher, 'oom-risk');
    await until(watcher, 'sample', () => verdict() !== first);
    return [first, remedies[0].id, verdict(), (await watcher.stop()).estimate.verdict];
  });
  expect(verdicts).toEqual(['fits', 'free-gpu', 'oom', 'oom']);
});

test.concurrent("nothing is simulated on the host's thread", async () => {
  const result = await onFake(machine(), async ({ load }) => {
    const { runJob, waitForGpu, watchGpu } = load(process.cwd());
    const { Estimator } = load(`${process.cwd()}/dist/lib/estimate.js`);
    let predictions = 0;
    const { predict } = Estimator.prototype;
    Estimator.prototype.predict = function (...args) {
      predictions++;
      return predict.apply(this, args);
    };
    const job = { model: 'resnet50', batchSize: 400 };
    const { code } = await waitForGpu({ job }).catch((error) => error);
    const watcher = watchGpu({ job });
    await new Promise((resolve) => watcher.once('oom-risk', resolve));
    await watcher.stop();
    const args = ['-c', 'echo RuntimeError: CUDA error: out of memory; exit 1'];
    const { attempts } = await runJob({ command: 'sh', args, job, freeBytes: 1, stdout: 'ignore', onEvent() {} });
    return [code, attempts[0].diagnosis.cause, predictions];
  });
  expect(result).toEqual(['never-fits', 'capacity', 0]);
});

test.concurrent("the report's plan is made while the job runs, and not again at its end", async () => {
  const { before, after, report } = await onFake(machine(), async ({ load, watchGpu, once }) => {
    const [{ prototype }, asked] = [load('node:worker_threads').Worker, []];
    const { postMessage } = prototype;
    prototype.postMessage = function (request) {
      asked.push(request.name);
      postMessage.call(this, request);
    };
    const watcher = watchGpu({ job: { model: 'resnet18', batchSize: 8 }, intervalMs: 20 });
    for (let samples = 0; samples < 2; samples++) await once(watcher, 'sample');
    const before = asked.splice(0);
    return { before, report: await watcher.stop(), after: asked };
  });
  expect([before.includes('plan'), after.includes('plan')]).toEqual([true, false]);
  expect(report.plan.maxBatchSize).toBeGreaterThan(8);
});

test.concurrent("an unref'd watcher lets the process end while the thread works", async () => {
  const started = await onFake(machine(), async ({ watchGpu, calls, sleep }) => {
    const watcher = watchGpu({ job: { model: { parameters: 70e9 }, batchSize: 8 }, intervalMs: 10 }).unref();
    watcher.on('oom-risk', () => process.exit(9));
    while (watcher.status().length === 0) await sleep(1);
    return calls().length > 0;
  });
  expect(started).toBe(true);
});

test.concurrent('an abort does not wait for the thread, and an error from it keeps its class', async () => {
  const result = await onFake(machine(), async ({ waitForGpu }) => {
    const unbuildable = { model: 'gpt2', batchSize: 1, sequenceLength: 5000 };
    const error = await waitForGpu({ job: unbuildable }).catch((thrown) => thrown);
    const job = { model: { parameters: 70e9 }, batchSize: 8 };
    const { code } = await waitForGpu({ job, signal: AbortSignal.timeout(20) }).catch((thrown) => thrown);
    return [error instanceof RangeError, code];
  });
  expect(result).toEqual([true, 'aborted']);
});

test('what only building the model shows is still thrown by watchGpu at once', () => {
  expect(() => watchGpu({ job: { model: 'gpt2', batchSize: 1, sequenceLength: 5000 } })).toThrow(/sequenceLength/);
});

test.concurrent.each([
  ['is started anyway', 'train.py --weights yolov5l6.pt --img 1280', { devices: [0] }],
  ['is calibrated', '', { job, freeBytes: GiB, observed: [{ job: { batchSize: 8 }, deviceBytes: 2 * GiB }] }],
])('a run that %s gives one estimate', async (_, args, options) => {
  const { events, attempts } = await train({ epochMs: 200, usedMiB: 1 }, args, options);
  const texts = events.flatMap(({ type, message }) => (/warning|oom-risk/.test(type) ? message : []));
  const figures = texts.map((text) => /(?:estimated at|needs about) (\S+) GiB/.exec(text)?.[1]);
  expect(new Set(figures)).toEqual(new Set([(attempts[0].estimate.deviceBytes / GiB).toFixed(2)]));
});

test('with late answers, a run has the events and the report that it has with prompt ones', async () => {
  async function watched(isSimulated: boolean) {
    const nvml = mockNvml({ gpus: [{ utilizationPercent: 25 }] });
    Object.assign(feedOf(nvml), { isSimulated });
    const watcher = watchGpu({ source: nvml, job: { model: 'resnet18', batchSize: 16 }, pid: 7, intervalMs: 5000 });
    nvml.gpu().addProcess({ pid: 7, usedBytes: 1.5 * GiB });
    nvml.advance(200_000);
    nvml.gpu().addProcess({ pid: 8, usedBytes: 14.4 * GiB });
    nvml.advance(10_000);
    nvml.gpu().removeProcess(8);
    for (let epoch = 0; epoch < 4; epoch++) {
      nvml.advance(600_000);
      watcher.markEpoch();
    }
    const { risks, bottlenecks, estimate, plan } = await watcher.stop();
    return { risks, bottlenecks, estimate, plan };
  }
  const prompt = await watched(true);
  expect(prompt.bottlenecks).toMatchObject([{ kind: 'small-batch', maxBatchSize: expect.any(Number) }]);
  expect(await watched(false)).toEqual(prompt);
});
