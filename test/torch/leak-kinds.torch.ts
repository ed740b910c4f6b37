// Real PyTorch on the CPU, with no GPU and no fake of one.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import { watchGpu, type LeakCleared, type LeakEvent } from '../../lib';
import { MiB } from '../../lib/contract/units';
import { mockNvml } from '../../lib/testing';
import { ROOT, run } from '../support/fake';
import { jsonLines } from '../support/json-lines';
import { LEAKS, markedLine } from '../support/marked-line.cjs';
import { scratchFolder } from '../support/scratch';
import { PYTHON, TIMEOUT_MS } from './trace/trace-many';

/** The loop, its holder, its first remedy, and the MiB that a step really keeps. Null: only graph nodes. */
const LEAKING: [string, string | RegExp, string, number | null][] = [
  ['outputs', 'seen', 'bound-container', 0.5],
  ['summed', 'total', 'detach', null],
  ['losses', "history['loss']", 'detach', null],
  ['running', 'model[3].running', 'detach', 0.5],
  ['recurrent', 'hidden', 'detach', null],
  ['meter', 'self.meter.values', 'bound-container', 0.5],
  ['cache', 'tables._CACHE', 'bound-cache', 0.51],
  ['memo', 'tables.mask_for', 'bound-memo', 0.5],
  ['closure', 'activations', 'bound-container', 0.5],
  ['hooks', /\._forward_hooks$/, 'remove-hook', 0.375],
  ['views', 'corners', 'copy-view', 0.5],
  ['rows', 'predictions', 'bound-container', 0.5],
  ['concatenation', 'everything', 'reset-tensor', 0.5],
  ['exceptions', 'failures', 'keep-error-text', 1],
  ['validation', 'scores', 'detach', 0.5],
  ['sporadic', 'samples', 'bound-container', 0.2],
  ['late', 'recent', 'bound-container', 0.5],
  ['weight_hooks', 'model[2].bias._backward_hooks', 'remove-hook', 0.5],
  ['worker_batches', 'seen', 'bound-container', 0.5],
  ['per_class', 'by_patient[...]', 'bound-container', 0.5],
  ['many_classes', 'features', 'bound-container', 0.39],
  ['links', 'state.previous', 'cut-link', 0.5],
  ['cycle', 'self.features', 'break-cycle', 0.5],
  ['context', 'ctx.rate', 'save-for-backward', 0.5],
  ['library', 'result', 'collect-garbage', 0.5],
  ['inference', 'answers', 'bound-container', 0.5],
  ['two_optimizers', 'fakes', 'bound-container', 0.25],
  // Each of these also fails by itself if the probe does it harm.
  ['checkpointed', 'kept', 'bound-container', 0.5],
  ['compiled', 'kept', 'bound-container', 0.5],
  ['compiled_loop', 'kept', 'bound-container', 0.5],
  ['touchy', 'box.kept', 'bound-container', 0.5],
  ['released', 'kept', 'bound-container', 0.5],
];
const BUFFERS = ['replay', 'ring', 'cleared'];
const HEALTHY = ['numbers', 'curriculum', 'moved'];
const ALL = [...LEAKING.map(([name]) => name), ...BUFFERS, ...HEALTHY, 'threaded', 'native', 'as_gpu'];

const channel = join(scratchFolder(), 'probe');
let probed: Awaited<ReturnType<typeof run>>, bare: typeof probed;

beforeAll(async () => {
  const loops = (env: object) =>
    run(PYTHON, ['-B', join(LEAKS, 'loops.py'), ...ALL], { ...process.env, ...env }, ROOT, TIMEOUT_MS);
  const env = { PYTHONPATH: join(ROOT, 'python/probe'), WATCHGPU_PROBE: channel };
  [probed, bare] = await Promise.all([loops(env), loops({})]);
}, TIMEOUT_MS);

async function heard(name: string) {
  const [probe, told, cleared] = [new PassThrough(), [] as LeakEvent[], [] as LeakCleared[]];
  const watcher = watchGpu({ source: mockNvml(), probe });
  watcher.on('leak', (leak) => told.push(leak)).on('leak-cleared', (leak) => cleared.push(leak));
  probe.emit('data', readFileSync(`${channel}-${name}`));
  return { told, cleared, ...(await watcher.stop()) };
}

