// What an attempt shows of itself that bears on the next: its work, its checkpoints, its trainer's ways and its RAM.
import type { RunReport } from '../contract/events';
import { LineSplitter } from '../formats/lines';
import { createLineParser } from '../formats/progress';
import type { Request } from './admit';
import { Checkpoints } from './checkpoints';
import { Clues } from './clues';
import { Headway, type Work } from './headway';
import type { RunOptions } from './options';
import { RamWitness } from './ram-witness';
import { Saves, type Remains } from './saves';

export interface Aftermath extends Remains {
  work: Work | null;
  clues: Clues;
  wasRamShort: boolean;
}

/** Make it before the job starts. */
export class Trail {
  readonly #options: RunOptions;
  readonly #headway = new Headway();
  readonly #parse = createLineParser();
  readonly #lines = new LineSplitter((text) => {
    const line = this.#parse(text);
    this.#headway.read(text, line);
    if (line) this.checkpoints.read(line);
  });

  readonly checkpoints = new Checkpoints();
  readonly clues: Clues;
  readonly saves: Saves;
  readonly ram: RamWitness | null;

  constructor({ options, recipe, settings }: Request) {
    this.#options = options;
    this.clues = new Clues(recipe.args(settings), recipe.job(settings).trainer);
    const wordsAt = (epoch: number): string[] => recipe.resumeWords({ ...settings, epoch });
    const { checkpoints, clues } = this;
    this.saves = new Saves({ checkpoints, clues, wordsAt, cwd: options.cwd, startedAt: Date.now() });
    this.ram = options.retries ? new RamWitness() : null;
  }

  readProgress(text: string): void {
    if (this.#options.retries || this.#options.resume) this.#lines.push(text);
  }

  /** Only a `failed` attempt has its files looked at. */
  async end(report: RunReport | undefined, hasFailed: boolean): Promise<Aftermath> {
    const { resume, totalEpochs } = this.#options;
    const [work, wasRamShort] = [this.#headway.work(totalEpochs, report), this.ram?.wasShort ?? false];
    const remains =
      resume && hasFailed ? await this.saves.remains(work?.steps ?? 0) : { checkpoint: null, missingFile: null };
    return { ...remains, work, clues: this.clues, wasRamShort };
  }
}
