// Whether there is another attempt. Retries are counted; restarts from a checkpoint must each get further.
import type { Cause } from '../contract/diagnosis';
import { formatEpochs } from '../contract/units';
import type { Ending } from './attempt';
import { isBeyond, type Checkpoint } from './checkpoints';
import { isPastHalf } from './headway';
import { jobInput, type JobInput } from './input';
import type { RunOptions } from './options';
import { restsOnKill } from './ram-witness';
import type { Recipe, Settings } from './recipe';
import { remedyFor, type Failure, type Step } from './remedy';
import { howToResume, startsOver } from './starting-over';

/** What a leak looks like in an attempt that was too short to show it. */
const FULL_CARD: readonly Cause[] = ['capacity', 'fragmentation', 'device-oom-unspecified'];

export class Recovery {
  readonly #options: RunOptions;
  readonly #recipe: Recipe;
  #retries = 0;
  #lowerings = 0;
  #hasCrept = false;

  readonly input: JobInput;
  /** What the next attempt continues from. */
  checkpoint: Checkpoint | null = null;

  constructor(options: RunOptions, recipe: Recipe) {
    this.#options = options;
    this.#recipe = recipe;
    this.input = jobInput(options);
  }

  /** The next attempt, or why there is none. */
  after(ending: Ending, settings: Settings, leasedBytes: number): Step | string {
    const next = this.#next(ending, settings, leasedBytes);
    // A job that was stopped for a restart has been asked already.
    return typeof next === 'string' || ending.restart ? next : (this.input.obstacle() ?? next);
  }

  #next(ending: Ending, settings: Settings, leasedBytes: number): Step | string {
    const { attempt, restart, survivors, missingFile } = ending;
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
      if (missingFile) return `Memory crept up until it ran out, and there is no checkpoint at ${missingFile}.`;
      if (!gained) return 'Memory crept up until it ran out, and no newer checkpoint is known to be complete.';
      return this.#restart(settings, gained, 'Memory crept up until it ran out.');
    }

    if (retries === 0) return 'Retries are off.';
    if (restsOnKill(attempt) && !ending.wasRamShort) return 'The job was killed, and nothing shows that RAM ran out.';
    if (this.#retries === retries) return `No retry is left of ${retries}.`;
    const { footprint, clues } = ending;
    const failure = {
      diagnosis,
      recipe: this.#recipe,
      settings,
      footprint,
      clues,
      leasedBytes,
      lowerings: this.#lowerings,
    };
    // Starting over could overwrite the checkpoint, so a remedy has to work with it.
    return this.#retry(ending, failure, gained ?? this.checkpoint ?? this.#presumedCheckpoint(ending));
  }

  #retry(ending: Ending, failure: Failure, from: Checkpoint | null): Step | string {
    const [{ work, attempt }, { startOver }] = [ending, this.#options];
    const step = remedyFor({ ...failure, settings: { ...failure.settings, epoch: from?.epochs ?? null } });
    // Some trainers take a new setting only in a new run.
    if (typeof step === 'string') return from && startOver ? this.#retry(ending, failure, null) : step;
    if (!from && work && isPastHalf(work) && !startOver) return howToResume(work, attempt, step.change.reason);
    this.#retries++;
    if (step.change.remedy === 'smaller-batch') this.#lowerings++;
    const fate = from ? resumption(from) : (work ?? this.checkpoint) && startsOver(work);
    this.checkpoint = from;
    return { ...step, change: { ...step.change, reason: [step.change.reason, fate ?? []].flat().join(' ') } };
  }

  /** None was seen, but a resume that fails costs less than a checkpoint that is overwritten. */
  #presumedCheckpoint({ work, missingFile }: Ending): Checkpoint | null {
    const { resume, startOver } = this.#options;
    if (!resume || !work) return null;
    const isLikely = missingFile === null && work.epochs > 1;
    return isLikely || (isPastHalf(work) && !startOver) ? { epochs: work.epochs, epochsLeft: null } : null;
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