test('every loop ends well, with the same losses bit for bit and no word of ours', () => {
  expect(probed.stdout.match(/ exit 0$/gm)).toHaveLength(ALL.length);
  // PyTorch's own warnings begin with the time and the process.
  const unstamped = ({ stderr, ...rest }: typeof bare) => ({ ...rest, stderr: stderr.replace(/^W\d+ \S+ +\d+/gm, '') });
  expect(unstamped(probed)).toEqual(unstamped(bare));
});

test.each(LEAKING)(
  '%s: %s is named, with its lines, its rate and its cure',
  async (name, holder, remedy, mebibytes) => {
    const { leaks, told } = await heard(name);
    const [keptAt = null, madeAt = expect.anything()] = [markedLine(`${name} keeps`), markedLine(`${name} makes`)];
    const named = {
      holder: typeof holder === 'string' ? holder : expect.stringMatching(holder),
      keptAt,
      memory: 'host',
    };
    expect(leaks).toMatchObject([named]);
    expect(told[0]).toMatchObject(named);
    expect(leaks[0].madeAt ?? 'unknown').toEqual(madeAt);
    expect([leaks[0].remedies[0].id, leaks[0].holdsGraph || remedy !== 'detach']).toEqual([remedy, true]);
    const rate = leaks[0].growthBytesPerStep! / MiB;
    if (mebibytes === null) expect(rate).toBeLessThan(0.05);
    else expect(Math.abs(rate / mebibytes - 1)).toBeLessThan(0.25);
  },
);

test.each(BUFFERS)('%s: worded as growth while it fills, and then withdrawn', async (name) => {
  const { leaks, told, cleared } = await heard(name);
  expect(leaks).toEqual([]);
  expect(told.map(({ kind }) => kind)).not.toContain('unreachable');
  const first = told.find(({ kind }) => kind === 'list');
  expect(first).toMatchObject({ mayLevelOff: true, message: expect.stringContaining('still filling') });
  expect(cleared.map(({ holder }) => holder)).toContain(first!.holder);
});

test.each(HEALTHY)('%s: nothing stands', async (name) => {
  expect(await heard(name)).toMatchObject({ leaks: [], steps: expect.any(Number) });
});

test('a loop in a thread is followed there', async () => {
  expect((await heard('threaded')).leaks).toMatchObject([{ holder: 'seen', keptAt: markedLine('outputs keeps') }]);
});

test('tensors of an accelerator are found by the same code (simulated)', async () => {
  const { leaks } = await heard('as_gpu');
  expect(leaks).toMatchObject([
    {
      memory: 'gpu',
      keptAt: markedLine('outputs keeps'),
      remedies: [{ id: 'bound-container' }, { id: 'move-to-host' }],
    },
  ]);
});

test('growth in native code is reported with no name', async () => {
  expect((await heard('native')).leaks).toMatchObject([{ kind: 'native', holder: null, keptAt: null }]);
});

test('keys that are data stay in the process', () => {
  expect(readFileSync(`${channel}-per_class`, 'utf8')).not.toContain('secret');
});

describe('under the command', () => {
  const watchgpu = (...args: string[]) =>
    run(process.execPath, ['dist/cli.js', ...args], process.env, ROOT, TIMEOUT_MS);

  test('the example prints what the README shows', async () => {
    const { code, stderr } = await watchgpu('run', '--probe', '--', PYTHON, '-B', 'examples/leaky_training.py');
    const [shown] = /^watchgpu: leak .*/m.exec(readFileSync(join(ROOT, 'README.md'), 'utf8'))!;
    expect([code, stderr]).toEqual([0, expect.stringContaining(shown)]);
  });

  test('a job that dies of its leak has its line and its largest holders listed', async () => {
    const { stdout } = await watchgpu('run', '--probe', '--json', '--', PYTHON, '-B', join(LEAKS, 'dies.py'));
    const { diagnosis } = jsonLines(stdout).at(-1).attempts[0];
    expect(diagnosis).toMatchObject({
      cause: 'host-ram',
      summary: expect.stringContaining(`\`log.outputs\` (dies.py:${markedLine('dies keeps').line})`),
      remedies: [{ id: 'bound-container' }],
      holders: [{ holder: 'log.outputs' }, { holder: 'model' }],
    });
    expect(diagnosis.holders[0].bytes).toBeGreaterThan(600 * MiB);
  });
});
