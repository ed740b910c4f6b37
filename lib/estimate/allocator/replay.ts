import { CachingAllocator, type AllocatorConfig } from './allocator';
import type { Block } from './pool';
import { Action, type Phase, type Tape } from './tape';

export interface Peaks {
  allocatedBytes: number;
  reservedBytes: number;
}

export interface Replay {
  /** Before any validation pass. */
  trainStep: Peaks;
  whole: Peaks;
  reachedLimit: boolean;
  /** The figures that PyTorch's message would give. */
  failure: (Peaks & { phase: Phase; requestedBytes: number }) | null;
}

export function replay(tape: Tape, config: AllocatorConfig, limitBytes = Infinity): Replay {
  const allocator = new CachingAllocator(config, limitBytes);
  const blocks = new Array<Block | null>(tape.allocationCount);
  const whole = { allocatedBytes: 0, reservedBytes: 0 };
  const validationStart = tape.startOf('validation');
  const { actions, operands } = tape;
  let trainStep = whole;
  for (let i = 0, nextId = 0; i < actions.length; i++) {
    const action: Action = actions[i]!;
    const operand = operands[i]!;
    if (i === validationStart) trainStep = { ...whole };
    if (action === Action.Free) {
      allocator.free(blocks[operand]!);
      blocks[operand] = null;
    } else if (action === Action.EmptyCache) allocator.emptyCache();
    else if (action === Action.SwitchStream) allocator.useStream(operand);
    else {
      const block = allocator.allocate(operand);
      const { allocatedBytes, reservedBytes, refusedBytes: requestedBytes } = allocator;
      whole.allocatedBytes = Math.max(whole.allocatedBytes, allocatedBytes);
      whole.reservedBytes = Math.max(whole.reservedBytes, reservedBytes);
      if (block && action === Action.Borrow) allocator.free(block);
      else if (block) blocks[nextId++] = block;
      else if (action === Action.Allocate) {
        const failure = { phase: tape.phaseAt(i), requestedBytes, allocatedBytes, reservedBytes };
        return { trainStep, whole, reachedLimit: true, failure };
      }
    }
  }
  return { trainStep, whole, reachedLimit: allocator.refusedBytes > 0, failure: null };
}
