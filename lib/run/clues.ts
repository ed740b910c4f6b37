// What the command line and the log give away of a trainer's ways.
import type { Job } from '../contract/job';
import { PROFILES } from '../trainers';
import type { Sign } from '../trainers/profile';

const BATCH_CHOICES = [...new Set(Object.values(PROFILES).flatMap(({ choosesBatch }) => choosesBatch ?? []))];
const RESUMINGS = Object.values(PROFILES).flatMap(({ resuming }) => resuming ?? []);
const PATTERNS = RESUMINGS.flatMap(({ savesEachEpoch, keepsBatch }) => [
  ...(savesEachEpoch ? [savesEachEpoch.seen, savesEachEpoch.unless] : []),
  ...(keepsBatch ? [keepsBatch.seen, keepsBatch.unless, keepsBatch.resumed] : []),
]);
/** One pass over a block of the log, however many patterns there are. */
const ANY = new RegExp([...BATCH_CHOICES, ...PATTERNS].map(({ source }) => source).join('|'));

export class Clues {
  readonly #seen = new Set<RegExp>();

  /** The latest that the trainer chose by itself, as on its command line. */
  batch: number | null = null;

  constructor(words: readonly string[], trainer: Job['trainer']) {
    this.read(words.join(' '));
    const saving = trainer && PROFILES[trainer].resuming?.savesEachEpoch;
    if (saving) this.#seen.add(saving.seen);
  }

  /** Whole lines. */
  read(text: string): void {
    if (!ANY.test(text)) return;
    for (const pattern of PATTERNS) if (pattern.test(text)) this.#seen.add(pattern);
    for (const pattern of BATCH_CHOICES)
      for (const [, size] of text.matchAll(new RegExp(pattern, 'g'))) this.batch = Number(size) || this.batch;
  }

  get savesEachEpoch(): boolean {
    return RESUMINGS.some(({ savesEachEpoch }) => this.#shows(savesEachEpoch));
  }

  /** Why a lowered batch would not reach the trainer. `willResume`: we would add what resumes it. */
  whyBatchStays(willResume: boolean): string | null {
    const habit = RESUMINGS.map(({ keepsBatch }) => keepsBatch).find((sign) => this.#shows(sign));
    return habit && (willResume || this.#seen.has(habit.resumed)) ? habit.advice : null;
  }

  #shows(sign: Sign | undefined): boolean {
    return sign !== undefined && this.#seen.has(sign.seen) && !this.#seen.has(sign.unless);
  }
}
