// Changes to a job that save memory, and how each is worded.
import type { Job } from '../../contract/job';
import type { Chip } from '../gpus';
import { hasTorch } from '../settings';
import type { Setup } from '../setup';

export interface Change {
  id: string;
  /** An order, without a full stop, so that several can be joined. */
  text: string;
  job: Partial<Job>;
}

const FIRST_TENSOR_CORES = 7;
export const FIRST_BF16 = 8;

// Each of these is null where it is on already, or where the trainer, model or GPU does not have it.

export function expandableSegments({ settings, profile }: Setup): Change | null {
  if (settings.expandableSegments || profile.isForeign || !hasTorch(settings, 2, 1)) return null;
  const text = "turn on the allocator's expandable segments";
  return { id: 'expandable-segments', text, job: { expandableSegments: true } };
}

export function mixedPrecision({ settings, profile, model }: Setup, { capability }: Chip): Change | null {
  if (settings.precision !== 'fp32' || !profile.flags.precision || capability < FIRST_TENSOR_CORES) return null;
  // Language models can overflow in fp16.
  const precision = mayBeLanguageModel({ settings, model }) && capability >= FIRST_BF16 ? 'amp-bf16' : 'amp-fp16';
  if (model.traced && !model.traced.precisions.includes(precision)) return null;
  return { id: 'mixed-precision', text: `use mixed precision (${precision})`, job: { precision } };
}

export function checkpointing({ settings, profile, model }: Setup): Change | null {
  if (settings.checkpointing || !model.hasCheckpoints || !profile.flags.checkpointing) return null;
  return { id: 'checkpointing', text: 'turn on gradient checkpointing', job: { checkpointing: true } };
}

export function fusedAttention({ settings, profile, model }: Setup): Change | null {
  if (model.traced) return null;
  if (settings.attention !== 'eager' || !profile.flags.attention || !hasTorch(settings, 2, 0)) return null;
  return { id: 'fused-attention', text: 'use scaled_dot_product_attention', job: { attention: 'sdpa' } };
}

export function mayBeLanguageModel({ settings, model }: Pick<Setup, 'settings' | 'model'>): boolean {
  return settings.sequenceLength !== null || model.traced !== undefined;
}

/** A batch of at most `most`, with the accumulation that keeps the effective batch, or with `isExact` off comes nearest. */
export function smallerBatch({ settings, profile }: Setup, most: number, isExact: boolean): Change {
  const id = 'smaller-batch';
  const effective = settings.batchSize * settings.gradientAccumulation;
  const steps = isExact ? stepsToKeep(effective, most) : Math.round(effective / most);
  if (!profile.flags.gradientAccumulation || steps === 1) {
    const remark = profile.nominalBatchSize ? ' (this trainer accumulates gradients by itself)' : '';
    return { id, text: `use a batch size of ${most}${remark}`, job: { batchSize: most } };
  }
  const batchSize = Math.min(most, Math.ceil(effective / steps));
  const text = `use a batch size of ${batchSize} with gradient accumulation over ${steps} steps, for an effective batch of ${batchSize * steps}`;
  return { id, text, job: { batchSize, gradientAccumulation: steps } };
}

/** The fewest steps that divide the effective batch, unless that takes twice as many as overshooting it a little. */
function stepsToKeep(effective: number, most: number): number {
  const fewest = Math.ceil(effective / most);
  for (let steps = fewest; steps <= 2 * fewest; steps++) if (effective % steps === 0) return steps;
  return fewest;
}

export function combine(id: string, changes: readonly Change[]): Change {
  // A later change of the same options replaces an earlier one.
  const isReplaced = ({ job }: Change, i: number): boolean =>
    changes.slice(i + 1).some((later) => Object.keys(job).every((option) => option in later.job));
  const texts = changes.filter((change, i) => !isReplaced(change, i)).map(({ text }) => text);
  const text = texts.length > 1 ? `${texts.slice(0, -1).join(', ')}, and ${texts.at(-1)}` : texts.join();
  return { id, text, job: changes.reduce((job, change) => ({ ...job, ...change.job }), {}) };
}
