import { GiB } from '../contract/units';
import type { Output } from './profile';
import { memoryOf, type Format } from './shared/progress-line';

/** The peak reserved since the last line, and its share of the card. */
const MEMORY = /\bmemory: {1,4}(\d{1,6}\.\d{1,6})GiB\((\d{1,3}\.\d{1,6})%\)/;
/** Under this share, rounding leaves the card's size in doubt by more than a few parts in a thousand. */
const LEAST_TELLING_PERCENT = 5;

export const torchtitan: Output = { progress };

function progress(): Format[] {
  let totalSteps: number | null = null;
  return [
    {
      pattern: /\btotal steps (\d{1,12}),? \(warmup/,
      read([total]) {
        totalSteps = total;
        return null;
      },
    },
    {
      pattern: /(?<!validate )\bstep: {1,12}(\d{1,12}) {1,4}loss: /,
      read([completed], rest) {
        const [, size, percent] = MEMORY.exec(rest) ?? [];
        if (size === undefined) return null;
        const tellsCard = Number(percent) >= LEAST_TELLING_PERCENT;
        return {
          step: { completed, totalSteps, stepsPerEpoch: null },
          memory: memoryOf(size, GiB, 'reserved'),
          isHighWaterMark: true,
          cardBytes: tellsCard ? memoryOf(size, (100 * GiB) / Number(percent), 'reserved')?.bytes : undefined,
        };
      },
    },
  ];
}
