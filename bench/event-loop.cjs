// @ts-check
// The longest that a watcher, a wait or a run holds its host's event loop. Each case has a new process, with cold code.
const { execFileSync } = require('node:child_process');
const { once } = require('node:events');
const { readFileSync, writeFileSync } = require('node:fs');
const { join } = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');
const { median } = require('simple-statistics');
const { writeScript } = require('../test/fake-nvml/script.cjs');
const { fakeEnvironment, report, scratchFolder } = require('./support.cjs');

const MOST_MS = 50;
const ROUNDS = 3;
const GiB = 2 ** 30;
const CARD = { name: 'NVIDIA A100-SXM4-80GB', totalBytes: 80 * GiB, freeBytes: 79 * GiB };
const LARGE = { model: { parameters: 70e9 }, batchSize: 8 };
const TUNED = { model: { parameters: 13e9 }, batchSize: 8, lora: { rank: 16 }, checkpointing: true };
const OOM =
  'torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB. GPU 0 has a total capacity of 79.70 GiB of which 0.30 GiB is free. Including non-PyTorch memory, this process has 79.40 GiB memory in use. Of the allocated memory 78.50 GiB is allocated by PyTorch, and 0.30 GiB is reserved by PyTorch but unallocated.';
const QUIET = /** @type {const} */ ({ stdout: 'ignore', stderr: 'ignore', intervalMs: 50, onEvent() {} });

/** @typedef {typeof import('watchgpu')} Library */
/** Each says whether it did what it is there for. @type {Record<string, (library: Library) => Promise<unknown>>} */
const CASES = {
  async 'a watcher that warns of a 70B model and plans for it'({ watchGpu }) {
    const watcher = watchGpu({ job: LARGE, intervalMs: 50 });
    await once(watcher, 'oom-risk');
    watcher.status();
    return (await watcher.stop()).plan;
  },
  async 'a watcher of yolor_p6'({ watchGpu }) {
    const watcher = watchGpu({ job: { model: 'yolor_p6', batchSize: 8, imageSize: 1280 }, intervalMs: 50 });
    await once(watcher, 'sample');
    return (await watcher.stop()).plan;
  },
  'a wait that refuses a 70B model': ({ waitForGpu }) =>
    waitForGpu({ job: LARGE }).then(
      () => false,
      ({ code }) => code === 'never-fits',
    ),
  async 'a run of a 70B model that fails, is diagnosed and planned for'({ runJob }) {
    const args = ['-c', 'sleep 0.2; echo "$0" >&2; exit 1', OOM];
    const { attempts } = await runJob({ ...QUIET, command: 'sh', args, job: LARGE, freeBytes: GiB });
    return attempts[0]?.diagnosis?.cause === 'capacity';
  },
  async 'a run of a 13B fine-tune with a full history'({ runJob }) {
    const history = String(process.env.HISTORY);
    const { attempts } = await runJob({ ...QUIET, command: 'sleep', args: ['0.3'], job: TUNED, history });
    return attempts[0]?.estimate?.assumptions.join().includes('calibrated');
  },
  async 'a run that prints 50 MB at once'({ runJob }) {
    const args = ['-c', 'yes "step 1234 loss 0.4312 lr 0.001" | head -c 50000000'];
    return (await runJob({ ...QUIET, command: 'sh', args })).outcome === 'succeeded';
  },
};

/** Time on a core, so that waiting for one on a busy machine does not count. It falls back on the clock. */
function busyMs() {
  try {
    return Number(readFileSync('/proc/thread-self/schedstat', 'utf8').split(' ')[0]) / 1e6;
  } catch {
    return performance.now();
  }
}

/** @type {(name: string) => Promise<void>} */
async function measure(name) {
  const library = require(join(__dirname, '..'));
  const longest = { busy: 0, wall: 0 };
  let last = { busy: busyMs(), wall: performance.now() };
  const timer = setInterval(() => {
    const now = { busy: busyMs(), wall: performance.now() };
    longest.busy = Math.max(longest.busy, now.busy - last.busy);
    longest.wall = Math.max(longest.wall, now.wall - last.wall);
    last = now;
  }, 1);
  if (!(await CASES[name]?.(library))) throw new Error(`It did not happen: ${name}`);
  await sleep(5);
  clearInterval(timer);
  console.log(JSON.stringify(longest));
}

/** More than is read of one. */
function fullHistory() {
  const { model, ...job } = TUNED;
  const lines = Array.from({ length: 20_000 }, (_, i) => ({
    ...{ watchgpu: 'history', version: 1, time: new Date(i), model: `parameters:${model.parameters}` },
    ...{ job, gpu: CARD, outcome: 'fit', deviceBytes: 60 * GiB },
  }));
  const path = join(scratchFolder(), 'history.jsonl');
  writeFileSync(path, lines.map((line) => `${JSON.stringify(line)}\n`).join(''));
  return path;
}

function main() {
  const env = { ...fakeEnvironment(), HISTORY: fullHistory() };
  writeScript({ devices: [{ name: CARD.name, total: CARD.totalBytes, used: 0 }] }, env.FAKE_NVML_SCRIPT);
  for (const name of Object.keys(CASES)) {
    const rounds = Array.from({ length: ROUNDS }, () =>
      JSON.parse(execFileSync(process.execPath, [__filename, name], { env, encoding: 'utf8' })),
    );
    const [busy = 0, wall = 0] = ['busy', 'wall'].map((figure) => median(rounds.map((round) => round[figure])));
    report(busy <= MOST_MS, `${name} holds the loop for ${busy.toFixed(0)} ms (${wall.toFixed(0)} ms by the clock)`);
  }
}

if (process.argv[2]) void measure(process.argv[2]);
else main();
