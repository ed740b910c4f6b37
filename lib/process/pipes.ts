// Real pipes for a job's output. Node's own are sockets, which Linux cannot reopen as /dev/stdout, and it cannot give
// one of them to two descriptors. It has no pipe(2) either, so a shell makes them and they are opened through /proc.
import { spawn } from 'node:child_process';
import { closeSync, constants, openSync } from 'node:fs';
import { Socket } from 'node:net';
import { isMainThread } from 'node:worker_threads';

export interface Pipe {
  reader: Socket;
  /** The descriptor to hand to the job, and then to close. */
  writer: number;
}

const HELD = [4, 5];
/** Holds a pipe on each of `HELD`, prints its PID as /proc knows it, and stays until its stdin ends. */
const HOLDER =
  'exec 3<&0; : | { exec 4<&0; : | { exec 5<&0 <&3; read -r pid _ </proc/self/stat; echo "$pid"; read -r _; }; }';

/** Empty where none can be made. The job then gets Node's own. */
export async function openPipes(count: 1 | 2): Promise<Pipe[]> {
  // A worker closes each descriptor that it has opened, even one that a socket has closed since.
  if (process.platform !== 'linux' || !isMainThread) return [];
  try {
    const holder = spawn('/bin/sh', ['-c', HOLDER, 'watchgpu-pipes'], { env: {}, detached: true });
    const pid = await new Promise<number>((resolve, reject) => {
      holder.on('error', reject).on('close', reject);
      holder.stdout.once('data', (text) => resolve(Number(text)));
    });
    try {
      return reopen(HELD.slice(0, count).map((fd) => `/proc/${pid}/fd/${fd}`));
    } finally {
      holder.stdin.destroy();
    }
  } catch {
    return [];
  }
}

function reopen(paths: readonly string[]): Pipe[] {
  const fds: number[] = [];
  try {
    for (const path of paths)
      for (const mode of [constants.O_RDONLY, constants.O_WRONLY]) fds.push(openSync(path, mode));
  } catch (error) {
    for (const fd of fds) closeSync(fd);
    throw error;
  }
  return paths.map((_, i) => ({ reader: new Socket({ fd: fds[2 * i]!, writable: false }), writer: fds[2 * i + 1]! }));
}
