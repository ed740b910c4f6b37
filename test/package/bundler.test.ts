import { cpSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { estimate, readRecording } from '../../lib';
import { fakeEnvironment, ROOT, run } from '../support/fake';
import { scratchFolder } from '../support/scratch';
import { CSV, saved } from '../watch/replay/texts';

const PATH = [join(ROOT, 'test/fake-nvml/bin'), process.env.PATH].join(delimiter);
const node = (file: string, folder: string) =>
  run(process.execPath, [file], fakeEnvironment({ env: { PATH, WATCHGPU_LEDGER: scratchFolder() } }), folder, 170_000);

function project() {
  const folder = scratchFolder();
  mkdirSync(join(folder, 'node_modules'));
  symlinkSync(ROOT, join(folder, 'node_modules/watchgpu'));
  symlinkSync(join(ROOT, 'node_modules/esbuild'), join(folder, 'node_modules/esbuild'));
  return folder;
}

test('a program bundled by the esbuild recipe reads the GPU through the addon', async () => {
  const folder = project();
  cpSync(join(ROOT, 'examples/bundler'), folder, { recursive: true });
  expect(await node('build.mjs', folder)).toMatchObject({ code: 0, stderr: '' });
  expect(await node('dist/app.mjs', folder)).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^nvml GPU-fake-0 /),
  });
});

describe.each([
  'esbuild-mjs-esm/app.mjs',
  'esbuild-mjs-cjs/app.cjs',
  'esbuild-cjs-esm/app.mjs',
  'esbuild-cjs-cjs/app.cjs',
  'webpack-mjs-esm/app.mjs',
  'webpack-mjs-cjs/app.cjs',
])('the bundle %s', (bundle) => {
  let built: Awaited<ReturnType<typeof bundles>>;
  beforeAll(async () => void (built = await (building ??= bundles())), 180_000);

  async function resultOf(file: string) {
    const { code, stdout, stderr } = await node(file, scratchFolder());
    expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
    return JSON.parse(stdout);
  }

  test('finds the addon, the probe and the thread in the installed package', async () => {
    const result = await resultOf(join(built.folder, 'dist', bundle));
    expect(result).toEqual({ ...built.answers, source: 'nvml', lacksProbe: false, threads: 1 });
  });

  test('works by itself, with nvidia-smi', async () => {
    const moved = join(scratchFolder(), bundle);
    cpSync(join(built.folder, 'dist', bundle), moved);
    expect(await resultOf(moved)).toEqual({ ...built.answers, source: 'nvidia-smi', lacksProbe: true, threads: 0 });
  });
});

let building: ReturnType<typeof bundles> | undefined;

/** The YAML file and the table need the packages that are bundled into dist/. */
async function bundles() {
  const folder = project();
  const job = {
    model: { config: readFileSync(join(ROOT, 'test/estimate/samples/anchors.yaml'), 'utf8') },
    batchSize: 2,
  };
  const table = saved(CSV);
  const names = '{ estimate, readGpus, readRecording, runJob }';
  const program = `
    async function main() {
      const [{ source }] = await readGpus();
      const { parameters } = estimate(${JSON.stringify(job)});
      const { format } = await readRecording(${JSON.stringify(table)});
      let threads = 0;
      process.on('worker', () => threads++);
      const job = { model: 'resnet18', batchSize: 1 };
      const { warnings, attempts } = await runJob({ command: 'true', job, probe: true, onEvent() {} });
      const { verdict } = attempts[0].estimate;
      const lacksProbe = warnings.some(({ message }) => message.includes('files are missing'));
      console.log(JSON.stringify({ source, parameters, format, lacksProbe, verdict, threads }));
    }
    main();`;
  writeFileSync(join(folder, 'app.mjs'), `import ${names} from 'watchgpu';${program}`);
  writeFileSync(join(folder, 'app.cjs'), `const ${names} = require('watchgpu');${program}`);
  expect(await node(join(__dirname, 'bundlers.cjs'), folder)).toEqual({ code: 0, stdout: '', stderr: '' });
  const { format } = await readRecording(table);
  return { folder, answers: { parameters: estimate(job).parameters, format, verdict: 'fits' } };
}
