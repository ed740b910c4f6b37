// @ts-check
// Builds the addon into prebuilds/ when its sources have changed. With --optional, a failure is only a warning.
// `--arch arm64` cross-compiles for Linux.
const { rmSync, statSync } = require('node:fs');
const path = require('node:path');
const { parseArgs } = require('node:util');
const { compileAddon } = require('./node-gyp.cjs');
const { filesIn } = require('./when-stale.cjs');

process.chdir(path.join(__dirname, '..'));

/** @type {Record<string, string | undefined>} */
const GNU_NAMES = { x64: 'x86_64', arm64: 'aarch64' };

const { values } = parseArgs({ options: { optional: { type: 'boolean' }, arch: { type: 'string' } } });
const { optional, arch = process.arch } = values;

/** @type {(file: string) => number} */
const modifiedAt = (file) => statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0;

/** @type {() => NodeJS.ProcessEnv} */
function crossCompilers() {
  const prefix = `${GNU_NAMES[arch] ?? arch}-linux-gnu`;
  return { npm_config_arch: arch, CC: `${prefix}-gcc`, CXX: `${prefix}-g++` };
}

const output = path.join('prebuilds', `${process.platform}-${arch}`, 'watchgpu.node');

if (filesIn('native').some((source) => modifiedAt(source) >= modifiedAt(output))) {
  // The loader would prefer what `npm run compile` left to the new prebuild.
  rmSync('build', { recursive: true, force: true });
  const failure = compileAddon({
    nodeGyp: require.resolve('node-gyp/bin/node-gyp.js'),
    headers: path.dirname(require.resolve('node-addon-api')),
    output,
    env: arch === process.arch ? {} : crossCompilers(),
  });
  if (failure !== null && optional) {
    console.warn(
      'watchgpu: the addon was not built, so GPUs will be read through nvidia-smi. `npm run build` says why.',
    );
  } else if (failure !== null) {
    console.error(failure);
    process.exitCode = 1;
  }
}
