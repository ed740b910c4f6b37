// What the kernel can deny a dry run on this machine, and the launcher that has it do so.
import { execFile } from 'node:child_process';
import { readFile } from 'node:fs/promises';
import { basename, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { WatchGpuError } from '../contract/error';
import { pythonFolder } from '../telemetry/python-folder';

interface Command {
  command: string;
  args: readonly string[];
}

export interface Sandbox {
  /** What is not guaranteed, as sentences for the user. */
  gaps: string[];
  around(command: string, args: readonly string[], scratch: string): Command;
}

const PYTHON = /^python[\d.]*$/;
/** PyTorch's loaders make their shared memory here, so the kernel cannot be told to protect it. */
const SHARED_MEMORY = /\/dev\/shm(\/|$)/;
const PROBE_TIMEOUT_MS = 30_000;

export async function findSandbox({
  command,
  args,
  cwd = '.',
}: Command & { cwd?: string | undefined }): Promise<Sandbox> {
  if (process.platform === 'win32') {
    return without('On Windows a dry run cannot protect your files: what the script writes or deletes is real.');
  }
  const launcher = ['-I', '-S', '-B', join(pythonFolder(), 'watchgpu_confine', 'launcher.py')];
  const found = process.platform === 'linux' ? await probe(pythonsFor(command, cwd), launcher) : null;
  if (!found?.isAvailable) {
    const reason =
      found || process.platform !== 'linux'
        ? 'This system has no Landlock (Linux 5.13 or later)'
        : 'No Python 3.9 or later was found to set Landlock up (name one in WATCHGPU_PYTHON)';
    return without(
      `${reason}, so the dry run cannot guarantee that your files stay as they are. What Python writes goes to a scratch folder, but what a shell script, another program or native code writes or deletes is real.`,
    );
  }
  const isInSharedMemory = [resolve(cwd), ...args].some((word) => SHARED_MEMORY.test(word));
  return {
    gaps: isInSharedMemory
      ? ['Files in /dev/shm are shadowed in a dry run, but the kernel cannot guarantee that they stay as they are.']
      : [],
    around: (command, args, scratch) => ({
      command: found.python,
      args: [...launcher, 'run', scratch, command, ...args],
    }),
  };
}

/** The launcher leaves its reason in the scratch folder, since any exit code could be the command's own. */
export async function checkStarted(command: string, scratch: string): Promise<void> {
  const reason = await readFile(join(scratch, 'unstarted'), 'utf8').catch(() => null);
  if (reason !== null)
    throw new WatchGpuError('spawn-failed', `${JSON.stringify(command)} cannot be started: ${reason}.`);
}

function without(gap: string): Sandbox {
  return { gaps: [gap], around: (command, args) => ({ command, args }) };
}

function pythonsFor(command: string, cwd: string): string[] {
  const own = PYTHON.test(basename(command)) && (command.includes('/') ? resolve(cwd, command) : command);
  return [process.env.WATCHGPU_PYTHON, 'python3', own, 'python'].flatMap((python) => python || []);
}

async function probe(pythons: string[], launcher: string[]): Promise<{ python: string; isAvailable: boolean } | null> {
  for (const candidate of pythons) {
    const asked = promisify(execFile)(candidate, [...launcher, 'probe'], { timeout: PROBE_TIMEOUT_MS });
    // Its own path, as the command's PATH and folder may differ from ours.
    const [, answer, python] = /^(yes|no) (.+)$/m.exec((await asked.catch(() => null))?.stdout ?? '') ?? [];
    if (python) return { python, isAvailable: answer === 'yes' };
  }
  return null;
}
