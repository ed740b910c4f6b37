// What the libraries do to a decoder that its user may not expect.
import { followsFormerNames, namesExpertParameter } from '../../../graph/bare-projection';
import { ALL_LINEAR } from '../../../graph/modules';
import type { Settings } from '../../../settings';
import { kernelOf } from './attention';
import { areFused } from './experts';
import type { Decoder, Experts } from './read';

export function notesOn(settings: Settings, model: Decoder): string[] {
  const { family, experts, heads, keyValueHeads } = model;
  const { lora, attention } = settings;
  const kernel = kernelOf(settings, model);
  return [
    kernel === 'sdpa' &&
      keyValueHeads < heads &&
      'Grouped-query sdpa is taken to run FlashAttention in half precision (Ampere or newer). In fp32, or on an older card with no padding mask, it keeps the scores, as eager does.',
    kernel !== attention && "sdpa cannot run this model's attention sinks, so attention is eager.",
    lora &&
      !family.loraTargets &&
      `PEFT has no default targets for this family; these are used: ${lora.targets.join(', ')}.`,
    ...(experts && areFused(settings, experts) ? notesOnFused(settings, experts) : []),
  ].filter((note) => typeof note === 'string');
}

function notesOnFused(settings: Settings, { separate, isRenamedByPeft }: Experts): (string | false | undefined)[] {
  const targets = settings.lora?.targets ?? [];
  const names = [ALL_LINEAR, 'gate_up_proj', 'down_proj', ...Object.values(separate?.mlp ?? {})];
  const aimsAtExperts = targets.some((target) => names.includes(target.split('.').at(-1)!));
  const isFollowed =
    isRenamedByPeft && followsFormerNames(settings) && targets.some((target) => target !== 'gate_up_proj');
  const areAdapted = aimsAtExperts && (isFollowed || targets.some(namesExpertParameter));
  return [
    settings.quantization !== null &&
      `The experts, which are most of the weights, are not quantized: bitsandbytes reaches only linear modules.${separate ? ' They were such modules in transformers 4 (transformersVersion 4.57).' : ''}`,
    areAdapted &&
      'LoRA on fused experts builds a whole copy of their weights in each layer, which only checkpointing frees. Targeting attention alone needs far less. PEFT before 0.19 passes over the experts.',
    aimsAtExperts &&
      !areAdapted &&
      'LoRA does not reach the fused experts. PEFT adapts them only with no dropout, and by their parameters (experts.gate_up_proj, experts.down_proj) or, from 0.19 and for Mixtral and Qwen3, their former names.',
  ];
}
