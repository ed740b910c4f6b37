// The one folder that a dry run may write to. It is removed however this process ends.
import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { messageOf, WatchGpuError } from '../contract/error';

/**
 * Waits for its stdin to close, as it does when this process dies. It then kills what still has the folder in its
 * environment, and removes the folder and the shared memory that the run has made.
 */
const SWEEPER = `trap "" HUP INT TERM USR1 USR2; read -r _
for round in 1 2 3 4 5; do
  left=$(grep -lsxzF "WATCHGPU_SCRATCH=$1" /proc/[0-9]*/environ | cut -d/ -f3)
  [ -n "$left" ] || break
  kill -s KILL $left; sleep 0.1
done
[ -f "$1/shared-memory" ] && (cd /dev/shm && tr '\\n' '\\0' <"$1/shared-memory" | xargs -0 rm -f --)
rm -rf "$1" || { sleep 1; chmod -R u+rwx "$1"; rm -rf "$1"; }`;
const WHOLLY = { recursive: true, force: true, maxRetries: 3 };

export class Scratch {
  readonly path: string;
  readonly #sweeper: ChildProcess | null;
  readonly #swept: Promise<unknown>;

  constructor() {
    try {
      this.path = mkdtempSync(join(realpathSync(tmpdir()), 'watchgpu-dry-'));
      mkdirSync(join(this.path, 'tmp'));
    } catch (cause) {
      const message = `A dry run needs a temporary folder (${messageOf(cause)}). Set TMPDIR to one that can be written.`;
      throw new WatchGpuError('spawn-failed', message, { cause });
    }
    this.#sweeper = process.platform === 'win32' ? null : startSweeper(this.path);
    this.#swept = Promise.resolve(this.#sweeper && once(this.#sweeper, 'exit').catch(() => {}));
  }

  async remove(): Promise<void> {
    this.#sweeper?.stdin?.destroy();
    await this.#swept;
    await rm(this.path, WHOLLY).catch(() => {});
  }

  /** For when this process is exiting, and its event loop will not turn again. */
  removeNow(): void {
    try {
      rmSync(this.path, WHOLLY);
    } catch {
      // The sweeper tries harder.
    }
  }
}

function startSweeper(folder: string): ChildProcess {
  return spawn('/bin/sh', ['-c', SWEEPER, 'watchgpu-sweeper', folder], {
    cwd: '/',
    env: { PATH: `/usr/bin:/bin:${process.env.PATH}` },
    stdio: ['pipe', 'ignore', 'ignore'],
    detached: true,
  });
}
