// Whether there is another attempt. Retries are counted; restarts from a checkpoint must each get further.
import type { Cause } from '../contract/diagnosis';
import { formatEpochs } from '../contract/units';
import type { Ending } from './attempt';
import { isBeyond, type Checkpoint } from './checkpoints';
import type { RunOptions } from './options';
import type { Recipe, Settings } from './recipe';
import { remedyFor, type Step } from './remedy';

/** What a leak looks like in an attempt that was too short to show it. */
const FULL_CARD: readonly Cause[] = ['capacity', 'fragmentation', 'device-oom-unspecified'];

export class Recovery {
  readonly #options: RunOptions;
  readonly #recipe: Recipe;
  #retries = 0;
  #lowerings = 0;
  #hasCrept = false;

  /** What the next attempt continues from. */
  checkpoint: Checkpoint | null = null;

  constructor(options: RunOptions, recipe: Recipe) {
    this.#options = options;
    this.#recipe = recipe;
  }

  /** The next attempt, or why there is none. */
  after(ending: Ending, settings: Settings, leasedBytes: number): Step | string {
    const { attempt, restart, footprint, survivors } = ending;
    const { diagnosis } = attempt;
    const { retries = 0, resume } = this.#options;
    if (attempt.outcome === 'succeeded') return 'The job succeeded.';
    if (survivors.length > 0) return 'Processes of the last attempt could not be ended.';
    if (restart) return this.#restart(settings, restart.checkpoint, restart.risk.message);
    if (!diagnosis || diagnosis.cause === 'not-memory' || diagnosis.cause === 'unknown') {
      return 'The job failed, and nothing points to memory.';
    }

    const gained = ending.checkpoint && isBeyond(ending.checkpoint, this.checkpoint) ? ending.checkpoint : null;
    if (diagnosis.cause === 'creep' || (gained && this.#hasCrept && FULL_CARD.includes(diagnosis.cause))) {
      if (!resume) return 'Memory crept up until it ran out, and no way to resume was given.';
      if (!gained) return 'Memory crept up until it ran out, and no newer checkpoint is known to be complete.';
      return this.#restart(settings, gained, 'Memory crept up until it ran out.');
    }

    if (retries === 0) return 'Retries are off.';
    if (this.#retries === retries) return `No retry is left of ${retries}.`;
    const failure = { diagnosis, recipe: this.#recipe, footprint, leasedBytes, lowerings: this.#lowerings };
    // Starting over could overwrite the checkpoint, so a remedy has to work with it.
    const step = remedyFor({ ...failure, settings: gained ? { ...settings, epoch: gained.epochs } : settings });
    if (typeof step === 'string') return step;
    this.#retries++;
    if (step.change.remedy === 'smaller-batch') this.#lowerings++;
    this.checkpoint = gained ?? this.checkpoint;
    const reason = [step.change.reason, ...(this.checkpoint ? [resumption(this.checkpoint)] : [])].join(' ');
    return { ...step, change: { ...step.change, reason } };
  }

  #restart(settings: Settings, checkpoint: Checkpoint, why: string): Step {
    [this.checkpoint, this.#hasCrept] = [checkpoint, true];
    return {
      settings: { ...settings, epoch: checkpoint.epochs },
      change: { cause: 'creep', remedy: 'restart-from-checkpoint', reason: `${resumption(checkpoint)} ${why}` },
    };
  }
}

function resumption({ epochs }: Checkpoint): string {
  return `The job resumes from its checkpoint${epochs > 0 ? ` after ${formatEpochs(epochs)}` : ''}.`;
}
