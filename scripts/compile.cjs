// @ts-check
// Compiles the addon of an installed package, with npm's own node-gyp. With --optional, a failure is only a warning.
const path = require('node:path');
const { compileAddon } = require('./node-gyp.cjs');

const root = path.join(__dirname, '..');
const nodeGyp = process.env.npm_config_node_gyp;
// The loader prefers this place to a prebuild that does not load.
const output = path.join(root, 'build', 'Release', 'watchgpu.node');

const failure = nodeGyp
  ? compileAddon({ nodeGyp, headers: path.join(root, 'dist', 'include'), output })
  : 'Start this script through npm, as `watchgpu doctor` shows.';

if (failure === null) {
  console.log('watchgpu: the addon is compiled.');
} else {
  console.error(`${failure}\nwatchgpu: the addon could not be compiled, so GPUs will be read through nvidia-smi.`);
  if (!process.argv.includes('--optional')) process.exitCode = 1;
}
