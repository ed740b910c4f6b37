import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { fakeEnvironment, ROOT } from '../support/fake';
import { assertSampleContract } from '../support/sample-contract.cjs';
import { scratchFolder } from '../support/scratch';
import { install, sourceIn, succeed, TARBALL } from './installing';

let installed: string;
const prebuild = (platform: string) => `node_modules/watchgpu/prebuilds/${platform}/watchgpu.node`;

beforeAll(async () => {
  installed = await install(TARBALL);
});

test('there is one for each platform', () => {
  const platforms = readdirSync(join(installed, 'node_modules/watchgpu/prebuilds'));
  expect(platforms).toEqual(['linux-arm64', 'linux-x64', 'win32-x64']);
});

describe.each(['linux-x64', 'linux-arm64'])('%s', (platform) => {
  test('needs no more than the libraries of glibc 2.28 systems, and stays loaded', async () => {
    const headers = await succeed(`objdump -p ${prebuild(platform)}`, installed);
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

  test('asks of its host only the part of Node-API that Electron has', async () => {
    const symbols = await succeed(`objdump -T ${prebuild(platform)}`, installed);
    const fromHost = [...symbols.matchAll(/^\w+ +D\w? +\*UND\*\s+\w+ +Base +(\w+)$/gm)].map((match) => match[1]);
    expect(fromHost).toContain('napi_create_function');
    // Electron's V8 forbids buffers whose memory is the addon's.
    expect(fromHost.filter((name) => !name.startsWith('napi_') || /external_(array)?buffer/.test(name))).toEqual([]);
  });
});

test('the loader takes the prebuild when it believes that it is in Electron', async () => {
  expect(await sourceIn(installed, 'ELECTRON_RUN_AS_NODE=1 node')).toBe('nvml GPU-fake-0');
});

test('the arm64 one reads, samples and survives the end of a worker, under QEMU', async () => {
  const driver = scratchFolder();
  const fake = `-shared -fPIC -DDRIVER=58082 test/fake-nvml/{nvml,script}.c -o "${driver}/libnvidia-ml.so.1"`;
  await succeed(`aarch64-linux-gnu-gcc ${fake}`, ROOT);
  const program = `const { once } = require('node:events');
    const { Worker } = require('node:worker_threads');
    const { readGpus, watchGpu } = require('watchgpu');
    (async () => {
      const [read] = await readGpus();
      const watcher = watchGpu();
      const [watched] = await once(watcher, 'sample');
      const watch = "require('watchgpu').watchGpu({ intervalMs: 1 }).once('sample', () => require('node:worker_threads').parentPort.postMessage(0))";
      const worker = new Worker(watch, { eval: true });
      await once(worker, 'message');
      await Promise.all([worker.terminate(), watcher.stop()]);
      console.log(JSON.stringify({ arch: process.arch, samples: [read, watched] }));
    })()`;
  const env = fakeEnvironment({ env: { LD_LIBRARY_PATH: driver, PROGRAM: program, NODE_EXTRA_CA_CERTS: undefined } });
  const line = 'qemu-aarch64 -L "$WATCHGPU_TEST_ARM64" "$WATCHGPU_TEST_ARM64/usr/bin/node" -e "$PROGRAM"';
  const { arch, samples } = JSON.parse(await succeed(line, installed, env));
  expect(arch).toBe('arm64');
  for (const sample of samples) {
    assertSampleContract(sample);
    expect(sample).toMatchObject({ source: 'nvml', id: 'GPU-fake-0', usedBytes: 4000 * 2 ** 20 });
  }
});
