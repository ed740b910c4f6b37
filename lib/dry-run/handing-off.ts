// Programs that have a daemon or another machine start the job, where no confinement follows it.
import { access, mkdir, writeFile } from 'node:fs/promises';
import { delimiter, join } from 'node:path';
import { WatchGpuError } from '../contract/error';

const PROGRAMS = [
  ...['docker', 'docker-compose', 'podman', 'nerdctl', 'kubectl', 'sky', 'modal'],
  ...['ssh', 'pdsh', 'srun', 'sbatch', 'salloc', 'qsub', 'bsub', 'systemd-run', 'tmux', 'screen', 'sudo'],
  // It passes on none of the variables that make the run a dry one.
  ...(process.platform === 'win32' ? ['wsl'] : []),
];
const PREFIXES = /^(env|nohup|nice|time|\w+=.*|-.*)$/s;

export function checkStaysHere(command: string, args: readonly string[]): void {
  const program = [command, ...args].map(programName).find((name) => !PREFIXES.test(name));
  if (program !== undefined && PROGRAMS.includes(program)) throw new WatchGpuError('spawn-failed', refusal(program));
}

/** For a script that calls one. Returns a PATH on which those that are installed refuse. */
export async function pathWithRefusals(path: string, scratch: string): Promise<string> {
  if (process.platform === 'win32') return path;
  const folder = join(scratch, 'refusals');
  await mkdir(folder);
  const hide = async (program: string): Promise<void> => {
    const found = await Promise.allSettled(path.split(delimiter).map((each) => access(join(each, program))));
    if (found.every(({ status }) => status === 'rejected')) return;
    await writeFile(join(folder, program), `#!/bin/sh\necho '${refusal(program)}' >&2\nexit 1\n`, { mode: 0o700 });
  };
  await Promise.all(PROGRAMS.map(hide));
  return `${folder}${delimiter}${path}`;
}

function programName(word: string): string {
  if (process.platform !== 'win32') return word.replace(/^[^=]*\//, '');
  return word.toLowerCase().replace(/^[^=]*[\\/]|\.(?:exe|cmd|bat)$/g, '');
}

function refusal(program: string): string {
  return `A dry run cannot go through ${program}: the job would start out of its reach, for real. Give the training command itself, or run watchgpu inside ${program}.`;
}
