// The package as users get it. The git install takes what is committed.
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fakeEnvironment, ROOT } from '../support/fake';
import { scratchFolder } from '../support/scratch';
import { bothSources, install, sourceIn, succeed, TARBALL, WITHOUT_COMPILER } from './installing';

let installed: string;

beforeAll(async () => {
  installed = await install(TARBALL, WITHOUT_COMPILER);
});

test('publint and attw pass', async () => {
  await succeed(`npx publint run "${TARBALL}" --strict && npx attw "${TARBALL}"`, ROOT);
});

test('the tarball needs no compiler to read through the addon, as a library and as a command', async () => {
  expect(await sourceIn(installed)).toBe('nvml GPU-fake-0');
  const imported = `node --input-type=module -e "import { readGpus } from 'watchgpu'; console.log((await readGpus())[0].source)"`;
  expect(await succeed(imported, installed, fakeEnvironment())).toBe('nvml');
  expect(await succeed('npx watchgpu status', installed, fakeEnvironment())).toContain('Fake T4');
});

test('so does the tarball of a plain npm pack', async () => {
  const folder = scratchFolder();
  await succeed(`npm pack --pack-destination "${folder}"`, ROOT);
  expect(await sourceIn(await install(join(folder, readdirSync(folder)[0]), WITHOUT_COMPILER))).toBe('nvml GPU-fake-0');
});

test('a package that has its addon is never written to', async () => {
  await sourceIn(installed);
  const { scripts } = JSON.parse(readFileSync(join(installed, 'node_modules/watchgpu/package.json'), 'utf8'));
  expect(Object.keys(scripts)).toEqual(['compile']);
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
  const folder = await install(TARBALL);
  rmSync(join(folder, 'node_modules/watchgpu/prebuilds'), { recursive: true });
  await succeed('npm rebuild watchgpu', folder, WITHOUT_COMPILER);
  expect(await sourceIn(folder)).toBe('nvidia-smi GPU-fake-0');

  // A deploy script that rebuilds everything must not begin to fail, nor the next clean install to run a script.
  await succeed('npm rebuild && npm install', folder, WITHOUT_COMPILER);
  expect(readFileSync(join(folder, 'package-lock.json'), 'utf8')).not.toContain('hasInstallScript');
  expect(await sourceIn(folder)).toBe('nvidia-smi GPU-fake-0');

  await succeed('npm rebuild watchgpu', folder);
  expect(await sourceIn(folder)).toBe('nvml GPU-fake-0');
});

test("where the prebuild does not load, doctor's command fails without a compiler, and works with one", async () => {
  const folder = await install(TARBALL);
  writeFileSync(join(folder, `node_modules/watchgpu/prebuilds/linux-${process.arch}/watchgpu.node`), 'damaged');
  const { compileCommand } = JSON.parse(await succeed('npx watchgpu doctor --json', folder, bothSources()));
  await expect(succeed(compileCommand, folder, WITHOUT_COMPILER)).rejects.toThrow('could not be compiled');
  await succeed(compileCommand, folder);
  expect(await sourceIn(folder)).toBe('nvml GPU-fake-0');
});

test.each([
  ['with a compiler', process.env, 'nvml'],
  ['without one', WITHOUT_COMPILER, 'nvidia-smi'],
])('a git URL installs %s', async (_name, env, source) => {
  const folder = await install(`git+file://${ROOT}`, env);
  expect(existsSync(join(folder, 'node_modules/watchgpu/dist/index.d.ts'))).toBe(true);
  expect(await sourceIn(folder)).toBe(`${source} GPU-fake-0`);
});
