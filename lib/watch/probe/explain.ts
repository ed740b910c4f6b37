import type { AllocatorEvent, AllocatorFigures } from '../../contract/events';
import type { Leak } from '../../contract/leak';
import { formatBytes } from '../../contract/units';
import { leaksBehind, withCures } from '../../diagnose/leak-blame';
import { EXPANDABLE_SEGMENTS } from '../../estimate/plan/wording';
import { FIND_RETAINED_TENSORS } from '../warnings/advice';

export function explainAllocator(
  state: AllocatorEvent['state'],
  { floorBytes, reservedBytes, peakAllocatedBytes, splitBytes, retries }: AllocatorFigures,
  gpu: string,
  leaks: readonly Leak[],
): Pick<AllocatorEvent, 'message' | 'remedies'> {
  const reserved = formatBytes(reservedBytes);
  const onGpu = leaksBehind(leaks, 'gpu', 0);
  switch (state) {
    case 'leak':
      return {
        message: `Tensors leak on ${gpu}: what stays allocated between steps has risen to ${formatBytes(floorBytes)}. The driver shows that only once PyTorch's cache of ${reserved} is used up.`,
        remedies: withCures([{ ...FIND_RETAINED_TENSORS }], onGpu, onGpu),
      };
    case 'cache':
      return {
        message: `The growth on ${gpu} is PyTorch's cache, which it gives back when the card is full. It reserves ${reserved}, and its tensors peak at ${formatBytes(peakAllocatedBytes)} and do not grow.`,
        remedies: [],
      };
    case 'fragmentation':
      return {
        message: `PyTorch's cache on ${gpu} is fragmented: ${formatBytes(splitBytes)} of ${reserved} is free in pieces, and it has had to empty the cache ${retries} times. That is slow, and a large request may fail.`,
        remedies: [
          {
            id: 'expandable-segments',
            text: "Turn on the allocator's expandable segments (PyTorch 2.1 on).",
            change: { expandableSegments: true },
            env: { ...EXPANDABLE_SEGMENTS },
          },
        ],
      };
  }
}
