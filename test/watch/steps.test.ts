// Simulated: fine-tunes on a 16,000 MiB card, which start at 10,000 MiB and leak 4 MiB a step. It is full at step 1500.
import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import { setImmediate as tick } from 'node:timers/promises';
import { diagnose, readRecording, type WatchOptions } from '../../lib';
import { MiB } from '../../lib/contract/units';
import { torchOom } from '../diagnose/logs';
import { seeded } from '../forecast/simulated-runs.cjs';
import { bar, logOf, loss, STEP_SECONDS, TRAINERS } from '../formats/step-lines';
import { scratchFolder } from '../support/scratch';
import { simulate } from '../support/simulation';
import { saved } from './replay/texts';

const leak = (step: number) => 10_000 + 4 * step;
/** What a trainer's figure leaves out. */
const CONTEXT_MIB = 256;
const CARD = { totalBytes: 16_000 * MiB };
const huggingFace = (step: number, total: number) => bar(step, total) + loss(step / total);

async function train(until: number, print: (step: number) => string, options: WatchOptions = {}, used = leak) {
  const progress = new PassThrough();
  const run = simulate(used(0), { progress, ...options });
  await tick();
  for (let step = 10; step <= until; step += 10) {
    run.gpu.set(used(step) * MiB);
    run.nvml.advance(10_000 * STEP_SECONDS);
    progress.write(print(step));
  }
  return run;
}

describe.each(Object.entries({ huggingFace, ...TRAINERS }))('%s, live', (name, print) => {
  const options = name === 'detr' ? { totalEpochs: 1 } : {};
  const trainTo = (until: number, total: number) =>
    train(until, (step) => print(step, total, leak(step) - CONTEXT_MIB), options);

  test('warns early of a leak that fills the card before the last step', async () => {
    const { events, watcher } = await trainTo(400, 1800);
    expect(events['oom-risk']).toMatchObject([{ level: 'warning', cause: 'creep' }]);
    const [{ stepsLeft, time, message }] = events['oom-risk'];
    const trulyLeft = 1500 - time / 1000 / STEP_SECONDS;
    expect([stepsLeft.low < trulyLeft, trulyLeft < stepsLeft.high]).toEqual([true, true]);
    expect(message).toMatch(/MiB a step\. It will run out in \d+ steps \(\d+ to \d+ steps\).* at step \d+ of 1800\./);
    const position = { stepsCompleted: 400, totalSteps: 1800, steps: null };
    expect(watcher.status()).toMatchObject([position]);
    expect(watcher.status()[0].growthBytesPerStep / MiB).toBeCloseTo(4, 0);
    expect(await watcher.stop()).toMatchObject(position);
  });

  test('calls one that does not creep, to the end', async () => {
    const { events, watcher } = await trainTo(1300, 1300);
    expect(events).toMatchObject({ creep: [{}], 'oom-risk': [] });
    expect((await watcher.stop()).devices).toMatchObject([{ trend: 'creep', level: 'ok' }]);
  });
});

describe.each(Object.entries(TRAINERS))("%s's log", (name, print) => {
  const replay = (until: number, total: number) =>
    readRecording(saved(logOf(print, total, until, (step) => leak(step) - CONTEXT_MIB)), {
      gpu: name === 'torchtitan' ? undefined : CARD,
      totalEpochs: name === 'detr' ? 1 : undefined,
    });

  test('replays with a warning only if the card fills before the last step', async () => {
    const doomed = await replay(400, 1800);
    expect(doomed).toMatchObject({ axis: 'seconds', stepsCompleted: 400, totalSteps: 1800 });
    expect(doomed.devices).toMatchObject([{ level: 'warning' }]);
    expect(doomed.devices[0].forecast.fullAt.expected / STEP_SECONDS / 1500).toBeCloseTo(1, 1);
    const spared = await replay(1300, 1300);
    expect(spared.events.map(({ type }) => type).filter((type) => type !== 'epoch')).toEqual(['creep']);
  });

  test('is diagnosed as creep after a steady climb', () => {
    expect(diagnose(logOf(print, 1800, 1400, leak) + torchOom())).toMatchObject({
      cause: 'creep',
      summary: expect.stringContaining('over 1380 steps'),
    });
  });

  test('is not, where batches of random length set the records', () => {
    const causes = Array.from({ length: 20 }, (_, seed) => {
      const random = seeded(seed + 1);
      let highest = 0;
      const log = logOf(print, 1800, 1400, () => (highest = Math.max(highest, 9000 + 6000 * random() ** 8)));
      return diagnose(log + torchOom()).cause;
    });
    expect(causes).not.toContain('creep');
  });
});

test('a recording replays the steps as they were judged', async () => {
  const record = join(scratchFolder(), 'run.jsonl');
  const { events, watcher } = await train(400, (step) => huggingFace(step, 1800), { record });
  await watcher.stop();
  const recording = await readRecording(record);
  expect(recording).toMatchObject({ stepsCompleted: 400, totalSteps: 1800, notes: [] });
  expect(recording.events.filter(({ type }) => type === 'oom-risk')).toMatchObject(events['oom-risk']);
  expect(events['oom-risk']).toHaveLength(1);
});

test('a leak is followed across the epochs of a short fine-tune', async () => {
  const { events } = await train(1300, (step) => bar(step, 1800) + loss(step / 600));
  expect(events).toMatchObject({ epoch: [{}, {}], 'risk-cleared': [] });
  // Once an epoch has been timed, the card is seen to be under two of them from full.
  expect(events['oom-risk']).toMatchObject([{ level: 'warning' }, { level: 'critical' }]);
});

test('memory that each of many epochs gives back is no risk', async () => {
  const print = (step: number) =>
    `Train: [${Math.floor((step - 1) / 200)}/300][${(step - 1) % 200}/200]\teta 0:00:03\tloss 0.8 (0.8)\n`;
  const { events, watcher } = await train(2400, print, {}, (step) => leak((step + 199) % 200));
  expect(events).toMatchObject({ creep: [], 'oom-risk': [] });
  expect(watcher.status()).toMatchObject([{ epochsCompleted: 12, stepsCompleted: 2400, totalSteps: 60_000 }]);
});

test("a script's own bar that ends does not end the watch", async () => {
  const { events, watcher } = await train(1400, (step) => bar(Math.min(step, 50), 50));
  expect(events['oom-risk']).not.toEqual([]);
  expect(watcher.status()).toMatchObject([{ stepsCompleted: null, totalSteps: null, stepsLeft: null }]);
});

test("a resumed run's jump does not count for its pace", async () => {
  const banner = `Total optimization steps = 51,800\n${bar(0, 51_800)}\n`;
  const { events } = await train(400, (step) => (step === 10 ? banner : huggingFace(50_000 + step, 51_800)));
  expect(events['oom-risk']).toHaveLength(1);
  expect(events['oom-risk'][0].growthBytesPerStep / MiB).toBeCloseTo(4, 0);
});
