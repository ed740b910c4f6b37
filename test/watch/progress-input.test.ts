import { once } from 'node:events';
import { appendFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import { setImmediate as tick } from 'node:timers/promises';
import { GiB, MiB } from '../../lib/contract/units';
import { scratchFolder } from '../support/scratch';
import { EPOCH_MS, perEpoch, simulate } from '../support/simulation';

const row = (epoch: number, gibibytes = 8) =>
  `  ${epoch}/100  ${gibibytes.toFixed(2)}G  1.1  2.1  99  640: 100% ━━ 4/4 3it/s\n`;

async function withStream(usedMiB: number, options = {}) {
  const stream = new PassThrough();
  const run = simulate(usedMiB, { progress: stream, ...options });
  await tick();
  const print = (count: number, line: (epoch: number) => string) => {
    for (let epoch = 1; epoch <= count; epoch++) {
      run.nvml.advance(EPOCH_MS);
      stream.write(line(epoch));
    }
  };
  return { ...run, stream, print };
}

describe('a stream', () => {
  test.each([
    [50, 0],
    [100, 1],
  ])('gives the total, so %d MiB an epoch raises %d risks', async (growth, risks) => {
    const { gpu, events, print } = await withStream(9000);
    gpu.creep(perEpoch(growth));
    print(12, (epoch) => `garbage \x00 ${epoch}/\n${row(epoch)}`);
    expect(events.epoch.at(-1)).toMatchObject({ completed: 12, totalEpochs: 100, trainerBytes: 8 * GiB });
    expect([events.creep.length, events['oom-risk'].length]).toEqual([1, risks]);
  });

  test("shows a leak in the trainer's own figure while the driver's is flat", async () => {
    const { events, print } = await withStream(14_024, { totalEpochs: 100 });
    print(8, (epoch) => `Epoch(train) [${epoch}][50/50]  memory: ${9000 + 200 * epoch}\n`);
    // 16,000 MiB less a context is reached in epoch 29.9.
    expect(events['oom-risk']).toMatchObject([{ cause: 'creep', epochsLeft: { expected: expect.closeTo(21.9, 1) } }]);
  });

  test.each([
    ['0:10:00', 0],
    ['9:00:00', 1],
  ])('with %s to go by its own account, raises %d risks', async (eta, risks) => {
    const { gpu, events, print } = await withStream(9000);
    gpu.creep(perEpoch(500));
    print(9, () => `Iter(train) [50/80000]  eta: ${eta}\n`);
    expect(events['oom-risk']).toHaveLength(risks);
  });

  test('does not count epochs twice beside markEpoch', async () => {
    const { events, print, watcher } = await withStream(9000);
    print(3, (epoch) => (watcher.markEpoch(), row(epoch + 40)));
    expect(events.epoch.map(({ completed }) => completed)).toEqual([1, 2, 3]);
  });

  test('is left flowing, with every byte for its owner, and no listener of ours after stop', async () => {
    const { stream, watcher } = await withStream(9000);
    const chunks: Buffer[] = [];
    stream.on('data', (chunk) => chunks.push(chunk));
    const bytes = Buffer.from([0xe2, 0x94, 0xff, 0x0d]);
    stream.write(bytes);
    await watcher.stop();
    stream.write(bytes);
    expect([chunks, stream.isPaused(), stream.listenerCount('data')]).toEqual([[bytes, bytes], false, 1]);
  });

  test('keeps its unfinished line apart from another stream’s', async () => {
    const [stdout, stderr] = [new PassThrough(), new PassThrough()];
    const { nvml, events } = simulate(9000, { progress: [stdout, stderr] });
    nvml.advance(0);
    await tick();
    stdout.write(row(1).slice(0, 5));
    stderr.write('a warning\n');
    stdout.end(row(1).slice(5, -1));
    await once(stdout, 'end');
    expect(events.epoch).toMatchObject([{ completed: 1, peakUsedBytes: 9000 * MiB }]);
  });
});

describe('a log file', () => {
  function follow(content?: string | Buffer) {
    const path = join(scratchFolder(), 'train.log');
    if (content !== undefined) writeFileSync(path, content);
    const run = simulate(9000, { progress: path });
    run.nvml.advance(0);
    const nextEpoch = async () => (await once(run.watcher, 'epoch'))[0].completed;
    return { ...run, path, nextEpoch };
  }

  test('is waited for, and followed through truncation and rotation', async () => {
    const { path, nextEpoch, watcher } = follow();
    writeFileSync(path, row(11));
    expect(await nextEpoch()).toBe(11);
    writeFileSync(path, `${'a longer file than before'.repeat(9)}\n${row(12)}`);
    expect(await nextEpoch()).toBe(12);
    renameSync(path, `${path}.1`);
    writeFileSync(path, row(13));
    expect(await nextEpoch()).toBe(13);
    expect((await watcher.stop()).errors).toEqual([]);
  });

  test('tells where the job is from old lines, and is read to its end by stop', async () => {
    const { path, events, watcher } = follow(`${'x'.repeat(999)}\n`.repeat(3000) + row(1) + row(2));
    appendFileSync(path, row(3));
    expect(await watcher.stop()).toMatchObject({ epochsCompleted: 3, totalEpochs: 100 });
    expect(events.epoch.map(({ completed }) => completed)).toEqual([3]);
  });

  test('in UTF-16 is read from the middle, and may be replaced by one in UTF-8', async () => {
    const { path, nextEpoch } = follow(Buffer.from(`\ufeff${'x\r\n'.repeat(300_000)}${row(1)}`, 'utf16le'));
    appendFileSync(path, row(2), 'utf16le');
    expect(await nextEpoch()).toBe(2);
    writeFileSync(path, row(3));
    expect(await nextEpoch()).toBe(3);
  });

  test('that is a folder is reported', async () => {
    const { watcher } = simulate(9000, { progress: scratchFolder() });
    expect((await watcher.stop()).errors).toEqual([
      { code: 'progress-unreadable', message: expect.stringContaining('not a regular file') },
    ]);
  });
});
