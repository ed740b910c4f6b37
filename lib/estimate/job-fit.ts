// Options that a model has no use for, or that do not go together. None that changes the answer is dropped in silence.
import { WatchGpuError } from '../contract/error';
import type { Job } from '../contract/job';
import { outOfRange } from '../contract/misuse';
import type { Model } from './models/model';
import type { Settings } from './settings';

const MODEL_OPTIONS = ['imageSize', 'sequenceLength', 'classes', 'labelsPerImage', 'head', 'attention'] as const;
const TRACED_IN = ['imageSize', 'sequenceLength'] as const;

export function ignoredOptions(job: Job, model: Model): string[] {
  const ignored: string[] = MODEL_OPTIONS.filter((name) => job[name] !== undefined && !(name in model.defaults));
  if (job.checkpointing && !model.hasCheckpoints) ignored.push('checkpointing');
  if (job.lora && !model.lora) ignored.push('lora');
  if (job.loss && (job.head ?? model.defaults.head) !== 'causal-lm') ignored.push('loss');
  if (job.autocast !== undefined && job.precision && !['fp16', 'bf16'].includes(job.precision))
    ignored.push('autocast');
  if (job.transformersVersion && !model.checkpoint) ignored.push('transformersVersion');
  if (job.zero && !job.sharding?.startsWith('zero')) ignored.push('zero');
  if (job.fsdpVersion && job.sharding !== 'fsdp') ignored.push('fsdpVersion');
  return ignored;
}

/** What would have changed the figures, had the model allowed for it. */
export function caveatsOf(job: Job, model: Model, ignored: readonly string[]): string[] {
  const weighty = [
    'checkpointing',
    'lora',
    ...(job.loss === 'full' ? [] : ['loss']),
    ...(model.traced ? ['attention', 'classes', 'head'] : []),
  ];
  return [...(job.unmodelled ?? []), ...(model.caveats ?? []), ...ignored.filter((name) => weighty.includes(name))];
}

export function checkFits(job: Job, { head, quantization, sharding, offload }: Settings, model: Model): void {
  if (head !== null && !model.heads?.includes(head)) {
    throw outOfRange('head', `one of ${model.heads?.join(', ')} for ${model.name}`, head);
  }
  const fixed = TRACED_IN.find(
    (name) => !(name in model.defaults) && model.traced?.isMadeAt({ [name]: job[name] }) === false,
  );
  if (fixed)
    throw outOfRange(
      fixed,
      'left out, as this trace holds only the size that it was made at; trace again for another',
      job[fixed],
    );
  if (quantization && !model.lora) {
    throw outOfRange(
      'quantization',
      `left out, as ${model.name} has no linear layers that it is modelled on`,
      quantization,
    );
  }
  if (offload.includes('parameters') && sharding !== 'zero3' && sharding !== 'fsdp') {
    throw outOfRange('offload', "without 'parameters', unless sharding is zero3 or fsdp", offload.join(', '));
  }
  const method = model.checkpoint?.foreignQuantization;
  if (method !== undefined && !job.quantization) {
    throw new WatchGpuError(
      'bad-config',
      `The config's quantization_config is of ${method}, which is not modelled. Give quantization (nf4 is near other 4-bit methods, int8 near 8-bit ones), or the config of the unquantized model.`,
    );
  }
}
