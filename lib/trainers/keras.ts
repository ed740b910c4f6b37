import type { Output } from './profile';

export const keras: Output = {
  progress() {
    let epoch: number | undefined;
    return [
      {
        pattern: /\bEpoch (\d{1,9})\/(\d{1,9})\s{0,80}$/,
        read: ([current, totalEpochs]) => ({ epoch: (epoch = current - 1), totalEpochs }),
      },
      {
        pattern: /(?<![\d/.])(\d{1,12})\/(\d{1,12}) (?:━|\[[=>.]|- \d)/,
        read: ([step, steps]) => (epoch === undefined ? null : { epoch, isEpochDone: step >= steps }),
      },
    ];
  },
};
