// The seam between the training loop and where weights, gradients and optimizer state live.
import type { Profile } from '../../trainers/profile';
import type { Tape } from '../allocator/tape';
import type { Graph } from '../graph/graph';
import type { Gradients } from '../step/gradients';
import type { Direction } from '../step/libraries';

export interface Placement {
  /** Puts the weights where they stay between steps. */
  load(): void;
  /** Before each op, by its index in the graph. */
  reach?(index: number, direction: Direction): void;
  /** `isLast`: an update follows this batch. */
  beginBackward?(isLast: boolean): void;
  endPass?(direction: Direction): void;
  update(): void;
}

export interface Training {
  tape: Tape;
  graph: Graph;
  profile: Profile;
  gradients: Gradients;
}
