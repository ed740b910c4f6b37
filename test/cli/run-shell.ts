import { spawn } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { fakeEnvironment, ROOT, type Machine } from '../support/fake';
import { scratchFolder } from '../support/scratch';

export const WRAPPER = 'watchgpu run';

/** It gives up, so that nothing outlives a failed test for long. */
const awaiting = (file: string) => `i=0; until [ -e ${file} ] || [ $((i += 1)) -gt 2500 ]; do sleep 0.02; done`;
/** A job that runs until it is told to finish, and handles its signals meanwhile. */
export const WAIT_FOR_GO = `touch ready; ${awaiting('go')}; echo finished`;

const PROGRAMS = {
  watchgpu: `exec "${process.execPath}" "${ROOT}/dist/cli.js" "$@"`,
  await: awaiting('"$1"'),
};

// Written once: a file that a forked child still holds open for writing cannot be run.
const bin = scratchFolder();
for (const [name, line] of Object.entries(PROGRAMS))
  writeFileSync(join(bin, name), `#!/bin/sh\n${line}\n`, { mode: 0o755 });

/** Runs `line` in an empty folder inside `folder`, with `watchgpu` and `await FILE` on the PATH. */
export function inShell(line: string, { folder = scratchFolder(), ...machine }: Machine & { folder?: string } = {}) {
  const cwd = join(folder, 'work');
  mkdirSync(cwd);
  const env = { ...fakeEnvironment(machine), PATH: bin + delimiter + process.env.PATH, WATCHGPU_LEDGER: folder };
  const child = spawn('/bin/sh', ['-c', line], { cwd, env, timeout: 55_000 });
  const seen = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr'] as const)
    child[name].on('data', (data) => (seen[name] += data.toString('latin1')));
  const ended = new Promise<{ code: number | null } & typeof seen>((done) =>
    child.on('close', (code) => done({ code, ...seen })),
  );
  return { child, cwd, seen, ended };
}
