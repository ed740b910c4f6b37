import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { appendRun } from '../../../lib/admission/history/history-file';
import { GiB } from '../../../lib/contract/units';
import { estimate, readHistory, runJob, waitForGpu } from '../../../lib/index';
import { mockNvml } from '../../../lib/testing';
import { scratchFolder } from '../../support/scratch';

const job = { model: 'resnet18', batchSize: 8 };
const T4 = { name: 'Tesla T4', totalBytes: 15 * GiB };
const cardOf = (gibibytes: number) => ({ name: T4.name, totalBytes: gibibytes * GiB, freeBytes: gibibytes * GiB });
const failed = (batchSize: number) => ({ job: { ...job, batchSize }, gpu: cardOf(15), outcome: 'oom' });
const took = (gibibytes: number) => ({ job, gpu: cardOf(80), outcome: 'fit', deviceBytes: gibibytes * GiB });

async function historyOf(runs) {
  const path = join(scratchFolder(), 'history.jsonl');
  for (const run of runs) await appendRun(path, run);
  return path;
}

const common = () => ({ env: { CUDA_VISIBLE_DEVICES: undefined }, source: mockNvml({ gpus: [T4] }) });

describe.each([
  ['ran out of memory', [failed(8)]],
  ['ran out at every batch that was tried', [8, 8, 4, 2, 1].map(failed)],
  ['took 60 GiB of a larger card', [took(60)]],
])('a history by which resnet18 at batch 8 %s', (_, runs) => {
  test('does not keep it from its lease', async () => {
    const { bytes, device } = await waitForGpu({ job, history: await historyOf(runs), ...common() });
    expect(bytes).toBe(estimate(job, { gpu: device }).range.highBytes);
  });

  test('does not change its run, and that is said', async () => {
    const options = { command: 'true', args: ['{batch}'], job, retries: 1, history: await historyOf(runs) };
    expect(await runJob({ ...options, ...common(), onEvent() {} })).toMatchObject({
      attempts: [{ outcome: 'succeeded', batchSize: 8, estimate: { verdict: 'fits' } }],
      warnings: [{ code: 'wild-history' }],
    });
  });
});

test('such a failure does not outdate the measurement before it', async () => {
  expect(await readHistory(await historyOf([took(1), failed(8)]), job)).toMatchObject([{ deviceBytes: GiB }]);
});

test('a peak that is far off but fits is leased, and makes a failure credible', async () => {
  const history = await historyOf([took(7), failed(32)]);
  expect((await waitForGpu({ job, history, ...common() })).bytes).toBeGreaterThan(5 * GiB);
  expect(await readHistory(history, job)).toMatchObject([{ outcome: 'oom' }, { outcome: 'fit' }]);
});

test("the caller's own observation is believed", async () => {
  await expect(waitForGpu({ job, observed: [{ outcome: 'oom' }], ...common() })).rejects.toMatchObject({
    code: 'never-fits',
  });
});

test('a run that names no model says that it adds nothing', async () => {
  const history = await historyOf([]);
  const { warnings } = await runJob({ command: 'true', history, ...common(), onEvent() {} });
  expect(warnings).toEqual([{ code: 'no-history', message: expect.stringContaining('--model') }]);
  expect(existsSync(history)).toBe(false);
});
