import { GiB, MiB } from '../../../lib/contract/units';
import { estimate, readGpus, waitForGpu } from '../../../lib/index';
import { Estimator } from '../../../lib/estimate/estimator';
import { mockNvml } from '../../../lib/testing';

const job = { model: 'resnet50', batchSize: 64 };
const DESKTOP_BYTES = 900 * MiB;
const { lowBytes } = estimate(job).range;
/** It runs in this, but with no margin. */
const SNUG_BYTES = Math.ceil(1.01 * new Estimator(job, {}, 'test').predict().needBytes());
const TOO_FEW_BYTES = lowBytes - 400 * MiB;

beforeEach(() => void jest.useFakeTimers());
afterEach(() => void jest.useRealTimers());

/** `holder` is null for memory that the driver lists for nobody. */
function card(freeBytes: number, holder: object | null, usedBytes = DESKTOP_BYTES) {
  const nvml = mockNvml({ gpus: [{ totalBytes: freeBytes + usedBytes, usedBytes: holder ? 0 : usedBytes }] });
  if (holder) nvml.gpu().addProcess({ pid: 9, usedBytes, ...holder });
  const wait = (options: object) => waitForGpu({ source: nvml, env: {}, onWait() {}, ...options });
  async function after(seconds: number, options: object) {
    let outcome = 'waiting';
    wait(options).then(
      () => (outcome = 'leased'),
      ({ code }) => (outcome = code),
    );
    for (let second = 0; second <= seconds; second++) {
      await jest.advanceTimersByTimeAsync(0);
      nvml.advance(1000);
    }
    return outcome;
  }
  return { nvml, wait, after };
}

describe.each([
  ['a compositor that is listed as computing', { name: 'kwin_wayland' }],
  ['the same through nvidia-smi', { name: '/usr/bin/gnome-shell' }],
  ['a browser', { name: 'firefox', kind: 'graphics' }],
])('beside %s', (_, holder) => {
  test('a job that fits in the rest starts at once', async () => {
    expect((await card(SNUG_BYTES, holder).wait({ job, timeoutMs: 0 })).bytes).toBe(SNUG_BYTES);
  });

  test('one that would need its memory too is refused, with a batch that fits in the rest', async () => {
    const { nvml, wait } = card(TOO_FEW_BYTES, holder);
    const { code, message, remedies } = await wait({ job, timeoutMs: 0 }).catch((error) => error);
    expect([code, message]).toEqual(['never-fits', expect.stringContaining('beside the 900 MiB')]);
    const [gpu] = await readGpus({ source: nvml });
    expect(estimate({ ...job, ...remedies[0].change }, { gpu }).verdict).toBe('fits');
  });

  test('so is a size that will never be free', async () => {
    expect(await card(8 * GiB, holder).after(0, { freeBytes: 8.5 * GiB })).toBe('never-fits');
  });
});

describe.each([
  ['a small process of unknown kind', { name: 'remote-desktop' }],
  ['a little memory that is not listed', null],
])('beside %s', (_, holder) => {
  test('a job that fits in the rest starts at once', async () => {
    expect(await card(SNUG_BYTES, holder).after(0, { job })).toBe('leased');
  });

  test('one that does not is refused only once that has stayed for a minute', async () => {
    expect(await card(TOO_FEW_BYTES, holder).after(50, { job })).toBe('waiting');
    expect(await card(TOO_FEW_BYTES, holder).after(70, { job })).toBe('never-fits');
  });

  test('a size that was asked for is waited for', async () => {
    expect(await card(8 * GiB, holder).after(70, { freeBytes: 8.5 * GiB })).toBe('waiting');
  });
});

test.each([
  ['a small job', { name: '/opt/venv/bin/python3' }, DESKTOP_BYTES],
  ['a large process', { name: 'ollama' }, 6 * GiB],
  ['a game', { name: 'game', kind: 'graphics' }, 6 * GiB],
])('%s is no baseline, and is waited for', async (_, holder, usedBytes) => {
  expect(await card(TOO_FEW_BYTES, holder, usedBytes).after(70, { job })).toBe('waiting');
});

test('a job keeps its margin beside a small job', async () => {
  expect(await card(SNUG_BYTES, { name: 'python' }).after(0, { job })).toBe('waiting');
});
