// Simulated: leaks that go on until there is no room left.
import { join } from 'node:path';
import { readRecording, type WatchOptions } from '../../lib';
import { GiB, MiB } from '../../lib/contract/units';
import { replayView } from '../../lib/report/replay-view';
import { scratchFolder } from '../support/scratch';
import { EPOCH_MS, perEpoch, simulate } from '../support/simulation';

function fillCard(options: WatchOptions = {}) {
  const run = simulate(14_000, { totalEpochs: 100, intervalMs: 30_000, ...options });
  run.gpu.creep(perEpoch(200));
  run.runEpochs(30);
  return run;
}

test.each([100, 30])('a full card keeps its risk, with 30 of %d epochs done', async (totalEpochs) => {
  const { events, watcher } = fillCard({ totalEpochs });
  expect(events).toMatchObject({ 'risk-cleared': [], 'low-headroom': [] });
  expect(watcher.status()).toMatchObject([{ level: 'critical', sample: { freeBytes: 0 } }]);
  expect((await watcher.stop()).devices).toMatchObject([{ level: 'critical', finalRisk: { cause: 'creep' } }]);
});

test('so does one that is watched by time alone', () => {
  const { gpu, nvml, events } = simulate(14_000, { intervalMs: 30_000 });
  gpu.creep(perEpoch(200));
  nvml.advance(40 * EPOCH_MS);
  expect(events).toMatchObject({ 'oom-risk': [{}, { level: 'critical' }], 'risk-cleared': [] });
});

test('a little room is no relief, and much room is', () => {
  const { gpu, events, runEpochs } = fillCard();
  gpu.set(15_700 * MiB);
  runEpochs(10);
  expect(events['risk-cleared']).toEqual([]);
  gpu.set(12_000 * MiB);
  runEpochs(10);
  expect(events['risk-cleared']).toMatchObject([{ outcome: 'came-true' }]);
});

test('a card that fills in every epoch keeps its risk in between', () => {
  const { gpu, nvml, events, runEpochs } = fillCard();
  gpu.set(12_000 * MiB);
  runEpochs(10, () => {
    gpu.spike({ bytes: 4000 * MiB, durationMs: 60_000 });
    nvml.advance(EPOCH_MS);
  });
  expect(events['risk-cleared']).toEqual([]);
});

test('when the job dies of it, the risk is said to have come true, live and in a replay', async () => {
  const record = join(scratchFolder(), 'run.jsonl');
  const { gpu, nvml, events, watcher } = fillCard({ record });
  gpu.set(0);
  nvml.advance(120_000);
  expect(events['risk-cleared']).toMatchObject([{ outcome: 'came-true' }]);
  expect((await watcher.stop()).devices).toMatchObject([{ level: 'ok', finalRisk: { level: 'critical' } }]);
  const lines = replayView(await readRecording(record)).map(({ text }) => text);
  expect(lines.filter((line) => line.includes('risk-cleared'))).toEqual([expect.stringContaining('came true')]);
});

test.each([
  ['averted', 15_000],
  ['job-gone', 0],
])('a risk that ends short of full is %s', (outcome, usedMiB) => {
  const { gpu, events, runEpochs } = simulate(13_000, { totalEpochs: 100, intervalMs: 30_000 });
  gpu.creep(perEpoch(200));
  runEpochs(10);
  gpu.set(usedMiB * MiB);
  runEpochs(10);
  expect(events['risk-cleared']).toMatchObject([{ outcome }]);
});

test('host RAM at its limit keeps its risk until it comes free', () => {
  const options = { totalEpochs: 100, pid: 10, intervalMs: 30_000 };
  const { nvml, events, runEpochs, watcher } = simulate(9000, options, { hostRamBytes: 16 * GiB });
  nvml.hostRam.creep(perEpoch(1024));
  runEpochs(15);
  nvml.hostRam.set(16 * GiB);
  runEpochs(15);
  expect(watcher.status()).toMatchObject([{ hostRam: { freeBytes: 0, level: 'critical' } }]);
  expect(events['risk-cleared']).toEqual([]);
  nvml.hostRam.set(4 * GiB);
  runEpochs(5);
  expect(events['risk-cleared']).toMatchObject([{ cause: 'host-ram', outcome: 'came-true' }]);
});
