// These tests install from the registry. scripts/test-package.sh packs the tarball.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fakeEnvironment, ROOT, run } from '../support/fake';
import { scratchFolder } from '../support/scratch';

export const TARBALL = process.env.WATCHGPU_TEST_TARBALL;
export const WITHOUT_COMPILER = { ...process.env, CC: 'false', CXX: 'false' };

export async function outputOf(line: string, cwd: string, env = process.env) {
  const result = await run('bash', ['-c', line], env, cwd, 5 * 60_000);
  if (result.code !== 0) throw new Error(`${line} ended with ${result.code}:\n${result.stdout}${result.stderr}`);
  return result;
}

export async function succeed(line: string, cwd: string, env = process.env) {
  return (await outputOf(line, cwd, env)).stdout.trim();
}

export function emptyProject(folder = scratchFolder()) {
  writeFileSync(join(folder, 'package.json'), '{ "name": "app", "private": true, "license": "MIT" }');
  return folder;
}

export async function install(spec: string, env = process.env, folder = emptyProject()) {
  await succeed('npm install --engine-strict --prefer-offline "$SPEC"', folder, { ...env, SPEC: spec });
  return folder;
}

/** A fake driver and a fake nvidia-smi, so that either source could answer. */
export function bothSources(env = process.env) {
  return { ...env, ...fakeEnvironment(), PATH: `${join(ROOT, 'test/fake-nvml/bin')}:${env.PATH}` };
}

export function sourceIn(folder: string, node = 'node', env = process.env) {
  const program =
    "const w = require('watchgpu').watchGpu().once('sample', (s) => { console.log(s.source, s.id); w.stop() })";
  writeFileSync(join(folder, 'source.cjs'), program);
  return succeed(`${node} source.cjs`, folder, bothSources(env));
}
