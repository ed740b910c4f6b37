import { basename } from 'node:path';
import { Option, type Command } from 'commander';
import type { Job } from '../contract/job';
import { MEMORY_UNITS, type MemoryUnit } from '../contract/recording';
import { PLATFORMS, type Platform } from '../contract/source';
import { replayPage } from '../report/html/replay-page';
import { replayView } from '../report/replay-view';
import { readRecording } from '../replay';
import { wholeNumber } from './flags';
import { htmlOption, writeReport } from './html-report';
import { addJobFlags, describedJob, gpuFrom, type JobFlags } from './job-flags';
import { print, printJson } from './output';

interface ReplayFlags extends JobFlags {
  columns?: string;
  memoryColumn?: string;
  memoryUnit?: MemoryUnit;
  timeColumn?: string;
  interval?: number;
  gpuCount?: number;
  gpu?: string;
  platform?: Platform;
  epochs?: number;
  run?: number;
  model?: string;
  json?: boolean;
  html?: string;
}

export function defineReplay(program: Command): void {
  const command = program
    .command('replay')
    .description('run a recording through the watcher, and print what it would have said and when')
    .argument('[file]', 'from --record, nvidia-smi, gpustat, W&B or a trainer; without it, or with -, stdin')
    .option('--columns <names>', 'for a file with no header: the list that --query-gpu was given')
    .option('--memory-column <name>', "for any CSV or JSON: what holds GPU memory; * stands for each GPU's index")
    .addOption(new Option('--memory-unit <unit>', 'where the name does not say it').choices(MEMORY_UNITS))
    .option('--time-column <name>', 'what holds the time, where its name is unusual')
    .option('-i, --interval <ms>', 'time between readings, for a file with no clock', wholeNumber(86_400_000))
    .option('--gpu-count <count>', 'how many GPUs take turns in rows with no index', wholeNumber(1024))
    .option('--gpu <name|size>', 'such as T4 or 24GB, if the file does not give its size')
    .addOption(new Option('--platform <name>', 'where the job ran').choices(PLATFORMS))
    .option('--epochs <count>', 'how many epochs were planned', wholeNumber(1e9))
    .option('--run <number>', 'one of the runs appended to a --record file, from 1', wholeNumber(1e9))
    .option('--model <model>', 'as for estimate, with --batch-size: names the batch that would fit');
  addJobFlags(command)
    .option('--json', 'print what readRecording() returns')
    .addOption(htmlOption())
    .addHelpText(
      'after',
      '\nExamples:\n  watchgpu replay run.jsonl\n  watchgpu replay gpu.csv --columns timestamp,index,memory.used,memory.total\n  watchgpu replay tensorboard.csv --memory-column Value --memory-unit GiB',
    )
    .action(runReplay);
}

async function runReplay(file: string | undefined, flags: ReplayFlags, command: Command): Promise<void> {
  const { columns, memoryColumn, memoryUnit, timeColumn, interval, gpuCount, ...others } = flags;
  const { gpu, platform, epochs, run, model, json, html, ...jobFlags } = others;
  if (file === undefined && process.stdin.isTTY) command.error('error: name a recording, or pipe one in');
  const describesJob = model !== undefined || Object.keys(jobFlags).length > 0;
  if (describesJob && (model === undefined || flags.batchSize === undefined)) {
    command.error('error: a job needs both --model and --batch-size');
  }
  const path = file === '-' ? undefined : file;
  const recording = await readRecording(path ?? process.stdin, {
    columns,
    memoryColumn,
    memoryUnit,
    timeColumn,
    intervalMs: interval,
    gpuCount,
    gpu: await gpuFrom(gpu, undefined),
    platform,
    totalEpochs: epochs,
    run,
    job: model === undefined ? undefined : ((await describedJob(model, jobFlags)) as Job),
  });
  if (json ?? command.parent!.opts<ReplayFlags>().json) printJson(recording);
  else print(replayView(recording));
  if (html !== undefined) await writeReport(html, replayPage(basename(path ?? 'stdin'), recording));
}
