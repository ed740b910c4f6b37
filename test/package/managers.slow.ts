import { mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { scratchFolder } from '../support/scratch';
import { bothSources, emptyProject, outputOf, sourceIn, succeed, TARBALL, WITHOUT_COMPILER } from './installing';

const tools = emptyProject();
const modules = join(tools, 'node_modules');
const env = {
  ...WITHOUT_COMPILER,
  // Caches and stores stay out of the home folder.
  ...Object.fromEntries(['XDG_DATA_HOME', 'XDG_CACHE_HOME', 'XDG_STATE_HOME'].map((name) => [name, tools])),
  YARN_GLOBAL_FOLDER: join(tools, 'yarn'),
  BUN_INSTALL_CACHE_DIR: join(tools, 'bun'),
  YARN_ENABLE_TELEMETRY: 'false',
  YARN_ENABLE_IMMUTABLE_INSTALLS: 'false',
};
const [pnpm, bun] = ['pnpm', 'bun'].map((name) => join(modules, '.bin', name));
const [yarn1, yarn4] = ['yarn1', 'yarn4'].map((name) => `node ${join(modules, name, 'bin/yarn.js')}`);

const MANAGERS = [
  { name: 'npm', add: 'npm install --strict-allow-scripts --foreground-scripts', again: 'npm ci', node: 'node' },
  { name: 'pnpm', add: `${pnpm} add`, again: `${pnpm} install --frozen-lockfile`, node: 'node' },
  { name: 'Yarn 1', add: `${yarn1} add`, again: `${yarn1} install --frozen-lockfile`, node: 'node' },
  {
    name: "Yarn 4 with Plug'n'Play",
    add: `${yarn4} add`,
    again: `${yarn4} install --immutable`,
    node: `${yarn4} node`,
  },
  { name: 'bun', add: `${bun} add`, again: `${bun} install --frozen-lockfile`, node: bun },
];
/** Yarn 4 has codes in place of the word: only YN0000 and YN0085 and YN0013 are plain progress. */
const COMPLAINT = /warn|blocked|ignored build|gyp (info|err)|> watchgpu@|YN(?!0000|0013|0085)\d{4}/i;

let withoutPrebuilds: string;

beforeAll(async () => {
  await succeed('npm install pnpm@12.31.0 yarn1@npm:yarn@1.22.22 yarn4@npm:@yarnpkg/cli-dist@4.19.0 bun@1.5.0', tools);
  const folder = scratchFolder();
  withoutPrebuilds = join(folder, 'bare.tgz');
  await succeed(`tar xzf "${TARBALL}" --exclude package/prebuilds && tar czf bare.tgz package`, folder);
});

async function expectQuiet(line: string, folder: string) {
  const { stdout, stderr } = await outputOf(line, folder, env);
  expect(`${stdout}${stderr}`).not.toMatch(COMPLAINT);
}

describe.each(MANAGERS)('$name', ({ name, add, again, node }) => {
  test('installs with no script and no warning, from its lockfile too, and reads through the addon', async () => {
    const folder = emptyProject();
    await expectQuiet(`cp "${TARBALL}" full.tgz && ${add} watchgpu@file:./full.tgz`, folder);
    for (const made of ['node_modules', '.yarn']) rmSync(join(folder, made), { recursive: true, force: true });
    await expectQuiet(again, folder);
    expect(await sourceIn(folder, node, env)).toBe('nvml GPU-fake-0');
  });

  test('installs with no prebuild, and falls back', async () => {
    const folder = join(scratchFolder(), "it's a $project");
    mkdirSync(folder);
    await expectQuiet(`cp "${withoutPrebuilds}" . && ${add} watchgpu@file:./bare.tgz`, emptyProject(folder));
    expect(await sourceIn(folder, node, env)).toBe('nvidia-smi GPU-fake-0');
    // The others lay the package out as npm does, whose case is in install.slow.ts.
    if (name !== 'pnpm' && !name.startsWith('Yarn 4')) return;

    const cli = `"$(${node} -p 'require.resolve("watchgpu")' | sed s/index.js$/cli.js/)"`;
    const command = /this compiles it: (.*)/.exec(await succeed(`${node} ${cli} doctor`, folder, bothSources(env)))[1];
    await succeed(command, folder);
    expect(await sourceIn(folder, node, env)).toBe('nvml GPU-fake-0');
    await expectQuiet(again, folder);
  });
});
