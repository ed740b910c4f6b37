// The driver is loaded once a process, so whatever uses the real addon runs in a child.
import { execFile } from 'node:child_process';
import { delimiter, dirname, join, resolve } from 'node:path';
import { fakeFolder, writeScript, type Script } from '../fake-nvml/script.cjs';
import { scratchFolder } from './scratch';

export const ROOT = resolve(__dirname, '../..');

export interface Machine extends Script {
  driver?: string;
  withoutAddon?: boolean;
  env?: NodeJS.ProcessEnv;
}

export function fakeEnvironment(machine: Machine = {}): NodeJS.ProcessEnv {
  const folder = scratchFolder();
  writeScript(machine, join(folder, 'script'));
  const { WATCHGPU_TEST_BUILD: build, WATCHGPU_TEST_PRELOAD: preload } = process.env;
  return {
    ...process.env,
    HF_HUB_OFFLINE: '1',
    HF_HOME: folder,
    LD_LIBRARY_PATH: fakeFolder(machine.driver),
    FAKE_NVML_SCRIPT: join(folder, 'script'),
    FAKE_NVML_CALLS: join(folder, 'calls'),
    ...(build && { WATCHGPU_PREBUILD: resolve(build), LD_PRELOAD: preload }),
    // Node is not instrumented, so the synchronisation of its own threads is invisible.
    TSAN_OPTIONS: 'ignore_noninstrumented_modules=1',
    ...(machine.withoutAddon && {
      WATCHGPU_PREBUILD: folder,
      PATH: [join(ROOT, 'test/fake-nvml/bin'), dirname(process.execPath)].join(delimiter),
    }),
    ...machine.env,
  };
}

export function run(command: string, args: string[], env: NodeJS.ProcessEnv, cwd = ROOT, timeout = 50_000) {
  return new Promise<{ code: unknown; stdout: string; stderr: string }>((done) => {
    execFile(command, args, { env, cwd, timeout, killSignal: 'SIGKILL' }, (error, stdout, stderr) =>
      done({ code: error ? (error.code ?? error.signal) : 0, stdout, stderr }),
    );
  });
}

/**
 * Runs `program` against the built package and returns its result. It can use nothing but its argument, which is
 * child-tools.cjs. The child must exit by itself, cleanly and in silence.
 */
export async function onFake(machine: Machine, program: (tools: never) => unknown) {
  const source = `Promise.resolve((${program})(require('./test/support/child-tools.cjs'))).then((result) => console.log(JSON.stringify(result ?? null)))`;
  const { code, stdout, stderr } = await run(process.execPath, ['-e', source], fakeEnvironment(machine));
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  return JSON.parse(stdout);
}
