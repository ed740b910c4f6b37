import { setTimeout as sleep } from 'node:timers/promises';
import { MiB } from '../contract/units';
import type { Notifier } from '../notify/notifier';
import { mockNvml } from '../testing/mock-nvml';
import { watchGpu } from '../watch/watcher';
import { display } from './displays';
import { tell } from './output';

const EPOCH_MS = 10 * 60_000;
const SAMPLES_AN_EPOCH = 12;
const REAL_MS_A_SAMPLE = 50;
const PID = 4242;

/** A U-Net on a nearly full card that creeps until it dies, played through the real watcher. */
export async function playDemo(
  { json, record }: { json?: boolean; record?: string },
  signal: AbortSignal,
  notifier?: Notifier,
): Promise<void> {
  tell(
    'SIMULATED: no real GPU is read. A job holds 15,800 of 16,000 MiB and leaks 50 MiB an epoch; 30 epochs are planned.',
  );
  const source = mockNvml({
    gpus: [{ name: '16 GB card', totalBytes: 16_000 * MiB, utilizationPercent: 97 }],
    startTime: Date.now(),
  });
  const gpu = source.gpu();
  gpu.addProcess({ pid: PID, name: 'python', usedBytes: 15_800 * MiB }).creep({ bytes: 50 * MiB, everyMs: EPOCH_MS });
  const intervalMs = EPOCH_MS / SAMPLES_AN_EPOCH;
  const watcher = watchGpu({ source, intervalMs, totalEpochs: 30, record, signal });
  const shown = display(watcher, { json, samples: false, notifier });

  let samples = 0;
  while (!gpu.isOutOfMemory && !signal.aborted) {
    source.advance(intervalMs);
    if (++samples % SAMPLES_AN_EPOCH === 0) watcher.markEpoch();
    await sleep(REAL_MS_A_SAMPLE);
  }
  await watcher.stop();
  await shown;
  if (gpu.isOutOfMemory) tell(`The simulated job ran out of memory in epoch ${Math.ceil(samples / SAMPLES_AN_EPOCH)}.`);
}
