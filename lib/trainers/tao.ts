// NVIDIA's TAO Toolkit.
import type { Profile } from './profile';
import { inCode, pytorch } from './pytorch';
import { readEta } from './shared/progress-line';

export const tao: Profile = {
  defaults: { ...pytorch.defaults, optimizer: 'adam', workers: 4 },
  isForeign: true,
  flags: { batchSize: inCode, imageSize: inCode, precision: () => ['--use_amp'] },
  progress: () => [
    {
      pattern: /\bEpoch (\d{1,9})\/(\d{1,9}): loss:/,
      read: ([epoch, totalEpochs], rest) => ({ epoch, totalEpochs, secondsLeft: readEta(rest) }),
    },
    {
      pattern: /"max_epoch": ?(\d{1,9})/,
      read([totalEpochs], _rest, line) {
        const epoch = Number(/"epoch": ?(\d{1,9})/.exec(line)?.[1]);
        return epoch > 0 ? { epoch: epoch - 1, isEpochDone: true, totalEpochs } : null;
      },
    },
  ],
};
