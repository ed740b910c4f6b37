// The flags that describe a job, and the GPU to hold it against.
import { InvalidArgumentError, Option, type Command } from 'commander';
import { defined } from '../contract/defined';
import type { Gpu, Observation } from '../contract/estimate';
import {
  ATTENTIONS,
  HEADS,
  LOSSES,
  OFFLOADS,
  OPTIMIZERS,
  PRECISIONS,
  QUANTIZATIONS,
  SHARDINGS,
  type Job,
  type Lora,
} from '../contract/job';
import { TRAINERS } from '../trainers';
import { GiB, MiB } from '../contract/units';
import { load } from '../launch/load-job';
import { readGpus } from '../watch/read-gpus';

export interface JobFlags extends Omit<Partial<Job>, 'model' | 'lora'> {
  loraRank?: number;
  loraTargets?: string[];
  loraDropout?: number;
}

export function addJobFlags(command: Command, { takesAuto = false } = {}): Command {
  const choice = (flags: string, description: string, choices: readonly string[]): Option =>
    new Option(flags, description).choices(choices);
  return command
    .option(
      '-b, --batch-size <count>',
      `samples a step on each GPU${takesAuto ? ', or auto: the largest that fits, by the estimate or a dry run' : ''}`,
      (text) => (takesAuto && text === 'auto' ? text : numeric(text)),
    )
    .option('--image-size <pixels>', 'one side, or HEIGHTxWIDTH', imageSize)
    .option('--sequence-length <tokens>', 'the longest sequence of a batch', numeric)
    .option('--classes <count>', 'classes to tell apart', numeric)
    .option('--labels-per-image <mean>', "objects in an image of a detector's data set", numeric)
    .addOption(choice('--trainer <name>', 'what runs the loop', TRAINERS))
    .addOption(choice('--head <task>', "a transformer's task", HEADS))
    .addOption(choice('--precision <kind>', 'amp is mixed precision', PRECISIONS))
    .option('--autocast', 'autocast is on although the weights are in half precision')
    .option('--no-autocast', 'it is off')
    .addOption(choice('--quantization <kind>', "bitsandbytes', for QLoRA", QUANTIZATIONS))
    .addOption(choice('--loss <kind>', "a language model's; fused is Liger's", LOSSES))
    .addOption(choice('--optimizer <name>', 'the optimizer', OPTIMIZERS))
    .addOption(choice('--attention <kind>', 'how attention is computed', ATTENTIONS))
    .option('--checkpointing', 'gradient checkpointing is on')
    .option('--no-checkpointing', 'it is off')
    .option('--gradient-accumulation <steps>', 'batches an optimizer step', numeric)
    .option('--lora-rank <rank>', 'train LoRA adapters only', numeric)
    .option('--lora-targets <names>', 'the layers to adapt, separated by commas', list)
    .option('--lora-dropout <share>', "the adapters' dropout", numeric)
    .option('--frozen <paths>', 'modules that are not trained, separated by commas', list)
    .option('--gpus <count>', 'more than one means DDP, unless --sharding is given', numeric)
    .addOption(choice('--sharding <kind>', 'how the GPUs share the model', SHARDINGS))
    .option('--fsdp-version <number>', '1 or 2', numeric)
    .option('--offload <parts>', `what stays in host RAM, of ${OFFLOADS.join(', ')}`, list)
    .option('--workers <count>', "the data loader's workers", numeric)
    .option('--pin-memory', 'the data loader pins batches')
    .option('--no-pin-memory', 'it does not')
    .option('--cudnn-benchmark', 'cudnn.benchmark is on')
    .option('--no-cudnn-benchmark', 'it is off')
    .option('--expandable-segments', "the allocator's expandable_segments is on")
    .option('--max-split-size-mb <size>', "the allocator's max_split_size_mb", numeric)
    .option('--torch-version <version>', 'such as 2.4')
    .option('--transformers-version <version>', 'such as 4.57');
}

export function jobFrom({ loraRank, loraTargets, loraDropout, ...flags }: JobFlags): Partial<Job> {
  const lora = defined({ rank: loraRank, targets: loraTargets, dropout: loraDropout }) as Lora;
  return { ...flags, ...(Object.keys(lora).length > 0 && { lora }) };
}

/** For the commands that take `--model`, none of which waits for the Hub. */
export async function describedJob(model: string | undefined, flags: JobFlags): Promise<Partial<Job>> {
  if (model === undefined) return jobFrom(flags);
  const { job, failure } = await load(model, { job: jobFrom(flags), env: { ...process.env, HF_HUB_OFFLINE: '1' } });
  if (failure) throw failure;
  return job;
}

/** A name or a size for `--gpu`; one of this machine's, as it is now, for `--device`. */
export async function gpuFrom(gpu: string | undefined, device: string | undefined): Promise<Gpu | undefined> {
  if (device !== undefined) return (await readGpus({ devices: [device] }))[0];
  return gpu === undefined ? undefined : cardOf(gpu);
}

function cardOf(text: string): Gpu {
  const totalBytes = sizeOf(text);
  return totalBytes === null ? text : { totalBytes };
}

/** `BATCH=fit`, `BATCH=oom`, or `BATCH=SIZE` as nvidia-smi showed it; then `@CARD` if that was another. */
export function observation(text: string, earlier: Observation[] = []): Observation[] {
  const [, batch = '', result = '', card] = /^([^=]*)=([^@]*)(?:@(.+))?$/s.exec(text) ?? [];
  const finding = result.trim().toLowerCase();
  const deviceBytes = sizeOf(finding);
  const run = { job: { batchSize: Number(batch) }, ...(card && { gpu: cardOf(card.trim()) }) };
  if (deviceBytes !== null) return [...earlier, { ...run, deviceBytes }];
  if (finding === 'fit' || finding === 'oom') return [...earlier, { ...run, outcome: finding }];
  throw new InvalidArgumentError('It must be like 2=fit, 4=oom, 2=9.5GiB or 2=fit@T4.');
}

/** GB and MB are binary, as in the names of cards and in nvidia-smi. */
function sizeOf(text: string): number | null {
  const size = /^(\d+(?:\.\d+)?) ?([gm])i?b?$/i.exec(text.trim());
  return size && Math.round(Number(size[1]) * (size[2]!.toLowerCase() === 'g' ? GiB : MiB));
}

function list(text: string): string[] {
  return text.split(',').map((item) => item.trim());
}

function imageSize(text: string): Job['imageSize'] {
  const sides = text.split(/[x×,]/i).map(numeric);
  return sides.length === 1 ? sides[0] : (sides as [number, number]);
}

/** The library checks the range. */
export function numeric(text: string): number {
  if (text.trim() === '' || Number.isNaN(Number(text))) throw new InvalidArgumentError('It must be a number.');
  return Number(text);
}
