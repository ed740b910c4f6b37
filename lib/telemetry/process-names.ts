// The addon, NVML and nvidia-smi all take a process's name from /proc. In a container the driver may give the host's
// PIDs, and the name is then that of whichever local process has the same number.
import { readdirSync, readlinkSync } from 'node:fs';
import type { GpuProcess } from '../contract/sample';
import { numberAfter, readKernelFile } from './proc-files';

/** The kernel gives its first PID namespace a fixed number. */
const HOST_NAMESPACE = 'pid:[4026531836]';
const DRIVER_FILE = /^\/dev\/(?:nvidia|dxg)/;
const MOST_REMEMBERED = 4096;

/** Returns what removes a name that may be another process's. `root` is where /proc is. */
export function nameChecker(root = ''): (process: GpuProcess) => GpuProcess {
  const namespace = targetOf(`${root}/proc/self/ns/pid`);
  if (namespace === HOST_NAMESPACE || namespace === '') return (process) => process;
  // The addon keeps a name for as long as its PID is listed, so the verdict has to last too.
  const isBorrowed = new Map<string, boolean>();
  return (process) => {
    if (process.name === null) return process;
    const key = `${process.pid} ${process.name}`;
    if (!isBorrowed.has(key)) {
      if (isBorrowed.size === MOST_REMEMBERED) isBorrowed.clear();
      isBorrowed.set(key, isBystander(process.pid, `${root}/proc/${process.pid}`));
    }
    return isBorrowed.get(key) ? { ...process, name: null } : process;
  };
}

let checkName: ReturnType<typeof nameChecker> | undefined;

export function withCheckedName(process: GpuProcess): GpuProcess {
  return (checkName ??= nameChecker())(process);
}

/** Something here has that number, and is not known to be a process on a GPU. */
function isBystander(pid: number, folder: string): boolean {
  const leader = numberAfter('Tgid', readKernelFile(`${folder}/status`));
  if (leader === null) return false;
  try {
    return (
      leader !== pid || !readdirSync(`${folder}/fd`).some((fd) => DRIVER_FILE.test(targetOf(`${folder}/fd/${fd}`)))
    );
  } catch {
    return true;
  }
}

function targetOf(link: string): string {
  try {
    return readlinkSync(link);
  } catch {
    return '';
  }
}
