import { ofEveryTrainer } from '../trainers';
import type { ProgressLine, StepCount, StepTiming, TrainerMemory } from '../trainers/shared/progress-line';
import { createStepCounter } from './step-counter';

export type Progress =
  /** The first epoch seen of a run, which may have been resumed. `isRestart`: another run came before. */
  | { type: 'start'; completed: number; isRestart: boolean }
  | { type: 'total'; totalEpochs: number }
  | { type: 'epoch'; completed: number }
  | { type: 'step'; step: StepCount & StepTiming; isRestart: boolean }
  | { type: 'memory'; memory: TrainerMemory }
  | { type: 'eta'; secondsLeft: number };

/** Reads the lines of one log, in their order. The first format that matches has the line. */
export function createLineParser(): (text: string) => ProgressLine | null {
  const formats = ofEveryTrainer(({ progress }) => progress)
    .flatMap((create) => create())
    .sort((a, b) => Number(a.isLastResort ?? false) - Number(b.isLastResort ?? false));
  return (text) => {
    // A log that was copied from a web page has no-break spaces.
    const line = text.replaceAll('\u00a0', ' ');
    for (const format of formats) {
      const match = format.pattern.exec(line);
      if (!match) continue;
      const rest = line.slice(match.index + match[0].length);
      return format.read([Number(match[1]), Number(match[2]), Number(match[3]), Number(match[4])], rest, line);
    }
    return null;
  };
}

/** Follows a trainer through its lines, from all of its streams. */
export class ProgressReader {
  readonly #parse = createLineParser();
  readonly #countStep = createStepCounter();
  #latestEpoch: number | null = null;
  #completed = 0;
  #totalEpochs: number | null = null;
  #sawBanner = false;

  read(text: string): Progress[] {
    const line = this.#parse(text);
    if (line === null || !isPlausible(line)) return [];
    const { epoch, totalEpochs, step, memory, secondsLeft } = line;
    const news: Progress[] = [];
    if (line.isBanner) this.#sawBanner = true;

    if (epoch !== undefined && this.#beginsRun(epoch, totalEpochs)) {
      news.push({ type: 'start', completed: epoch, isRestart: this.#latestEpoch !== null });
      [this.#latestEpoch, this.#completed, this.#sawBanner] = [epoch, epoch, false];
    }
    if (totalEpochs !== undefined && totalEpochs !== this.#totalEpochs) {
      this.#totalEpochs = totalEpochs;
      news.push({ type: 'total', totalEpochs });
    }
    const move = step && this.#countStep(step);
    if (move) news.push({ type: 'step', step, ...move });
    if (epoch !== undefined) this.#reach(epoch, news);
    // A bar is redrawn after its epoch has ended, and that figure is not the next epoch's.
    if (memory && (epoch === undefined || epoch === this.#completed)) news.push({ type: 'memory', memory });
    if (secondsLeft !== undefined) news.push({ type: 'eta', secondsLeft });
    if (epoch !== undefined && line.isEpochDone) this.#reach(epoch + 1, news);
    if (epoch !== undefined) this.#latestEpoch = Math.max(epoch, this.#latestEpoch ?? 0);
    return news;
  }

  #reach(completed: number, news: Progress[]): void {
    if (completed <= this.#completed) return;
    this.#completed = completed;
    news.push({ type: 'epoch', completed });
  }

  #beginsRun(epoch: number, totalEpochs: number | undefined): boolean {
    if (this.#latestEpoch === null || this.#sawBanner) return true;
    if (epoch < this.#completed && totalEpochs !== undefined && totalEpochs !== this.#totalEpochs) return true;
    // One epoch behind is a slower rank or a buffered stream, unless the run was over.
    const isOver = this.#totalEpochs !== null && this.#completed >= this.#totalEpochs;
    return epoch < this.#latestEpoch - (isOver ? 0 : 1);
  }
}

function isPlausible({ epoch = 0, totalEpochs }: ProgressLine): boolean {
  return (
    epoch >= 0 &&
    (totalEpochs === undefined || (Number.isSafeInteger(totalEpochs) && totalEpochs >= Math.max(1, epoch)))
  );
}
