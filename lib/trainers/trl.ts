// TRL's SFTTrainer, at today's defaults.
import type { Profile } from './profile';
import { pytorch } from './pytorch';
import { TRAINER_HABITS } from './transformers';

export const trl: Profile = {
  ...TRAINER_HABITS,
  textDefaults: { precision: 'amp-bf16', autocast: true, checkpointing: true, sequenceLength: 1024, loss: 'chunked' },
  narrowsAdapters: 'if-quantized',
  flags: pytorch.flags,
};
