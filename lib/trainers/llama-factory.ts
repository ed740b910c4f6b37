// LLaMA-Factory, which runs the Hugging Face Trainer.
import type { Profile } from './profile';
import { pytorch } from './pytorch';
import { TRAINER_HABITS } from './transformers';

export const llamaFactory: Profile = {
  ...TRAINER_HABITS,
  textDefaults: { autocast: true, checkpointing: true, sequenceLength: 2048 },
  flags: pytorch.flags,
};
