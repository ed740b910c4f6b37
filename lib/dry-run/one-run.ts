// Runs the command once under python/watchgpu_dry, and reads its answer.
import { readFile, stat } from 'node:fs/promises';
import { delimiter, join } from 'node:path';
import { parseJson } from '../contract/schemas';
import { GiB } from '../contract/units';
import type { Chip } from '../estimate/gpus';
import type { Run } from '../estimate/models/trace/dry-run/format';
import { LARGEST_TRACE_BYTES, oversizeError } from '../estimate/models/trace/read';
import { targetOf } from '../estimate/target';
import { pythonFolder } from '../telemetry/python-folder';
import { nameOf } from './command';
import { runConfined } from './confined';
import { failureOf, type Refusal } from './failure';
import type { DryRunOptions, DryRunProgress } from './options';

/** `batchSizes` are what the batch may have been, going by the loader or the model's input. The likeliest is first. */
export interface Seen {
  run: Omit<Run, 'batchSize'>;
  batchSizes: number[];
}

const TIME_LIMIT_MS = 600_000;
const PROGRESS_MS = 250;
/** An RTX 3090's, like the chip that stands for an unknown one. */
const USUAL_BYTES = 24 * GiB;

export function believedGpu(gpu: DryRunOptions['gpu']): Chip & { name: string; totalBytes: number } {
  const { name, chip, availableBytes, takenBytes } = targetOf(gpu);
  const { capability, multiprocessors } = chip;
  const totalBytes = Math.round(availableBytes === null ? USUAL_BYTES : availableBytes + takenBytes);
  return { name: name ?? 'an unnamed GPU', totalBytes, capability, multiprocessors };
}

export async function runOnce(
  words: readonly string[],
  options: DryRunOptions,
  which: Pick<DryRunProgress, 'run' | 'batchSize'>,
): Promise<Seen> {
  const { cwd, env = {}, gpus = 1, timeoutMs = TIME_LIMIT_MS, signal, onOutput, onProgress, onWarning } = options;
  const gpu = believedGpu(options.gpu);
  const ownPath = 'PYTHONPATH' in env ? env.PYTHONPATH : process.env.PYTHONPATH;
  let folder: string | undefined;
  const variables = (scratch: string): NodeJS.ProcessEnv => ({
    ...env,
    PYTHONPATH: [join(pythonFolder(), 'dry_run'), ownPath].filter(Boolean).join(delimiter),
    PYTHONUNBUFFERED: '1',
    // TorchScript would run out of sight, and cannot compile the functions that stand in for torch's.
    PYTORCH_JIT: '0',
    WATCHGPU_DRY_RUN: JSON.stringify({ folder: (folder = scratch), gpu, gpus }),
  });

  const read = (name: string): Promise<string> => readFile(join(folder!, `${name}.json`), 'utf8').catch(() => '');
  const failing = new AbortController();
  let [told, isOver] = ['', false];
  const tell = async (): Promise<void> => {
    const text = folder === undefined ? '' : await read('progress');
    if (text === '' || text === told || isOver) return;
    onProgress?.({ ...which, ...(parseJson((told = text)) as { stage: 'building' }) });
  };
  onProgress?.({ ...which, stage: 'starting' });
  const timer = onProgress && setInterval(() => void tell().catch((error) => failing.abort(error)), PROGRESS_MS);
  const stop = AbortSignal.any([failing.signal, ...(signal ? [signal] : [])]);
  const launch = { command: words[0]!, args: words.slice(1), cwd, env: variables, timeoutMs, onOutput, onWarning };
  try {
    return await runConfined({ ...launch, signal: stop }, async (end) => {
      const size = (await stat(join(end.scratch, 'answer.json')).catch(() => null))?.size ?? 0;
      if (size > LARGEST_TRACE_BYTES) throw oversizeError('The trace');
      const answer = parseJson(await read('answer')) as (Refusal & Partial<Seen> & { hasEnded?: boolean }) | null;
      if (answer?.run && (!answer.hasEnded || end.exitCode === 0)) return answer as Seen;
      throw failureOf(nameOf(words), answer, end, (await read('progress')) !== '');
    });
  } catch (error) {
    throw failing.signal.aborted ? failing.signal.reason : error;
  } finally {
    isOver = true;
    clearInterval(timer);
  }
}
