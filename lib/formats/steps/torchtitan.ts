import { GiB } from '../../contract/units';
import { memoryOf, type Format } from '../progress-line';

/** The peak reserved since the last line, and its share of the card. */
const MEMORY = /\bmemory: {1,4}(\d{1,6}\.\d{1,6})GiB\((\d{1,3}\.\d{1,6})%\)/;
/** Under this share, rounding leaves the card's size in doubt by more than a few parts in a thousand. */
const LEAST_TELLING_PERCENT = 5;

const banner: Format = {
  pattern: /\btotal steps (\d{1,12}),? \(warmup/,
  read([totalSteps], _rest, hints) {
    hints.torchtitanSteps = totalSteps;
    return null;
  },
};

const stepLine: Format = {
  pattern: /(?<!validate )\bstep: {1,12}(\d{1,12}) {1,4}loss: /,
  read([completed], rest, hints) {
    const [, size, percent] = MEMORY.exec(rest) ?? [];
    if (size === undefined) return null;
    const tellsCard = Number(percent) >= LEAST_TELLING_PERCENT;
    return {
      step: { completed, totalSteps: hints.torchtitanSteps ?? null, stepsPerEpoch: null },
      memory: memoryOf(size, GiB, 'reserved'),
      isHighWaterMark: true,
      cardBytes: tellsCard ? memoryOf(size, (100 * GiB) / Number(percent), 'reserved')?.bytes : undefined,
    };
  },
};

export const torchtitan = [banner, stepLine];
