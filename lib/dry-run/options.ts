import * as v from 'valibot';
import type { Gpu } from '../contract/estimate';
import { CALLBACK, check, CHECKED_LATER, checkOptions, numberIn, PATH, SIGNAL, TIME_LIMIT } from '../contract/misuse';
import { isRecord } from '../contract/schemas';
import { LARGEST_BATCH } from '../estimate/job-check';

/** `run` counts from 1. `steps` of the optimizer are done, and `passes` since the last. */
export type DryRunProgress = { run: number; batchSize: number | null } & (
  { stage: 'starting' | 'building' | 'validating' } | { stage: 'training'; steps: number; passes: number }
);

export interface DryRunOptions {
  command: string;
  /** They may hold `{batch}`. */
  args?: readonly string[] | undefined;
  cwd?: string | undefined;
  /** Added to this process's. */
  env?: Readonly<Record<string, string | undefined>> | undefined;
  /** For `{batch}`, or in place of the value of the command's own flag. */
  batchSize?: number | undefined;
  /** The one that the script believes in. Default: one like an RTX 3090. */
  gpu?: Gpu | undefined;
  /** How many it sees. Default: 1, or as many as its launcher starts processes. */
  gpus?: number | undefined;
  /** For each run. Default: ten minutes. */
  timeoutMs?: number | undefined;
  /** Gets what the command prints. */
  onOutput?: ((text: string) => void) | undefined;
  onProgress?: ((progress: DryRunProgress) => void) | undefined;
  /** Told what cannot be guaranteed on this machine. Default: a process warning. */
  onWarning?: ((message: string) => void) | undefined;
  signal?: AbortSignal | undefined;
}

const WORD = v.custom((word) => typeof word === 'string' && !word.includes('\0'), 'a string');
export const BATCH_SIZE = numberIn({ min: 1, max: LARGEST_BATCH, integer: true });

export function checkDryRunOptions(owner: string, options: DryRunOptions, more = {}): void {
  checkOptions(owner, options, {
    command: CHECKED_LATER,
    args: v.array(WORD, 'an array of strings'),
    cwd: PATH,
    env: v.pipe(v.custom(isRecord, 'an object'), v.record(v.string(), v.optional(WORD))),
    batchSize: BATCH_SIZE,
    gpu: CHECKED_LATER,
    gpus: numberIn({ min: 1, max: 1024, integer: true }),
    timeoutMs: TIME_LIMIT,
    onOutput: CALLBACK,
    onProgress: CALLBACK,
    onWarning: CALLBACK,
    signal: SIGNAL,
    ...more,
  });
  check('command', options.command, PATH);
}
