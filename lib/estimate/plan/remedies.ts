// Finds the changes that make a job fit. Each is simulated before it is offered.
import type { Job } from '../../contract/job';
import type { Remedy } from '../../contract/remedy';
import { formatBytes } from '../../contract/units';
import type { Estimator } from '../estimator';
import { fullName, USUAL_CARDS } from '../gpus';
import type { Prediction } from '../prediction';
import { targetOfCard } from '../target';
import * as changes from './changes';
import type { Change } from './changes';
import { largestFitting } from './search';
import { remedyOf, sentence } from './wording';

/** Fewer samples at a time idle the GPU and starve batch norm, which changes more than mixed precision does. */
const LEAST_HARMLESS_BATCH = 4;
const IMAGE_STEP = 32;
const SEQUENCE_STEP = 32;
/** An input that is cut to less than this share is another task. */
const LEAST_INPUT_SHARE = 0.5;
/** Each failed try takes this much off the batch. */
const BATCH_RETREAT = 0.05;

export function remediesFor(estimator: Estimator, current: Prediction, maxBatchSize: number): Remedy[] {
  const { setup, target } = estimator;
  const [mixed, checkpointing] = [changes.mixedPrecision(setup, target.chip), changes.checkpointing(setup)];
  const batch = withBatchUpTo(estimator, [], maxBatchSize);
  const precision = alone(estimator, mixed) ?? withLargerBatch(estimator, mixed, maxBatchSize);
  const isBatchHarmless = (batch?.change?.batchSize ?? 0) >= LEAST_HARMLESS_BATCH;
  const sameTraining = [
    alone(estimator, changes.expandableSegments(setup)),
    ...(isBatchHarmless ? [batch, precision] : [precision, batch]),
    alone(estimator, checkpointing) ?? withLargerBatch(estimator, checkpointing, maxBatchSize),
    alone(estimator, changes.fusedAttention(setup)),
    alone(estimator, changes.smallerOptimizer(setup)),
  ].filter((remedy) => remedy !== null);
  return [
    emptyGpu(estimator, current),
    ...(sameTraining.length > 0 ? sameTraining : [together(estimator)]),
    ...[smallerImages, shorterSequences, smallerModel].map((find) => ifBuildable(() => find(estimator))),
    largerGpu(estimator, current),
  ].filter((remedy) => remedy !== null);
}

/** Not every model can be built at every size, or with every option of its larger sibling. */
function ifBuildable(find: () => Remedy | null): Remedy | null {
  try {
    return find();
  } catch (error) {
    if (error instanceof RangeError) return null;
    throw error;
  }
}

function alone(estimator: Estimator, change: Change | null): Remedy | null {
  if (change === null) return null;
  const prediction = estimator.predict(change.job);
  return prediction.fits() ? remedyOf(change, prediction) : null;
}

/** Accumulation keeps the gradients through the forward pass, so the largest batch may not fit with it. */
function withBatchUpTo(estimator: Estimator, others: readonly Change[], most: number, id?: string): Remedy | null {
  for (let size = Math.min(most, estimator.job.batchSize - 1); size >= 1;) {
    const batch = changes.smallerBatch(estimator.setup, size, others.length === 0);
    const remedy = alone(estimator, changes.combine(id ?? batch.id, [...others, batch]));
    if (remedy) return remedy;
    size = Math.floor((1 - BATCH_RETREAT) * batch.job.batchSize!);
  }
  return null;
}

function largestBatchWith(estimator: Estimator, job: Partial<Job>, least: number): number {
  const most = estimator.job.batchSize - 1;
  if (least > most) return 0;
  return largestFitting((batchSize) => estimator.predict({ ...job, batchSize }), least, most)?.value ?? 0;
}

/** A change that is not enough by itself is still worth having if it allows a larger batch. */
function withLargerBatch(estimator: Estimator, change: Change | null, maxBatchSize: number): Remedy | null {
  return (
    change && withBatchUpTo(estimator, [change], largestBatchWith(estimator, change.job, maxBatchSize + 1), change.id)
  );
}

