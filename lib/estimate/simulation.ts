import { replay, type Replay } from './allocator/replay';
import { Tape, type BytesByUse } from './allocator/tape';
import { contextBytes } from './context';
import type { Chip } from './gpus';
import type { Setup } from './setup';
import { CudaLibraries } from './step/libraries';
import { buildNetwork, countElements, type Network } from './step/network';
import { TrainingLoop } from './step/training-loop';

export interface Mix {
  /** What grows with the batch, and what does not. */
  activations: number;
  state: number;
  live: BytesByUse;
}

const NEED_PRECISION = 0.005;
const FIRST_FLASH_KERNEL = 8;
const NO_FLASH_KERNEL =
  "the attention scores that grouped-query sdpa may keep on a card older than Ampere (attention 'eager' counts them)";

/** One job on one kind of GPU, before any calibration. */
export class Simulation {
  readonly setup: Setup;
  readonly contextBytes: number;
  readonly tape = new Tape();
  /** Those that depend on the card. */
  readonly caveats: string[] = [];
  /** A dry run has neither. */
  readonly training: Network | null = null;
  readonly validation: Network | null = null;
  #unlimited: Replay | null = null;
  #needBytes: number | null = null;

  constructor(setup: Setup, chip: Chip) {
    const { model, profile, settings } = setup;
    this.setup = setup;
    this.contextBytes = contextBytes(settings, chip);
    const libraries = new CudaLibraries(this.tape, settings, chip);
    if (model.recorded) {
      model.recorded.at(settings.batchSize).write(this.tape, libraries);
      return;
    }
    this.training = buildNetwork(model, settings);
    this.validation = validationOf(setup);
    if (this.training.graph.needsFlashKernel && chip.capability < FIRST_FLASH_KERNEL)
      this.caveats.push(NO_FLASH_KERNEL);

    const loop = new TrainingLoop(this.tape, this.training, profile, libraries);
    loop.train();
    if (this.validation) loop.validate(this.validation);
  }

  get counts(): { parameters: number; trainableParameters: number } {
    const { recorded } = this.setup.model;
    if (recorded) return { parameters: recorded.parameters, trainableParameters: recorded.trainableParameters };
    const { parameters } = this.training!.graph;
    const trained = parameters.filter((parameter) => parameter.needsGradient);
    return { parameters: countElements(parameters), trainableParameters: countElements(trained) };
  }

  /** The candidates for the peak, each as shares of the simulated one. */
  get mixes(): Mix[] {
    const { moments, peakBytes } = this.tape;
    return moments.map(({ live }) => ({
      activations: (live.activations + live.workspace) / peakBytes,
      state: (live.weights + live.gradients + live.optimizer) / peakBytes,
      live,
    }));
  }

  within(limitBytes: number): Replay {
    // A limit that is never reached changes nothing.
    if (this.#unlimited && this.#unlimited.whole.reservedBytes <= limitBytes) return this.#unlimited;
    const result = replay(this.tape, this.setup.settings, limitBytes);
    if (!result.reachedLimit) this.#unlimited = result;
    return result;
  }

  fitsIn(limitBytes: number): boolean {
    return limitBytes >= this.tape.peakNeededBytes && this.within(limitBytes).failure === null;
  }

  /** The least limit under which the job runs. */
  needBytes(): number {
    if (this.#needBytes !== null) return this.#needBytes;
    let [low, high] = [this.tape.peakNeededBytes, this.within(Infinity).whole.reservedBytes];
    while (high - low > NEED_PRECISION * high) {
      const middle = (low + high) / 2;
      if (this.fitsIn(middle)) high = middle;
      else low = middle;
    }
    return (this.#needBytes = high);
  }
}

function validationOf({ model, settings, profile: { validation } }: Setup): Network | null {
  if (!validation) return null;
  const padding = validation.padsByStride ? (model.imageStride ?? 0) : 0;
  const imageSize = settings.imageSize && ([settings.imageSize[0] + padding, settings.imageSize[1] + padding] as const);
  const precision = validation.half === 'always' || settings.precision !== 'fp32' ? 'fp16' : 'fp32';
  const batchSize = validation.batchFactor * settings.batchSize;
  return buildNetwork(model, { ...settings, checkpointing: false, batchSize, precision, imageSize }, false);
}
