// @ts-check
const { spawnSync } = require('node:child_process');
const { cpSync, existsSync, mkdtempSync, rmSync } = require('node:fs');
const { tmpdir } = require('node:os');
const path = require('node:path');

/**
 * node-gyp downloads Node's headers unless told that they came with Node.
 * @returns {NodeJS.ProcessEnv}
 */
function ownHeaders() {
  const prefix = path.resolve(process.execPath, '..', '..');
  return existsSync(path.join(prefix, 'include', 'node', 'node_api.h')) ? { npm_config_nodedir: prefix } : {};
}

/**
 * Compiles native/ into the file `output`. It works on a copy, because make cannot take a path with a space.
 * @param {{ nodeGyp: string, headers: string, output: string, env?: NodeJS.ProcessEnv }} build
 * @returns {string | null} What the tools printed, if they failed.
 */
function compileAddon({ nodeGyp, headers, output, env }) {
  const folder = mkdtempSync(path.join(tmpdir(), 'watchgpu-addon-'));
  try {
    cpSync(path.join(__dirname, '..', 'native'), folder, { recursive: true });
    cpSync(headers, path.join(folder, 'include'), { recursive: true, dereference: true });
    const { status, stdout, stderr } = spawnSync(process.execPath, [nodeGyp, 'rebuild'], {
      cwd: folder,
      encoding: 'utf8',
      env: { JOBS: 'max', ...ownHeaders(), ...process.env, ...env },
    });
    if (status !== 0) return `${stdout}${stderr}`;
    cpSync(path.join(folder, 'build', 'Release', 'watchgpu.node'), output);
    return null;
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

module.exports = { compileAddon };