/** Where no one change is enough: as few as will do, the mildest first. */
function together(estimator: Estimator): Remedy | null {
  const { setup, target } = estimator;
  const present = (list: (Change | null)[]): Change[] => list.filter((change) => change !== null);
  const mild = present([changes.checkpointing(setup), changes.fusedAttention(setup)]);
  const mixed = changes.mixedPrecision(setup, target.chip);
  const adapters = changes.lora(setup, target.chip);
  const stacks = [
    present([mixed, ...mild]),
    present([mixed, ...mild, changes.smallerOptimizer(setup)]),
    ...(adapters ? [[adapters], [adapters, ...mild]] : []),
  ];
  for (const stack of stacks.filter(({ length }) => length > 0)) {
    const change = changes.combine(stack.includes(adapters!) ? 'lora' : 'combination', stack);
    const remedy =
      alone(estimator, change) ??
      withBatchUpTo(estimator, stack, largestBatchWith(estimator, change.job, 1), change.id);
    if (remedy) return remedy;
  }
  return null;
}

function smallerImages(estimator: Estimator): Remedy | null {
  const { settings, model, profile } = estimator.setup;
  if (settings.imageSize === null || !profile.flags.imageSize) return null;
  const [height, width] = settings.imageSize;
  const step = Math.max(IMAGE_STEP, model.imageStride ?? 0);
  return smallerInput(estimator, Math.max(height, width), step, (longer) => {
    const shrink = (side: number): number => step * Math.ceil((side * longer) / Math.max(height, width) / step);
    const imageSize = height === width ? longer : ([shrink(height), shrink(width)] as const);
    return { id: 'smaller-images', text: `use an image size of ${[imageSize].flat().join(' x ')}`, job: { imageSize } };
  });
}

function shorterSequences(estimator: Estimator): Remedy | null {
  const { settings, profile } = estimator.setup;
  if (settings.sequenceLength === null || !profile.flags.sequenceLength) return null;
  return smallerInput(estimator, settings.sequenceLength, SEQUENCE_STEP, (sequenceLength) => ({
    id: 'shorter-sequences',
    text: `cut sequences to ${sequenceLength} tokens`,
    job: { sequenceLength },
  }));
}

function smallerInput(estimator: Estimator, size: number, step: number, to: (size: number) => Change): Remedy | null {
  const [least, most] = [Math.ceil((LEAST_INPUT_SHARE * size) / step), Math.ceil(size / step) - 1];
  const found = least > most ? null : largestFitting((steps) => estimator.predict(to(steps * step).job), least, most);
  return found && remedyOf(to(found.value * step), found.prediction);
}

function smallerModel(estimator: Estimator): Remedy | null {
  const { model, profile } = estimator.setup;
  for (const name of (profile.flags.model && model.smaller) ?? []) {
    const remedy = alone(estimator, { id: 'smaller-model', text: `train ${name} instead`, job: { model: name } });
    if (remedy) return remedy;
  }
  return null;
}

function emptyGpu(estimator: Estimator, { simulation, target }: Prediction): Remedy | null {
  const { availableBytes, takenBytes } = target;
  const prediction = estimator.holdAgainst(simulation, { ...target, availableBytes: availableBytes! + takenBytes });
  if (takenBytes === 0 || !prediction.fits()) return null;
  const text = `free the ${formatBytes(takenBytes)} that other processes hold, or wait for them`;
  return { id: 'free-gpu', ...sentence(text, prediction) };
}

function largerGpu(estimator: Estimator, { simulation, target }: Prediction): Remedy | null {
  // A card of the same size is no remedy, even if a few more MiB would tip the verdict.
  const leastBytes = 1.1 * (target.availableBytes! + target.takenBytes);
  for (const card of USUAL_CARDS.filter(({ usableBytes, capability }) => usableBytes > leastBytes && capability >= 7)) {
    const larger = targetOfCard(card);
    if (estimator.holdAgainst(simulation, larger).load() > 1) continue;
    const prediction = estimator.predict({}, larger);
    if (!prediction.fits()) continue;
    const text = `use a GPU with ${card.gigabytes} GB or more, such as the ${card.name}`;
    return { id: 'larger-gpu', ...sentence(text, prediction), gpu: fullName(card) };
  }
  return null;
}
