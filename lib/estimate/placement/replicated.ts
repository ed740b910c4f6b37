// Each GPU has the whole model: one GPU alone, or several under DistributedDataParallel.
import { sum } from '../../contract/sum';
import { MiB } from '../../contract/units';
import type { Tape } from '../allocator/tape';
import { bytesOf, type Graph, type Tensor } from '../graph/graph';
import { hasTorch, hasTransformers } from '../settings';
import { optimizerOf } from '../step/optimizer';
import type { Placement, Training } from './placement';
import { isTrained, storedBytes } from './units';

const DDP_BUCKET_BYTES = 25 * MiB;

export function replicated({ tape, graph, profile, gradients }: Training): Placement {
  const { parameters, buffers, settings } = graph;
  const step = optimizerOf(tape, settings, profile);
  return {
    load() {
      const weights = [...parameters, ...buffers];
      const hasEma = profile.ema === 'always' || (profile.ema === 'for-detectors' && settings.labelsPerImage !== null);
      if (settings.quantization) loadQuantized(tape, graph);
      else
        for (const { storage } of hasEma ? [...weights, ...weights] : weights) tape.allocate(storage.bytes, 'weights');
      if (settings.gpus > 1) for (const bytes of bucketsOf(parameters)) tape.allocate(bytes, 'gradients');
      // An optimizer on the host works on its own copies of the weights and the gradients.
      if (settings.offload.includes('optimizer')) tape.keepOnHost(2 * storedBytes(parameters.filter(isTrained)));
    },
    update() {
      const trained = parameters.filter((parameter) => gradients.has(parameter));
      step(trained);
      if (hasTorch(settings, 2, 0) && !profile.keepsGradients) gradients.drop(trained);
    },
  };
}

/**
 * transformers reserves one segment for a model that it loads onto the GPU. Weights that PEFT then widens to fp32 leave
 * holes in it, which cannot be given back, and which a large tensor does not fit.
 */
function loadQuantized(tape: Tape, { parameters, buffers, settings }: Graph): void {
  const widened = new Set<Tensor>(parameters.filter(({ bits, needsGradient }) => bits === 32 && !needsGradient));
  const loadedBytes = (weight: Tensor): number => weight.storage.bytes / (widened.has(weight) ? 2 : 1);
  const stored = [...parameters.filter(({ needsGradient }) => !needsGradient), ...buffers];
  if (hasTransformers(settings, 4, 50)) tape.scratch(sum(stored, loadedBytes));
  const loaded = stored.map((weight) => tape.allocate(loadedBytes(weight), 'weights'));
  stored.forEach((weight, i) => {
    if (!widened.has(weight)) return;
    tape.allocate(weight.storage.bytes, 'weights');
    tape.release(loaded[i]!);
  });
  for (const { storage, needsGradient } of parameters) if (needsGradient) tape.allocate(storage.bytes, 'weights');
}

/** DDP reduces the gradients in flat copies, filled from the last layer. */
function bucketsOf(parameters: readonly Tensor[]): number[] {
  const buckets = [0];
  for (const parameter of parameters.filter(({ needsGradient }) => needsGradient).reverse()) {
    if (buckets.at(-1)! >= DDP_BUCKET_BYTES) buckets.push(0);
    buckets[buckets.length - 1]! += bytesOf(parameter);
  }
  return buckets;
}
