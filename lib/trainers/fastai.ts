import type { Profile } from './profile';
import { pytorch } from './pytorch';

export const fastai: Profile = {
  defaults: { ...pytorch.defaults, workers: 16 },
  keepsOutputs: true,
  keepsGradients: true,
  loadsBytes: true,
  update: { way: 'loop', fromTorch: [0, 0] },
  flags: pytorch.flags,
  progress: () => [
    { pattern: /\bepoch\s{1,20}train_loss\s/, read: () => ({ isBanner: true }) },
    {
      pattern: /\bEpoch (\d{1,9})\/(\d{1,9}) :/,
      // The bar fills twice, for training and for validation; it is the row that ends the epoch.
      read: ([epoch, totalEpochs]) => ({ epoch: epoch - 1, totalEpochs }),
    },
    {
      pattern:
        /(?<!\S)(\d{1,9})(?:\s{1,30}(?:-?\d{1,20}\.\d{6}|None|nan|inf)){1,30}\s{1,30}\d{1,3}:\d\d(?::\d\d)?\s{0,80}$/,
      read: ([epoch]) => ({ epoch, isEpochDone: true }),
    },
  ],
};
