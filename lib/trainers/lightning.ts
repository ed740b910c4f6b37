import type { Profile } from './profile';
import { pytorch } from './pytorch';
import { isBarFull } from './shared/progress-line';

export const lightning: Profile = {
  defaults: pytorch.defaults,
  // LightningCLI's.
  flags: {
    ...pytorch.flags,
    gradientAccumulation: (steps) => [`--trainer.accumulate_grad_batches=${steps}`],
    precision: (precision) => [
      `--trainer.precision=${precision.endsWith('bf16') ? 'bf16' : '16'}-${precision.startsWith('amp') ? 'mixed' : 'true'}`,
    ],
  },
  progress: () => [
    {
      pattern: /\bEpoch (\d{1,9}):\s{1,4}(?=\d{1,3}%\||\||: )/,
      read: ([epoch], rest) => ({ epoch, isEpochDone: isBarFull(rest) }),
    },
    {
      // With no limit on the epochs, rich prints a negative last epoch.
      pattern: /\bEpoch (\d{1,9})\/(-?\d{1,9})\s{1,20}(?=[━╸╺-])/,
      read: ([epoch, last], rest) => ({
        epoch,
        isEpochDone: isBarFull(rest),
        ...(last >= 0 && { totalEpochs: last + 1 }),
      }),
    },
  ],
  resuming: { args: '--ckpt_path path/to/last.ckpt' },
  validatesIn: 'evaluation_loop',
};
