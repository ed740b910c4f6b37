// Changes that only the trainers of language models have a switch for. Each is null where it does not apply.
import { USUAL_LORA_RANK } from '../defaults';
import type { Chip } from '../gpus';
import type { Setup } from '../setup';
import { FIRST_BF16, mayBeLanguageModel, type Change } from './changes';

export function smallerOptimizer(setup: Setup): Change | null {
  if (!canSet(setup, 'optimizer') || !['adam', 'adamw'].includes(setup.settings.optimizer)) return null;
  return { id: 'smaller-optimizer', text: 'use 8-bit AdamW', job: { optimizer: 'adamw-8bit' } };
}

/** DeepSpeed runs the optimizer on the host. Without sharding, bitsandbytes pages its state there. */
export function optimizerOnHost(setup: Setup): Change | null {
  const { optimizer, sharding, zero, offload } = setup.settings;
  if (offload.includes('optimizer')) return null;
  if (zero && canSet(setup, 'offload')) {
    return { id: 'offload', text: 'offload the optimizer to host RAM', job: { offload: [...offload, 'optimizer'] } };
  }
  if (sharding || !canSet(setup, 'optimizer') || !optimizer.startsWith('adam')) return null;
  const text = 'use 8-bit AdamW that pages its state to host RAM';
  return { id: 'paged-optimizer', text, job: { optimizer: 'paged-adamw-8bit' } };
}

export function fusedLoss(setup: Setup): Change | null {
  if (setup.settings.loss !== 'full' || !canSet(setup, 'loss')) return null;
  return { id: 'fused-loss', text: 'use a fused loss', job: { loss: 'fused' } };
}

/** Weights that are trained need bf16's range. */
export function halfWeights(
  setup: Setup,
  { capability }: Chip,
  areFrozen = setup.settings.lora !== null,
): Change | null {
  const { settings, model } = setup;
  const precision = capability >= FIRST_BF16 ? 'bf16' : 'fp16';
  if (!canSet(setup, 'precision') || settings.zero || ['fp16', 'bf16'].includes(settings.precision)) return null;
  if ((precision === 'fp16' && !areFrozen) || model.traced?.precisions.includes(precision) === false) return null;
  const weights = settings.quantization ? 'the weights that are not quantized' : 'the weights';
  return { id: 'half-weights', text: `load ${weights} in ${precision}`, job: { precision } };
}

/** Over the GPUs that the job has, or over this many. */
export function sharding(setup: Setup, gpus = setup.settings.gpus): Change | null {
  const { settings } = setup;
  if (gpus === 1 || !canSet(setup, 'sharding')) return null;
  const next = settings.zero ? 'zero3' : 'fsdp';
  const way = next === 'fsdp' ? 'FSDP' : 'ZeRO stage 3';
  // Under mixed precision, accelerate widens the weights that FSDP trains.
  const isWidened = next === 'fsdp' && settings.sharding === null && settings.autocast && !settings.lora;
  const job: Change['job'] = {
    sharding: next,
    ...(isWidened && { precision: settings.precision === 'fp16' ? 'amp-fp16' : 'amp-bf16' }),
  };
  if (gpus !== settings.gpus) {
    return {
      id: 'more-gpus',
      text: `shard the model over ${gpus} such GPUs with ${way}`,
      job: { gpus, ...job },
    };
  }
  const text = `shard the model over the ${gpus} GPUs with ${way}`;
  return settings.sharding === next ? null : { id: 'sharding', text, job };
}

export function lora({ settings, model, profile }: Setup): Change | null {
  if (settings.lora || !model.lora || !profile.flags.lora) return null;
  const text = `train only LoRA adapters of rank ${USUAL_LORA_RANK}`;
  return { id: 'lora', text, job: { lora: { rank: USUAL_LORA_RANK } } };
}

/** It takes LoRA too. */
export function quantization(setup: Setup): Change | null {
  if (!setup.model.lora || !canSet(setup, 'quantization') || ![null, 'int8'].includes(setup.settings.quantization))
    return null;
  return { id: 'qlora', text: 'quantize the frozen weights to 4 bits (QLoRA)', job: { quantization: 'nf4-double' } };
}

function canSet(setup: Setup, option: keyof Setup['profile']['flags']): boolean {
  return mayBeLanguageModel(setup) && setup.profile.flags[option] !== undefined;
}
