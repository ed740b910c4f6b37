import { Fsdp } from './fsdp';
import type { Placement, Training } from './placement';
import { replicated } from './replicated';
import { Zero } from './zero';

export function placementOf(training: Training): Placement {
  const { sharding } = training.graph.settings;
  if (sharding === null) return replicated(training);
  return sharding === 'fsdp' ? new Fsdp(training) : new Zero(training);
}
