// How a job can need less GPU memory, by what was running and what it was doing.
import type { Phase } from '../contract/diagnosis';
import type { Remedy } from '../contract/remedy';
import { remedyOf, type Program, type Shortage } from '../formats/failures/programs/program';
import { PROFILES } from '../trainers';
import { wasGathering } from './phase';
import type { Run } from './run';
import { batchArgs, profileOf, usesMixedPrecision } from './trainer';

export type Candidates = readonly (Remedy | false | undefined)[];

export const remedy = (id: string, text: string, rest: Partial<Remedy> = {}): Remedy => ({ id, text, ...rest });
export const withArgs = (args: string[] = []): Partial<Remedy> => (args.length > 0 ? { args } : {});

const SHARDING = remedy(
  'shard-model',
  "Shard the weights over several GPUs, or offload them to the host: device_map='auto', or FSDP or ZeRO-3 if this is training.",
);
const FOR_WEIGHTS = [
  remedy(
    'smaller-weights',
    "Load the weights in half precision (float16 or bfloat16) or quantized to 8 or 4 bits, and load checkpoints on the CPU first (map_location='cpu').",
  ),
  SHARDING,
];
const FOR_STATE = [
  remedy('smaller-optimizer', 'Use an optimizer with less state, such as 8-bit AdamW, or train only LoRA adapters.'),
  remedy('shard-model', 'Spread the weights and their state over several GPUs, or offload them to the host.'),
];
const FOR_GATHERING = [
  remedy('eval-accumulation', 'Set eval_accumulation_steps, so that predictions move to the host as they come.', {
    args: ['--eval_accumulation_steps', '1'],
  }),
  remedy(
    'preprocess-logits',
    'Give the Trainer preprocess_logits_for_metrics, to keep only what compute_metrics needs, such as the argmax.',
  ),
];

/** All the ways, the likeliest first. */
export function needLess(run: Run, phase: Phase): Candidates {
  return ways(run, phase, () => forActivations(run, phase));
}

/** For a cause that is not about the size of the job: of a trainer's ways to shrink its activations, only the batch. */
export function needLessBriefly(run: Run, phase: Phase): Candidates {
  return ways(run, phase, () => [smallerBatch(run)]);
}

function ways(run: Run, phase: Phase, ofActivations: () => Candidates): Candidates {
  const own = settingsOf(run.program, phase === 'load' ? 'load' : 'work', run);
  if (run.program && !run.showsTraining) return own;
  const others = [...own, ...settingsOf(run.neighbour, 'beside-training', run)];
  if (phase === 'load') return [...own, ...FOR_WEIGHTS, ...others];
  if (phase === 'optimizer') return [...FOR_STATE, ...others];
  if (wasGathering(run)) return FOR_GATHERING;
  if (run.failure?.isBatchExhausted) return [...ofActivations(), ...FOR_STATE, ...others];
  return [...own, ...forEvaluation(run, phase), ...ofActivations(), ...others];
}

/** Those that the failure's own lines name come first. */
export function settingsOf(program: Program | null, shortage: Shortage, { scene }: Run): Remedy[] {
  const settings = program?.settings.filter(({ helps }) => helps.includes(shortage)) ?? [];
  const named = settings.filter(({ spelt }) => spelt && scene.some(({ text }) => spelt.test(text)));
  return [...new Set([...named, ...settings])].map(remedyOf);
}

export function forEvaluation(run: Run, phase: Phase): Candidates {
  if (phase !== 'validation' || profileOf(run) !== PROFILES.transformers) return [];
  const text = 'Lower per_device_eval_batch_size. It is 8 by default, whatever the batch of training is.';
  return [remedy('smaller-eval-batch', text), ...FOR_GATHERING];
}

function forActivations(run: Run, phase: Phase): Candidates {
  const { isTurnkey } = profileOf(run);
  const isTraining = isTakenForTraining(run);
  const checkpointing = isTraining
    ? 'Turn on gradient checkpointing.'
    : 'If this is training, turn on gradient checkpointing.';
  return [
    smallerBatch(run),
    phase === 'validation' &&
      !isTurnkey &&
      remedy('no-grad', 'Validate under torch.no_grad(), and move predictions off the GPU as they come.'),
    !isTraining &&
      run.failure?.family !== 'tensorflow' &&
      remedy('no-grad', 'If this only predicts, run it under torch.no_grad(), with the weights in half precision.'),
    !usesMixedPrecision(run) && remedy('mixed-precision', 'Use mixed precision, if it is not on yet.'),
    !isTurnkey && !run.job.checkpointing && remedy('checkpointing', checkpointing),
    remedy('smaller-inputs', 'Use smaller images or shorter sequences.'),
    !isTurnkey &&
      remedy(
        'shard-model',
        'If the weights take most of the card, quantize them, shard them or offload them to the host.',
      ),
  ];
}

/** A caller who describes a job describes one that trains. */
export function isTakenForTraining({ showsTraining, job }: Run): boolean {
  return showsTraining || job.model !== undefined || job.batchSize !== undefined;
}

function smallerBatch(run: Run): Remedy | false {
  const id = 'smaller-batch';
  if (run.failure?.isBatchExhausted) return false;
  if (run.job.batchSize === undefined) {
    const joint = isTakenForTraining(run) ? ', and' : '. If this is training,';
    return remedy(id, `Halve the batch size${joint} accumulate gradients to make up for it.`);
  }
  const batchSize = Math.floor(run.job.batchSize / 2);
  const text = `Try half the batch, ${batchSize}. This is a guess, not an estimate.`;
  return batchSize > 0 && remedy(id, text, { change: { batchSize }, ...withArgs(batchArgs(run, batchSize)) });
}
