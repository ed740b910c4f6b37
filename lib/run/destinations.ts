// Where the job's two streams go, and what is said when they do not arrive.
import { fstatSync } from 'node:fs';
import { messageOf } from '../contract/error';
import type { JobWarning } from '../contract/run';
import type { RunOptions } from './options';

export type Outputs = Pick<RunOptions, 'stdout' | 'stderr'>;

export const OUTPUT_LOST = 'output-lost';

/** As on a terminal, or under `2>&1`. Only one pipe for both keeps their order. */
export function isOneDestination({ stdout = process.stdout, stderr = process.stderr }: Outputs): boolean {
  const file = fileOf(stdout);
  return stdout === stderr || (file !== null && file === fileOf(stderr));
}

export function reachesTerminal({ stdout = process.stdout, stderr = process.stderr }: Outputs): boolean {
  return isTerminal(stdout) || isTerminal(stderr);
}

export function isTerminal(output: Outputs['stdout']): boolean {
  return (output as Partial<NodeJS.WriteStream>).isTTY === true;
}

/** A reader that leaves, as `head` does, has had all that it wanted. */
export function hasReaderLeft(error: unknown): boolean {
  return error === undefined || ['EPIPE', 'ECONNRESET'].includes((error as NodeJS.ErrnoException).code ?? '');
}

/** With no `error`, the destination was closed. */
export function lossWarning(stream: string, error: unknown): JobWarning {
  return hasReaderLeft(error)
    ? { code: 'output-closed', message: `Nothing reads the job's ${stream} any more. The job goes on without it.` }
    : { code: OUTPUT_LOST, message: `Some of the job's ${stream} is lost (${messageOf(error)}). The job goes on.` };
}

function fileOf(output: Outputs['stdout']): string | null {
  try {
    const { dev, ino } = fstatSync((output as { fd?: number }).fd!, { bigint: true });
    return `${dev}:${ino}`;
  } catch {
    return null;
  }
}
