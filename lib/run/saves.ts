// Whether the trainer really saved. Its lines tell only that an epoch is over.
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import type { Checkpoint, Checkpoints } from './checkpoints';
import type { Clues } from './clues';
import { lookAt, type Named } from './named-files';

interface SavesContext {
  checkpoints: Checkpoints;
  clues: Clues;
  /** The arguments and variables that would resume after so many epochs. */
  wordsAt(epochs: number): string[];
  cwd: string | undefined;
  /** Of the attempt, in milliseconds since the epoch. */
  startedAt: number;
}

export interface Remains {
  /** The latest of the attempt that is taken to be complete. */
  checkpoint: Checkpoint | null;
  /** The file that `resume` names, if there is no such file. */
  missingFile: string | null;
}

/** A save may run beside the next epoch, so its file must hold still: for this share of an epoch, up to a limit. */
const STILL_SHARE = 0.05;
const LONGEST_STILL_MS = 2000;

export class Saves {
  readonly #context: SavesContext;

  constructor(context: SavesContext) {
    this.#context = context;
  }

  /**
   * Ask as the epoch after `checkpoint` begins. Null without a fresh one; else the time until which the next save is
   * still far off. A named file counts for more than the trainer's habit.
   */
  async safeUntil({ epochs }: Checkpoint): Promise<number | null> {
    const { checkpoints, clues } = this.#context;
    const [since, now] = [checkpoints.lastBeginningBefore(epochs), Date.now()];
    const halfAnEpochAfter = (savedAt: number): number => savedAt + (savedAt - since) / 2;
    const { saved, missing } = await this.#look(epochs);
    if (saved === null) return missing === null && clues.savesEachEpoch ? halfAnEpochAfter(now) : null;
    if (saved.writtenAt < since || saved.bytes === 0) return null;
    await sleep(Math.min(LONGEST_STILL_MS, STILL_SHARE * (now - since)), undefined, { ref: false });
    const isStill = isDeepStrictEqual(saved, (await this.#look(epochs)).saved);
    // By the file's time, since the epoch's first line may have been read late.
    return isStill ? halfAnEpochAfter(Math.min(now, saved.writtenAt)) : null;
  }

  /** What a dead attempt has left to resume from. `steps` are those that it had taken. */
  async remains(steps: number): Promise<Remains> {
    const { checkpoints, startedAt } = this.#context;
    const { complete } = checkpoints;
    const { saved, missing } = await this.#look(complete?.epochs ?? 0);
    if (missing !== null) {
      const checkpoint = complete && (await this.#numberedBefore(complete));
      if (checkpoint || missing.hasFolder) return { checkpoint, missingFile: checkpoint ? null : missing.name };
    }
    if (saved === null || saved.writtenAt < startedAt) return { checkpoint: complete, missingFile: null };
    return { checkpoint: checkpoints.savedAt(saved.writtenAt, steps), missingFile: null };
  }

  /** With `{epoch}` in its name, a trainer that seldom saves has left an earlier file. */
  async #numberedBefore({ epochs }: Checkpoint): Promise<Checkpoint | null> {
    const { checkpoints } = this.#context;
    if (isDeepStrictEqual(this.#context.wordsAt(0), this.#context.wordsAt(1))) return null;
    for (const earlier of checkpoints.before(epochs)) if ((await this.#look(earlier.epochs)).saved) return earlier;
    return null;
  }

  #look(epochs: number): Promise<Named> {
    return lookAt(this.#context.wordsAt(epochs), this.#context.cwd);
  }
}
