import type { Optimizer } from '../../contract/job';
import type { Habits } from '../../trainers/profile';
import type { Tape } from '../allocator/tape';
import { bytesOf, elementsOf, type Layout } from '../graph/graph';
import { hasTorch, type Settings } from '../settings';

/** One parameter after another; all at once, with temporaries for all; or in one kernel with none. */
type Implementation = 'loop' | 'foreach' | 'fused';

interface Recipe {
  /** The sizes of the tensors that are kept for a parameter. */
  state(parameter: Layout): number[];
  /** How many tensors of the parameter's size an update makes. A count that is missing is that of `loop`, in a loop. */
  temporaries: { loop: number; foreach?: number; fused?: number };
  /** The moments of large tensors are in CUDA's managed memory, which the driver moves to the host when the card is full. */
  isPaged?: boolean;
}

const FLOAT_BYTES = 4;
// bitsandbytes keeps a scale for each block, and leaves small tensors in fp32.
const QUANTIZED_BLOCK = 256;
const LEAST_QUANTIZED = 4096;
const LEAST_PAGED = 100_000;

const copies = (count: number) => (parameter: Layout) => new Array<number>(count).fill(bytesOf(parameter));
const ADAM: Recipe = { state: copies(2), temporaries: { loop: 2, foreach: 1, fused: 0 } };
const floatMoments = ({ shape }: Layout): number[] => copies(2)({ shape, dtype: 'float' });
const ADAM_8BIT: Recipe = {
  state: (parameter) => {
    const elements = elementsOf(parameter.shape);
    const moment = [elements, FLOAT_BYTES * Math.ceil(elements / QUANTIZED_BLOCK)];
    return elements < LEAST_QUANTIZED ? floatMoments(parameter) : [...moment, ...moment];
  },
  temporaries: { loop: 0 },
};

const RECIPES: Readonly<Record<Optimizer, Recipe>> = {
  sgd: { state: copies(0), temporaries: { loop: 0 } },
  'sgd-momentum': { state: copies(1), temporaries: { loop: 0 } },
  adam: ADAM,
  adamw: ADAM,
  rmsprop: { state: copies(1), temporaries: { loop: 1, foreach: 1 } },
  'adamw-8bit': ADAM_8BIT,
  'paged-adamw': { ...ADAM_8BIT, state: floatMoments, isPaged: true },
  'paged-adamw-8bit': { ...ADAM_8BIT, isPaged: true },
  adafactor: {
    state: ({ shape }) => {
      const factors = shape.length < 2 ? [shape] : [shape.slice(0, -1), shape.toSpliced(-2, 1)];
      return factors.map((factor) => FLOAT_BYTES * elementsOf(factor));
    },
    temporaries: { loop: 2 },
  },
};

/**
 * Returns what updates some parameters. The first call also makes the state, which is that of `all`, where the update
 * comes in parts.
 */
export function optimizerOf(
  tape: Tape,
  settings: Settings,
  { update }: Pick<Habits, 'update'>,
): (parameters: readonly Layout[], all?: readonly Layout[]) => void {
  const recipe = RECIPES[settings.optimizer];
  const isOnHost = settings.offload.includes('optimizer');
  const usual = hasTorch(settings, 2, 0) ? 'foreach' : 'loop';
  const implementation = update && hasTorch(settings, ...update.fromTorch) ? update.way : usual;
  let hasState = false;
  return (parameters, all = parameters) => {
    for (const parameter of hasState ? [] : all) {
      // A moment has a byte or more for each weight. Its scales have far less, and are not paged.
      const leastPagedBytes =
        recipe.isPaged && elementsOf(parameter.shape) >= LEAST_PAGED ? elementsOf(parameter.shape) : Infinity;
      for (const bytes of recipe.state(parameter)) {
        if (isOnHost || bytes >= leastPagedBytes) tape.keepOnHost(bytes);
        else tape.allocate(bytes, 'optimizer');
      }
    }
    hasState = true;
    if (!isOnHost) makeTemporaries(tape, recipe, implementation, parameters);
  };
}

function makeTemporaries(
  tape: Tape,
  { temporaries }: Recipe,
  implementation: Implementation,
  parameters: readonly Layout[],
): void {
  const count = temporaries[implementation] ?? temporaries.loop;
  if (count === 0) return;
  const isLoop = implementation === 'loop' || temporaries[implementation] === undefined;
  for (const group of isLoop ? parameters.map((parameter) => [parameter]) : [parameters]) {
    tape.releaseAll(group.flatMap(copies(count)).map((bytes) => tape.allocate(bytes, 'optimizer')));
  }
}
