import { MiB } from '../../lib/contract/units';
import { onFake, type Machine } from '../support/fake';
import { assertSampleContract } from '../support/sample-contract.cjs';
import { scratchFolder } from '../support/scratch';

const read = (machine: Machine) =>
  onFake({ ...machine, withoutAddon: true }, ({ readGpus }) => readGpus().catch((error) => error));

test('stands in for the addon, and says so', async () => {
  const devices = [{ name: 'Fake, the second' }, { power: -1000 }, { error: 15 }];
  const samples = await read({ devices, processes: [{ device: 1, pid: 7, used: 9 * MiB, name: 'python' }] });
  assertSampleContract(samples[0]);
  expect(samples).toMatchObject([
    {
      source: 'nvidia-smi',
      name: 'Fake, the second',
      usedBytes: 4000 * MiB,
      freeBytes: 12_000 * MiB,
      throttleReasons: ['power-cap', 'software-thermal'],
    },
    { powerWatts: null, processes: [{ pid: 7, name: 'python', usedBytes: 9 * MiB }] },
    { usedBytes: null, error: { code: 'gpu-lost' } },
  ]);
});

test('a field that it does not know costs that field only', async () => {
  const [sample] = await read({ rules: [{ prefix: 'clocks_throttle_reasons.active' }] });
  expect(sample).toMatchObject({ throttleReasons: null, name: 'Fake T4', usedBytes: 4000 * MiB });
});

test.each([
  [9, 'driver-not-loaded'],
  [18, 'driver-mismatch'],
  [6, 'no-gpu'],
  [255, 'read-failed'],
])('exit code %d is %s', async (error, code) => {
  expect(await read({ rules: [{ prefix: 'smi', error }] })).toMatchObject({ code });
});

test('no nvidia-smi is no driver', async () => {
  expect(await read({ env: { PATH: scratchFolder() } })).toMatchObject({ code: 'no-driver' });
});

test.concurrent('one process serves every sample, is restarted when it dies, and ends with the watcher', async () => {
  const result = await onFake(
    { devices: [{}, {}], withoutAddon: true },
    async ({ watchGpu, until, once, calls, writeScript, sleep, load }) => {
      const loops = () => calls().filter(({ name }) => name === '--query-gpu');
      const watcher = watchGpu({ intervalMs: 50 });
      let samples = 0;
      await until(watcher, 'sample', () => ++samples === 12);
      const started = loops().length;
      writeScript({ rules: [{ prefix: 'smi', error: 18 }] });
      const [{ code }] = await once(watcher, 'source-error');
      writeScript({ devices: [{}, {}] });
      await once(watcher, 'sample');
      const { source } = watcher.status()[0];
      await watcher.stop();
      while (load('node:fs').existsSync(`/proc/${loops().at(-1).thread}`)) await sleep(20);
      return { started, code, source };
    },
  );
  expect(result).toEqual({ started: 1, code: 'driver-mismatch', source: 'nvidia-smi' });
});

test.concurrent('a silent nvidia-smi is a stalled driver', async () => {
  const code = await onFake({ rules: [{ prefix: 'smi', hang: 1 }], withoutAddon: true }, async ({ watchGpu, once }) => {
    const watcher = watchGpu();
    const [error] = await once(watcher, 'source-error');
    await watcher.stop();
    return error.code;
  });
  expect(code).toBe('driver-stalled');
});

test('an unref’d watcher lets the process end', async () => {
  const status = await onFake({ withoutAddon: true }, async ({ watchGpu, once }) => {
    const watcher = watchGpu();
    await once(watcher, 'sample');
    return watcher.unref().status();
  });
  expect(status).toHaveLength(1);
});

test('a GPU that is split by MIG has no known headroom, and is not leased', async () => {
  const devices = [{ used: 0 }, {}, { uuid: 'MIG-0', parent: 0, slot: 0, total: 5000 * MiB }];
  const machine = { devices, withoutAddon: true, env: { WATCHGPU_LEDGER: scratchFolder() } };
  const result = await onFake(machine, async ({ readGpus, waitForGpu }) => ({
    samples: await readGpus(),
    leased: (await waitForGpu({ freeBytes: 1 })).device.id,
    refusal: await waitForGpu({ freeBytes: 1, devices: [0] }).catch((error) => error),
  }));
  expect(result).toMatchObject({
    samples: [{ usedBytes: 0, freeBytes: null, error: null }, { freeBytes: 12_000 * MiB }],
    leased: 'GPU-fake-1',
    refusal: { code: 'read-failed', message: expect.stringContaining('MIG') },
  });
});
