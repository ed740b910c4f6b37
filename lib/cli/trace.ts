import { access, constants, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { InvalidArgumentError, Option, type Command } from 'commander';
import { messageOf, WatchGpuError } from '../contract/error';
import { PRECISIONS, type Precision } from '../contract/job';
import { dryRun, type DryRunTrace } from '../dry-run';
import { estimate } from '../estimate/estimate';
import { printable } from '../report/text';
import { traceModel, type Trace, type TraceInput } from '../trace';
import { addDryRunFlags, showingDryRun, wordsAfterDashes, type DryRunFlags } from './dry-run';
import { gpuFrom, numeric } from './job-flags';
import { print, printJson, tell } from './output';
import { showingProgress } from './trace-progress';

interface TraceFlags extends DryRunFlags {
  batchSize?: number;
  gpu?: string;
  gpus?: number;
  input?: TraceInput[];
  batch?: string;
  loss?: string;
  precision?: Precision[];
  sequenceLength?: number;
  python?: string;
  output?: string;
  json?: boolean;
}

const EXAMPLES = `
Examples:
  watchgpu trace net.py:build --input 3,192,192 --output net.json
  watchgpu trace lm.py:build --input input_ids=512:int64 --input labels=512:int64 --output lm.json
  watchgpu trace --output train.json -b 32 -- python train.py --batch-size {batch}
  watchgpu estimate net.json --batch-size 32 --gpu T4`;

const FOR_MODELS = ['input', 'batch', 'loss', 'precision', 'sequenceLength', 'python'];
const FOR_COMMANDS = ['batchSize', 'gpu', 'gpus', 'timeout', 'showOutput'];

export function defineTrace(program: Command): void {
  const command = program
    .command('trace')
    .description('record any PyTorch model or training command once, with no GPU, for estimate and run')
    .usage('[options] <file:function>\n       watchgpu trace [options] -- <command...>')
    .argument('<file:function>', 'a Python function or class that returns an nn.Module')
    .argument('[command...]', 'or after --, a training command, whose first steps are run')
    .option(
      '-i, --input <[name=]shape[:dtype]>',
      'an argument of the model, without the batch dimension; repeat it',
      input,
    )
    .addOption(new Option('--batch <function>', 'makes the arguments, given a batch size').conflicts('input'))
    .option('--loss <function>', 'computes the loss, given the model and the arguments')
    .option('--precision <kinds>', `only some of ${PRECISIONS.join(',')}`, listOf)
    .option('--sequence-length <tokens>', 'which size of the inputs is the sequence, if they are not token ids', Number)
    .option('--python <path>', 'the Python that you train with')
    .option('-o, --output <file.json>', 'where to write the trace', jsonPath)
    .option('--json', 'print what traceModel() or dryRun() returns')
    .option('-b, --batch-size <count>', "for a command's {batch}", numeric)
    .option('--gpu <name|size>', 'the GPU that a command believes in')
    .option('--gpus <count>', 'how many of them it sees', numeric);
  addDryRunFlags(command).addHelpText('after', EXAMPLES).action(runTrace);
}

async function runTrace(build: string, _rest: unknown, flags: TraceFlags, command: Command): Promise<void> {
  const { input: inputs, batch, output } = flags;
  const json = flags.json ?? command.parent!.opts<TraceFlags>().json;
  const words = wordsAfterDashes();
  const isCommand = words.length > 1 || (words.length === 1 && !inputs && batch === undefined);
  if (command.args.length > (isCommand ? words.length : 1))
    command.error('error: too many arguments; give either file:function, or a training command after --');
  const stranger = command.options.find(
    (option) =>
      (isCommand ? FOR_MODELS : FOR_COMMANDS).includes(option.attributeName()) && option.attributeName() in flags,
  );
  if (stranger) command.error(`error: ${stranger.long} is ${isCommand ? 'not' : 'only'} for a command after --`);
  if (!isCommand && !inputs && batch === undefined) command.error('error: describe the batch with --input or --batch');
  if (output === undefined && !json) command.error('error: name the trace file with --output');
  if (output !== undefined) await writing(output, access(dirname(output), constants.W_OK));

  const trace = await (isCommand ? traceOfCommand(words, flags) : traceOfModel(build, flags));
  if (output !== undefined) await writing(output, writeFile(output, `${JSON.stringify(trace)}\n`));
  if (json) return printJson(trace);
  const { parameters } = estimate({ model: { trace }, batchSize: 'runs' in trace ? trace.runs[0]!.batchSize : 1 });
  print([{ text: printable(`Wrote ${output}: ${trace.name}, ${parameters.toLocaleString('en-US')} parameters.`) }]);
}

async function traceOfModel(build: string, flags: TraceFlags): Promise<Trace> {
  const { input: inputs, batch, loss, precision: precisions, sequenceLength, python } = flags;
  const trace = await showingProgress(build, (hooks) =>
    traceModel(build, { inputs, batch, loss, precisions, sequenceLength, python, ...hooks }),
  );
  for (const [precision, reason] of Object.entries(trace.failures)) tell(`${precision} is left out. ${reason}`);
  return trace;
}

async function traceOfCommand([command, ...args]: string[], flags: TraceFlags): Promise<DryRunTrace> {
  const { batchSize, gpus } = flags;
  const gpu = await gpuFrom(flags.gpu, undefined);
  return showingDryRun(flags, (hooks) => dryRun({ command: command!, args, batchSize, gpu, gpus, ...hooks }));
}

async function writing(path: string, work: Promise<void>): Promise<void> {
  await work.catch((cause: unknown) => {
    throw new WatchGpuError('trace-failed', `${path} cannot be written: ${messageOf(cause)}.`, { cause });
  });
}

/** A label has no shape beside the batch, so it is only `:int64`. */
function input(text: string, earlier: TraceInput[] = []): TraceInput[] {
  const match = /^(?:(\w+)=)?[[(]?((?:\d+[,x×])*\d*)[\])]?(?::(?:torch\.)?(\w+))?$/i.exec(
    text.replace(/\s*([=,x×:])\s*/g, '$1').trim(),
  );
  if (!match || text.trim() === '') throw new InvalidArgumentError('It must be like 3,224,224 or input_ids=512:int64.');
  const [, name, sizes = '', dtype] = match;
  return [...earlier, { shape: (sizes.match(/\d+/g) ?? []).map(Number), dtype: dtype?.toLowerCase(), name }];
}

function listOf(text: string, earlier: string[] = []): string[] {
  return [...earlier, ...text.split(',').map((item) => item.trim().toLowerCase())];
}

/** `estimate` knows a file by its ending, and this keeps the model's source from being overwritten. */
function jsonPath(path: string): string {
  if (!/\.json$/i.test(path)) throw new InvalidArgumentError('It must end in .json.');
  return path;
}
