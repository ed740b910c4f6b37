// How a config says that its weights are stored.
import { isRecord } from '../../../contract/schemas';
import type { Model } from '../model';
import { ConfigReader } from './config-reader';

const PRECISIONS = new Map<unknown, 'fp16' | 'bf16'>([
  ['float16', 'fp16'],
  ['bfloat16', 'bf16'],
]);

/** What is never quantized, is small, or is no part of a text model. */
const USUALLY_SKIPPED = /head|embed|projector|merger|modality|vision|router|classifier|score|\bgate$/;

export function checkpointOf(config: ConfigReader): NonNullable<Model['checkpoint']> {
  const precision = PRECISIONS.get(config.raw('dtype') ?? config.raw('torch_dtype'));
  if (!config.raw('quantization_config')) return { precision };
  const stored = new ConfigReader(config.raw('quantization_config'));
  if (stored.flag('load_in_8bit', false)) return { precision, quantization: 'int8' };
  if (stored.flag('load_in_4bit', false)) {
    // The two 4-bit types take the same memory.
    const plain = stored.raw('bnb_4bit_quant_type') === 'nf4' ? 'nf4' : 'fp4';
    return { precision, quantization: stored.flag('bnb_4bit_use_double_quant', false) ? 'nf4-double' : plain };
  }
  const method = stored.raw('quant_method');
  // MXFP4 has no backward pass, so such weights are widened for training.
  if (method === 'mxfp4') return { precision: 'bf16' };
  return { precision, foreignQuantization: typeof method === 'string' ? method.slice(0, 40) : 'an unnamed method' };
}

/** Whether a quantized checkpoint leaves some of its layers wide, as unsloth's dynamic ones do. */
export function skipsLayers(config: ConfigReader): boolean {
  const stored = config.raw('quantization_config');
  const skipped = isRecord(stored) && stored['llm_int8_skip_modules'];
  return Array.isArray(skipped) && skipped.some((name) => typeof name === 'string' && !USUALLY_SKIPPED.test(name));
}
