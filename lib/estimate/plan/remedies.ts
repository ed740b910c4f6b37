// Finds the changes that make a job fit. Each is simulated before it is offered.
import type { Remedy } from '../../contract/remedy';
import { formatBytes } from '../../contract/units';
import type { Estimator } from '../estimator';
import { fullName, USUAL_CARDS } from '../gpus';
import type { Prediction } from '../prediction';
import { targetOfCard } from '../target';
import * as changes from './changes';
import type { Change } from './changes';
import * as language from './language-changes';
import { largestFitting } from './search';
import { Trials } from './trials';
import { sentence } from './wording';

/** Fewer samples at a time idle the GPU and starve batch norm, which changes more than mixed precision does. */
const LEAST_HARMLESS_BATCH = 4;
const IMAGE_STEP = 32;
const SEQUENCE_STEP = 32;
/** An input that is cut to less than this share is another task. */
const LEAST_INPUT_SHARE = 0.5;
const MORE_GPUS = [2, 4, 8];

export function remediesFor(estimator: Estimator, current: Prediction, maxBatchSize: number): Remedy[] {
  const { setup, target } = estimator;
  const trials = new Trials(estimator, current);
  const batch = trials.withBatchUpTo([], maxBatchSize);
  const precision = trials.aloneOrWithBatch(changes.mixedPrecision(setup, target.chip), maxBatchSize);
  const isBatchHarmless = (batch?.change?.batchSize ?? 0) >= LEAST_HARMLESS_BATCH;
  const single = present([
    trials.alone(changes.expandableSegments(setup)),
    ...(isBatchHarmless ? [batch, precision] : [precision, batch]),
    trials.aloneOrWithBatch(changes.checkpointing(setup), maxBatchSize),
    ...[
      changes.fusedAttention(setup),
      language.fusedLoss(setup),
      language.sharding(setup),
      language.smallerOptimizer(setup),
      language.optimizerOnHost(setup),
      language.halfWeights(setup, target.chip),
      setup.settings.lora && language.quantization(setup),
    ].map((change) => ifBuildable(() => trials.alone(change))),
  ]);
  return present([
    emptyGpu(estimator, current),
    ...single,
    ...combinations(estimator, trials, single),
    ...[smallerImages, shorterSequences, smallerModel].map((find) => ifBuildable(() => find(estimator, trials))),
    largerGpu(estimator, current),
  ]);
}

/** Where no one change will do: several that keep the training as it is, then adapters, then more GPUs. */
function combinations({ setup, target: { chip } }: Estimator, trials: Trials, single: readonly Remedy[]): Remedy[] {
  // A language model's batch is small already, so ways to keep it are worth listing beside a smaller one.
  const isCausal = setup.settings.loss !== null;
  if (single.some(({ id, change }) => id !== 'qlora' && !(isCausal && change?.batchSize))) return [];
  const together = (id: string, ...[needed, mild, drastic]: (Change | null)[][]): Remedy | null =>
    needed!.includes(null)
      ? null
      : ifBuildable(() => trials.together(id, present(needed!), present(mild!), present(drastic!)));
  const mild = [changes.checkpointing(setup), changes.fusedAttention(setup), language.fusedLoss(setup)];
  const lighter = [language.smallerOptimizer(setup), language.halfWeights(setup, chip)];
  const [sharding, lora] = [language.sharding(setup), setup.settings.lora ? [] : [language.lora(setup)]];
  const half = present([language.halfWeights(setup, chip, true)]);

  const same = together(
    'combination',
    [],
    [changes.mixedPrecision(setup, chip), ...mild],
    [sharding, ...lighter, language.optimizerOnHost(setup)],
  );
  const remedies = [
    same,
    setup.settings.lora ? null : together('lora', [...lora, ...half], mild, [sharding]),
    together('qlora', [...lora, language.quantization(setup), ...half], mild, [sharding]),
  ];
  let spread: Remedy | null = null;
  for (const gpus of same ? [] : MORE_GPUS.filter((count) => count > setup.settings.gpus)) {
    spread ??= together('more-gpus', [language.sharding(setup, gpus)], mild, lighter);
  }
  const optionsOf = ({ change }: Remedy): string =>
    Object.keys(change ?? {})
      .sort()
      .join();
  const isNew = (remedy: Remedy): boolean =>
    !single.some((other) => other.id === remedy.id || optionsOf(other) === optionsOf(remedy));
  return present([...remedies, spread]).filter(isNew);
}

function present<Item>(items: readonly (Item | null)[]): Item[] {
  return items.filter((item) => item !== null);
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

function smallerImages(estimator: Estimator, trials: Trials): Remedy | null {
  const { settings, model, profile } = estimator.setup;
  if (settings.imageSize === null || !profile.flags.imageSize) return null;
  const [height, width] = settings.imageSize;
  const step = Math.max(IMAGE_STEP, model.imageStride ?? 0);
  return smallerInput(estimator, trials, Math.max(height, width), step, (longer) => {
    const shrink = (side: number): number => step * Math.ceil((side * longer) / Math.max(height, width) / step);
    const imageSize = height === width ? longer : ([shrink(height), shrink(width)] as const);
    return { id: 'smaller-images', text: `use an image size of ${[imageSize].flat().join(' x ')}`, job: { imageSize } };
  });
}

function shorterSequences(estimator: Estimator, trials: Trials): Remedy | null {
  const { settings, profile } = estimator.setup;
  if (settings.sequenceLength === null || !profile.flags.sequenceLength) return null;
  return smallerInput(estimator, trials, settings.sequenceLength, SEQUENCE_STEP, (sequenceLength) => ({
    id: 'shorter-sequences',
    text: `cut sequences to ${sequenceLength} tokens`,
    job: { sequenceLength },
  }));
}

function smallerInput(
  estimator: Estimator,
  trials: Trials,
  size: number,
  step: number,
  to: (size: number) => Change,
): Remedy | null {
  const [least, most] = [Math.ceil((LEAST_INPUT_SHARE * size) / step), Math.ceil(size / step) - 1];
  const found = least > most ? null : largestFitting((steps) => estimator.predict(to(steps * step).job), least, most);
  return found && trials.offer(to(found.value * step), found.prediction);
}

function smallerModel(estimator: Estimator, trials: Trials): Remedy | null {
  const { model, profile } = estimator.setup;
  for (const name of (profile.flags.model && model.smaller) ?? []) {
    const remedy = trials.alone({ id: 'smaller-model', text: `train ${name} instead`, job: { model: name } });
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
