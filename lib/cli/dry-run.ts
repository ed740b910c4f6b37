// What `estimate --dry-run` and `trace -- COMMAND` share.
import { Option, type Command } from 'commander';
import type { Gpu } from '../contract/estimate';
import type { Job } from '../contract/job';
import type { DryRunOptions, DryRunProgress } from '../dry-run';
import { checkDryRunOptions } from '../dry-run/options';
import { Runs } from '../dry-run/runs';
import { estimate } from '../estimate/estimate';
import { checkPartialJob } from '../estimate/job-check';
import { checkOpenOptions } from '../estimate/recorded-setup';
import { numeric } from './job-flags';
import { tell } from './output';
import { StatusLine } from './status-line';

export interface DryRunFlags {
  timeout?: number;
  showOutput?: boolean;
}

type Hooks = Pick<DryRunOptions, 'timeoutMs' | 'onOutput' | 'onProgress' | 'onWarning'>;

export function addDryRunFlags(command: Command): Command {
  return command
    .addOption(new Option('--timeout <seconds>', 'the time limit of each dry run (default: 600)').argParser(numeric))
    .option('--show-output', 'show what the command prints in a dry run');
}

/** Commander drops the `--`. */
export function wordsAfterDashes(): string[] {
  const at = process.argv.indexOf('--');
  return at < 0 ? [] : process.argv.slice(at + 1);
}

export async function showingDryRun<Result>(
  flags: DryRunFlags,
  work: (hooks: Hooks) => Promise<Result>,
): Promise<Result> {
  const status = new StatusLine();
  const warned = new Set<string>();
  const hooks: Hooks = {
    timeoutMs: flags.timeout === undefined ? undefined : 1000 * flags.timeout,
    onOutput: flags.showOutput ? (text) => status.write(text) : undefined,
    onProgress(progress) {
      const run = `Dry run ${progress.run}${progress.batchSize === null ? '' : `, at batch size ${progress.batchSize}`}`;
      if (status.rewrites) status.show(`${run}: ${stageOf(progress)}`);
      else if (progress.stage === 'starting') tell(run);
    },
    onWarning(message) {
      status.erase();
      if (!warned.has(message)) tell(message);
      warned.add(message);
    },
  };
  return work(hooks).finally(() => status.erase());
}

/** One run answers whether it fits. More are made where the largest batch is wanted, or is the way out. */
export function jobFromDryRun(
  [command, ...args]: readonly string[],
  given: Partial<Job>,
  {
    gpu,
    needsBatches,
    needsAdvice,
    ...flags
  }: DryRunFlags & { gpu: Gpu | undefined; needsBatches: boolean; needsAdvice: boolean },
): Promise<{ job: Job; name: string }> {
  const { batchSize, gpus, ...rest } = given;
  checkPartialJob(given, 'job');
  checkOpenOptions(rest, {});
  return showingDryRun(flags, async (hooks) => {
    const options = { command: command!, args, batchSize, gpu, gpus, ...hooks };
    checkDryRunOptions('dryRun', options);
    const runs = new Runs(options);
    const job = (): Job => ({ ...rest, model: { trace: runs.trace }, batchSize: runs.batchSize });
    if (needsBatches) runs.checkCanSetBatch();
    await runs.first();
    const isShort = (): boolean => gpu !== undefined && estimate(job(), { gpu }).verdict !== 'fits';
    if (needsBatches || (needsAdvice && runs.canSetBatch && isShort())) {
      await runs.second();
      if (gpu !== undefined) await runs.third(gpu);
    }
    return { job: job(), name: runs.trace.name };
  });
}

function stageOf(progress: DryRunProgress): string {
  if (progress.stage === 'training') return `step ${progress.steps + 1}, pass ${progress.passes}`;
  return { starting: 'starting', building: 'loading the model and data', validating: 'looking for validation' }[
    progress.stage
  ];
}
