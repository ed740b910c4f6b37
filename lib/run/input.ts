// Whether a later attempt can have the input that the first had. We never read it ourselves: what the job leaves of a
// pipe belongs to the next command, as in `ls | while read name; do watchgpu run …; done`.
import { spawnSync } from 'node:child_process';
import { accessSync, constants, fstatSync } from 'node:fs';
import { open, type FileHandle } from 'node:fs/promises';
import { messageOf, WatchGpuError } from '../contract/error';
import { KiB } from '../contract/units';
import { succeeds } from '../estimate/usable';
import { loadAddon } from '../telemetry/addon-loader';
import { numberAfter, readKernelFile } from '../telemetry/proc-files';
import type { RunOptions } from './options';

export interface JobInput {
  /** Why another attempt would not get the same input. Null if it would. */
  obstacle(): string | null;
  /** For an attempt that cannot simply inherit it. */
  reopen?(): Promise<FileHandle | undefined>;
}

const REPEATABLE: JobInput = { obstacle: () => null };
const OWN_STDIN = '/proc/self/fd/0';
const IS_WINDOWS = process.platform === 'win32';
const NO_INPUT = `If the job needs no input, run it with <${IS_WINDOWS ? 'NUL' : '/dev/null'} (stdin: 'ignore').`;
const WAS_READ =
  'The job has read from its stdin, a pipe, so another attempt would not get the same input. Give it from a file.';
const CANNOT_TELL = `The job may have read its stdin, so another attempt might not get the same input. ${NO_INPUT}`;
/** With no time to wait, it takes nothing, and succeeds if there is input or the end of it. Older shells always fail. */
const IS_IDLE = '((BASH_VERSINFO >= 4)) && ! read -t 0';

/** Call it before the first attempt. */
export function jobInput({ stdin, retries, resume }: RunOptions): JobInput {
  if (stdin === 'ignore' || !(retries || resume) || !succeeds(() => fstatSync(0))) return REPEATABLE;
  const stats = fstatSync(0);
  // A terminal, or /dev/null.
  if (stats.isCharacterDevice()) return REPEATABLE;
  if (IS_WINDOWS) return { obstacle: () => CANNOT_TELL };
  return stats.isFile() ? fileInput() : pipeInput();
}

function fileInput(): JobInput {
  const position = (): number | null => numberAfter('pos', readKernelFile('/proc/self/fdinfo/0'));
  const start = position();
  if (start === null) return { obstacle: () => CANNOT_TELL };
  const isUnread = (): boolean => position() === start;
  return {
    obstacle: () => (isUnread() || succeeds(() => accessSync(OWN_STDIN, constants.R_OK)) ? null : CANNOT_TELL),
    reopen: async () => (isUnread() ? undefined : reopenAt(start)),
  };
}

/** Node has no seek. */
async function reopenAt(position: number): Promise<FileHandle> {
  const skipped = Buffer.alloc(64 * KiB);
  let file: FileHandle | undefined;
  try {
    file = await open(OWN_STDIN);
    for (let left = position, count = 1; left > 0 && count > 0; left -= count)
      count = (await file.read(skipped, 0, Math.min(left, skipped.length))).bytesRead;
    return file;
  } catch (cause) {
    await file?.close();
    throw new WatchGpuError('spawn-failed', `The job's stdin cannot be read again: ${messageOf(cause)}`, { cause });
  }
}

function pipeInput(): JobInput {
  const reads = (): number | null => loadAddon().addon?.countInputReads() ?? null;
  const before = reads();
  // A program that reads its own stdin never meant it for the job.
  if (before !== null) return { obstacle: () => (reads() === before || process.stdin.bytesRead > 0 ? null : WAS_READ) };
  const wasIdle = isIdle();
  return { obstacle: () => (wasIdle && isIdle() ? null : CANNOT_TELL) };
}

/** Open and empty, as orchestrators, ssh and CI leave it. */
function isIdle(): boolean {
  return spawnSync('/bin/bash', ['--norc', '-c', IS_IDLE], { env: {}, stdio: [0, 'ignore', 'ignore'] }).status === 0;
}
