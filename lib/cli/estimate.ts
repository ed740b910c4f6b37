import { Option, type Command } from 'commander';
import type { Estimate, Observation } from '../contract/estimate';
import type { Job } from '../contract/job';
import { estimate } from '../estimate/estimate';
import { CARDS, fullName } from '../estimate/gpus';
import { findModel, modelNames } from '../estimate/models';
import type { Recorded } from '../estimate/models/model';
import { plan } from '../estimate/plan/plan';
import { load } from '../launch/load-job';
import { estimateView } from '../report/estimate-view';
import { estimatePage } from '../report/html/estimate-page';
import { addDryRunFlags, jobFromDryRun, wordsAfterDashes, type DryRunFlags } from './dry-run';
import { htmlOption, writeReport } from './html-report';
import { addJobFlags, gpuFrom, jobFrom, observation, type JobFlags } from './job-flags';
import { EXIT_BAD_NEWS, print, printJson } from './output';
import { withTrace } from './traced-job';

interface EstimateFlags extends JobFlags, DryRunFlags {
  dryRun?: boolean;
  model?: string;
  python?: string;
  gpu?: string;
  device?: string;
  observed?: Observation[];
  list?: 'models' | 'gpus';
  plan?: boolean;
  json?: boolean;
  html?: string;
}

const ONE_RUN = 'not known from one dry run; use --plan, with {batch} in the command';
const EXAMPLES = `
Examples:
  watchgpu estimate yolor_p6 --batch-size 8 --image-size 1280 --gpu T4
  watchgpu estimate axolotl.yml --gpu 4090
  watchgpu estimate --gpu 4090 -- trl sft --model_name_or_path Qwen/Qwen2.5-1.5B
  watchgpu estimate --dry-run --gpu T4 -b 32 -- python train.py --batch-size {batch}`;

export function defineEstimate(program: Command): void {
  const command = program
    .command('estimate')
    .description('say whether a training job fits, and what to change if it does not')
    .usage('[options] <model|file>\n       watchgpu estimate [options] -- <command...>')
    .argument('[model|file]', "a launch file; a model's name, hub name, file or folder; or its parameters, as in 363M")
    .argument('[command...]', 'after --, a training command, which is read and not run')
    .option('--dry-run', 'run the first steps of the command, with no GPU and without changing its files')
    .option('--model <model>', "in place of the file's or the command's")
    .option('--python <path>', 'the Python that you train with, for a config that is not built in')
    .option('--gpu <name|size>', 'such as T4, "RTX 3090" or 24GB')
    .addOption(
      new Option('-d, --device <index|uuid>', "one of this machine's GPUs, as full as it is now").conflicts('gpu'),
    )
    .option(
      '--observed <batch=result>',
      'a real run: 2=fit, 4=oom or 2=9.5GiB, then @CARD if another; repeat it',
      observation,
    );
  addDryRunFlags(addJobFlags(command))
    .addOption(new Option('--list <what>', 'print the known names').choices(['models', 'gpus']))
    .option('--json', 'print what estimate() returns')
    .option('--plan', 'with --json, print what plan() returns instead; with --dry-run, find the largest batch')
    .addOption(htmlOption())
    .addHelpText('after', EXAMPLES)
    .action(runEstimate);
}

async function runEstimate(_first: unknown, _rest: unknown, flags: EstimateFlags, command: Command): Promise<void> {
  const { gpu: gpuName, device, observed, list, plan: wantsPlan, json: isAskedHere, html, python, ...rest } = flags;
  const { dryRun, timeout, showOutput, ...jobFlags } = rest;
  const json = isAskedHere ?? command.parent!.opts<EstimateFlags>().json;
  if (list) {
    const names = list === 'models' ? modelNames() : CARDS.map(fullName);
    return json ? printJson(names) : print(names.map((text) => ({ text })));
  }
  checkDryRunFlags(flags, command);
  const read = dryRun ? null : await jobOf(command, jobFlags);
  const gpu = await gpuFrom(gpuName, device);
  const { job, name } = read
    ? { job: await withTrace(read.job, read.name, python), name: read.name }
    : await jobFromDryRun(wordsAfterDashes(), jobFrom(jobFlags), {
        ...{ gpu, timeout, showOutput, needsAdvice: !json || html !== undefined },
        needsBatches: Boolean(wantsPlan || observed),
      });
  const result = estimate(job, { gpu, observed });
  const needsPlan = (json && wantsPlan) || (result.verdict !== null && (!json || html !== undefined));
  const advice = needsPlan ? plan(job, { gpu: gpu!, observed }) : null;
  const isOneRun = recordedIn(job)?.holdsForAnyBatch === false;
  const subject = `${name} at batch size ${job.batchSize}`;
  if (json) printJson(wantsPlan ? advice : result);
  else print(estimateView(subject, result, advice, isOneRun ? ONE_RUN : undefined));
  if (html !== undefined) {
    const estimateAt = (batchSize: number): Estimate => estimate({ ...job, batchSize }, { gpu, observed });
    await writeReport(
      html,
      estimatePage({
        subject,
        batchSize: job.batchSize,
        estimate: result,
        plan: advice,
        estimateAt: isOneRun ? null : estimateAt,
      }),
    );
  }
  if (result.verdict === 'oom') process.exitCode = EXIT_BAD_NEWS;
}

function checkDryRunFlags(flags: EstimateFlags, command: Command): void {
  const { dryRun, timeout, showOutput, model, python, plan: wantsPlan, gpu, device } = flags;
  if (!dryRun) {
    if (timeout !== undefined || showOutput) command.error('error: --timeout and --show-output are for --dry-run');
    return;
  }
  const words = wordsAfterDashes();
  if (words.length === 0 || command.args.length > words.length || (model ?? python) !== undefined)
    command.error('error: --dry-run takes a training command after --, and no model or --python');
  if (wantsPlan && (gpu ?? device) === undefined) command.error('error: --plan needs --gpu or --device');
}

function recordedIn({ model }: Partial<Job>): Recorded | undefined {
  return typeof model === 'object' && 'trace' in model ? findModel(model).recorded : undefined;
}

/** `name` is what the verdict calls it. */
async function jobOf(
  command: Command,
  { model, ...flags }: JobFlags & { model?: string },
): Promise<{ job: Job; name: string }> {
  const { named, words } = operandsOf(command);
  if (named.length + Number(model !== undefined && words.length > 0) > 1)
    command.error('error: too many arguments; a training command goes after --');
  const from = words.length > 0 ? { command: words[0]!, args: words.slice(1) } : (named[0] ?? model);
  if (from === undefined) command.error("error: missing required argument 'model'");
  const override = words.length > 0 ? (named[0] ?? model) : model;
  const { job, failure } = await load(from, { job: { ...jobFrom(flags), ...(override && { model: override }) } });
  if (failure) throw failure;
  const source = typeof from === 'string' ? from : 'the command';
  if (job.model === undefined) command.error(`error: ${source} names no model; add --model`);
  job.batchSize ??= recordedIn(job)?.batchSize;
  if (job.batchSize === undefined) command.error("error: required option '--batch-size <count>' not specified");
  const name = typeof from !== 'string' && typeof job.model === 'string' ? job.model : source;
  return { job: job as Job, name };
}

/** Commander drops the `--`. One word after it is a model or a file, as after any program's. */
function operandsOf({ args }: Command): { named: string[]; words: string[] } {
  const after = wordsAfterDashes();
  const words = after.length > 1 ? after : [];
  return { named: args.slice(0, args.length - words.length), words };
}
