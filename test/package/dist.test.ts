// What the build must keep true of dist/.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as library from '../../lib';
import { fakeEnvironment, ROOT, run } from '../support/fake';
import { scratchFolder } from '../support/scratch';

const SELDOM_USED = [
  'admission',
  'background',
  'diagnose',
  'dry-run',
  'estimate',
  'fleet',
  'launch',
  'notify',
  'replay',
  'report',
  'report-html',
  'run',
  'trace',
];

/** Runs Node, and tells which of the seldom used files it had loaded by the end. */
async function node(...args: string[]) {
  const [spy, list] = ['spy.cjs', 'list'].map((name) => join(scratchFolder(), name));
  const write = `require('node:fs').writeFileSync(${JSON.stringify(list)}, JSON.stringify(Object.keys(require.cache)))`;
  writeFileSync(spy, `process.on('exit', () => ${write})`);
  const { code, stdout, stderr } = await run(process.execPath, ['--require', spy, ...args], fakeEnvironment());
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  const files: string[] = JSON.parse(readFileSync(list, 'utf8'));
  // The estimator is several files, and any of them counts.
  const whole = files.map((file) => file.replace(/\bestimate-\w+\.js$/, 'estimate.js'));
  return { stdout, loaded: SELDOM_USED.filter((name) => whole.includes(join(ROOT, `dist/lib/${name}.js`))) };
}

test('each seldom used part is a file of its own', () => {
  expect(readdirSync(join(ROOT, 'dist/lib'))).toEqual(expect.arrayContaining(SELDOM_USED.map((name) => `${name}.js`)));
});

describe.each([
  ['commonjs', "const watchgpu = require('watchgpu'), { estimate, watchGpu } = watchgpu;"],
  ['module', "import * as watchgpu from 'watchgpu'; import { estimate, watchGpu } from 'watchgpu';"],
])('from %s', (type, imports) => {
  const program = (source: string) => node(`--input-type=${type}`, '-e', imports + source);

  test('every export is there under its name, and none is loaded yet', async () => {
    const { stdout, loaded } = await program(
      'console.log(JSON.stringify(Object.entries(watchgpu).map(([key, { name }]) => [key, name])))',
    );
    expect(JSON.parse(stdout).sort()).toEqual(
      Object.keys(library)
        .sort()
        .map((name) => [name, name]),
    );
    expect(loaded).toEqual([]);
  });

  test('a watcher loads no seldom used part', async () => {
    const { stdout, loaded } = await program(`
      const watcher = watchGpu({ intervalMs: 10 });
      let samples = 0;
      watcher.on('sample', () => ++samples === 20 && watcher.stop().then(({ devices }) => console.log(devices.length)));`);
    expect([stdout, loaded]).toEqual(['1\n', []]);
  });

  test('the first estimate loads the estimator, and answers at once', async () => {
    const { stdout, loaded } = await program("console.log(estimate({ model: 'resnet18', batchSize: 1 }).parameters)");
    expect([stdout, loaded]).toEqual(['11689512\n', ['estimate']]);
  });

  test('a stack has the names of the source', async () => {
    const { stdout } = await program('try { watchGpu({ devices: 1 }) } catch ({ stack }) { console.log(stack) }');
    expect(stdout).toMatch(/\bcheckWatchOptions \(.*dist\/lib\/watch-options\.js/);
  });
});

test('an error of any entry is an instance of the class of any other', async () => {
  const { stdout } = await node(
    '-e',
    `Promise.all(['watchgpu', 'watchgpu/core'].flatMap((name) => [require(name), import(name)])).then((entries) => {
      const errors = entries.map(({ estimate }) => {
        try { estimate({ model: { config: '{' }, batchSize: 1 }) } catch (error) { return error }
      });
      const holds = errors.every((error) => entries.every(({ WatchGpuError }) => error instanceof WatchGpuError));
      console.log(holds, ...errors.map((error) => error.constructor.name));
    })`,
  );
  expect(stdout).toBe(`true${' WatchGpuError'.repeat(4)}\n`);
});

// The limits of the fleet's flags are in its file.
test.each([
  ['status --json', ['fleet']],
  ['status', ['fleet', 'report']],
  ['estimate resnet18 -b 1', ['estimate', 'fleet', 'launch', 'report']],
])('"watchgpu %s" loads only %j', async (args, loaded) => {
  expect(await node('dist/cli.js', ...args.split(' '))).toMatchObject({ loaded });
});

test('"watchgpu run" does not load the notifier unless it is asked to', async () => {
  const { loaded } = await node('dist/cli.js', 'run', 'true');
  expect([loaded.includes('run'), loaded.includes('notify')]).toEqual([true, false]);
});

test.each([
  ['core.js', 'js-yaml'],
  ['core.mjs', 'simple-statistics'],
  ['vendor/papaparse.js', 'papaparse'],
])('%s carries the licence of %s', (file, name) => {
  expect(readFileSync(join(ROOT, 'dist', file), 'utf8')).toMatch(new RegExp(`^/\\*! ${name}\\n[^]*?Copyright`, 'm'));
});
