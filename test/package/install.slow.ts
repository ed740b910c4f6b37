// The package as users get it. These tests install from the registry, and the git one takes what is committed.
import { existsSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fakeEnvironment, ROOT, run } from '../support/fake';
import { scratchFolder } from '../support/scratch';

const MINUTES = 5 * 60_000;
jest.setTimeout(MINUTES);

async function succeed(line: string, cwd: string, env = process.env) {
  const result = await run('bash', ['-c', line], env, cwd, MINUTES);
  expect(result).toMatchObject({ code: 0 });
  return result.stdout.trim();
}

async function install(spec: string, env = process.env) {
  const folder = scratchFolder();
  writeFileSync(join(folder, 'package.json'), '{ "private": true }');
  await succeed('npm install --engine-strict --prefer-offline "$SPEC"', folder, { ...env, SPEC: spec });
  return folder;
}

function sourceIn(folder: string) {
  const env = fakeEnvironment({ env: { PATH: `${join(ROOT, 'test/fake-nvml/bin')}:${process.env.PATH}` } });
  const program =
    "import { watchGpu } from 'watchgpu'; const w = watchGpu().once('sample', (s) => { console.log(s.source, s.id); w.stop() })";
  return succeed(`node --input-type=module -e "${program}"`, folder, env);
}

const withoutCompiler = { ...process.env, CC: 'false', CXX: 'false' };
let tarball: string;
let installed: string;

beforeAll(async () => {
  const folder = scratchFolder();
  await succeed(`npm pack --pack-destination "${folder}"`, ROOT);
  tarball = join(folder, readdirSync(folder)[0]);
  installed = await install(tarball, withoutCompiler);
});

test('publint and attw pass', async () => {
  await succeed(`npx publint run "${tarball}" --strict && npx attw "${tarball}"`, ROOT);
});

test('the tarball needs no compiler to read through the addon, as a library and as a command', async () => {
  expect(await sourceIn(installed)).toBe('nvml GPU-fake-0');
  expect(await succeed('npx watchgpu status', installed, fakeEnvironment())).toContain('Fake T4');
});

test('the prebuilt addon needs no more than the libraries of glibc 2.28 systems, and stays loaded', async () => {
  const headers = await succeed('objdump -p node_modules/watchgpu/prebuilds/linux-*/watchgpu.node', installed);
  const newest = (pattern: RegExp) => Math.max(...[...headers.matchAll(pattern)].map((match) => Number(match[1])));
  for (const [pattern, most] of [
    [/GLIBC_2\.(\d+)/g, 28],
    [/GLIBCXX_3\.4\.(\d+)/g, 25],
    [/CXXABI_1\.3\.(\d+)/g, 11],
  ] as const) {
    expect(newest(pattern)).toBeGreaterThan(0);
    expect(newest(pattern)).toBeLessThanOrEqual(most);
  }
  const NODELETE = 0x8;
  expect(Number(/FLAGS_1\s+(\w+)/.exec(headers)[1]) & NODELETE).toBe(NODELETE);
});

test('CJS and ESM entries work together, in types and at run time', async () => {
  const program = `import { createRequire } from 'node:module';
    import { readGpus, watchGpu, WatchGpuError } from 'watchgpu';
    const { mockNvml } = createRequire(import.meta.url)('watchgpu/testing') as typeof import('watchgpu/testing');
    const source = mockNvml();
    source.fail('no-driver');
    await watchGpu({ source }).on('oom-risk', (risk) => risk.epochsLeft?.low.toFixed()).stop();
    console.log(await readGpus({ source }).catch((error) => error instanceof WatchGpuError));`;
  writeFileSync(join(installed, 'use.mts'), program);
  const tsc = `"${ROOT}/node_modules/.bin/tsc" --strict --module node16 --target es2022 --types node --typeRoots "${ROOT}/node_modules/@types"`;
  expect(await succeed(`${tsc} use.mts && node use.mjs`, installed)).toBe('true');
});

test('the mock works under Jest with no settings', async () => {
  const line = `cp "${ROOT}/examples/orchestrator.test.js" . && "${ROOT}/node_modules/.bin/jest" 2>&1`;
  expect(await succeed(line, installed)).toContain('1 passed');
});

test('the tarball brings the tracer, the probe and the script of the HTML page', async () => {
  const probed = `npx watchgpu run --probe -- python3 -c "import sys; print('watchgpu_probe' in sys.modules)"`;
  expect(await succeed(probed, installed, fakeEnvironment())).toBe('True');
  const traced = 'npx watchgpu trace absent.py:build --input 3 --output net.json 2>&1 || true';
  expect(await succeed(traced, installed)).toContain('There is no file');
  await succeed('npx watchgpu estimate resnet50 --batch-size 8 --html report.html && test -s report.html', installed);
});

test('watchgpu/core bundles for a browser', async () => {
  const line = `echo "import { forecast } from 'watchgpu/core'; console.log(forecast([], { capacityBytes: 1 }).trend)" |
    "${ROOT}/node_modules/.bin/esbuild" --bundle --platform=browser | node`;
  expect(await succeed(line, installed)).toBe('unknown');
});

test('with no prebuild it compiles; with no compiler either, it installs and uses nvidia-smi', async () => {
  const folder = await install(tarball);
  rmSync(join(folder, 'node_modules/watchgpu/prebuilds'), { recursive: true });
  await succeed('npm rebuild watchgpu', folder, withoutCompiler);
  expect(await sourceIn(folder)).toBe('nvidia-smi GPU-fake-0');
  await succeed('npm rebuild watchgpu', folder);
  expect(await sourceIn(folder)).toBe('nvml GPU-fake-0');
});

test.each([
  ['with a compiler', process.env, 'nvml'],
  ['without one', withoutCompiler, 'nvidia-smi'],
])('a git URL installs %s', async (_name, env, source) => {
  const folder = await install(`git+file://${ROOT}`, env);
  expect(existsSync(join(folder, 'node_modules/watchgpu/dist/index.d.ts'))).toBe(true);
  expect(await sourceIn(folder)).toBe(`${source} GPU-fake-0`);
});
