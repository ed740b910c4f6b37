// torchtune, which has models and loops of its own.
import type { Profile } from './profile';
import { pytorch } from './pytorch';
import { TRAINER_HABITS } from './transformers';

export const torchtune: Profile = {
  ...TRAINER_HABITS,
  textDefaults: { precision: 'bf16', loss: 'chunked', fsdpVersion: 2 },
  narrowsAdapters: 'always',
  lossChunks: 8,
  flags: pytorch.flags,
};
