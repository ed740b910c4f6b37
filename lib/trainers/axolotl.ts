// Axolotl, which runs the Hugging Face Trainer.
import type { Profile } from './profile';
import { pytorch } from './pytorch';
import { TRAINER_HABITS } from './transformers';

export const axolotl: Profile = {
  ...TRAINER_HABITS,
  textDefaults: { precision: 'bf16', autocast: true, sequenceLength: 512 },
  flags: pytorch.flags,
};
