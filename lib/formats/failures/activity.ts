// The lines that show a job at work, and the memory that it logged.
import { ofEveryTrainer } from '../../trainers';
import { createLineParser } from '../progress';
import type { LogLine } from './clean';
import { bytesOf } from './transcript';

export interface Step {
  index: number;
  /** A bar is drawn once more as its process dies, so it says less than other lines do. */
  isBar: boolean;
  /** Programs that only predict have bars and steps too. */
  isTraining: boolean;
  /** Other ranks go on loading after one has failed. */
  isLoading: boolean;
}

export interface Usage {
  index: number;
  /** Counts the log's lines and redraws, with those that were dropped. */
  place: number;
  /** From 0. */
  epoch: number | null;
  bytes: number;
  /** Set for a figure that any larger batch lifts. */
  highWater?: { step: number | null };
}

export interface Activity {
  steps: Step[];
  usage: Usage[];
}

const LONGEST_PROGRESS = 1000;
const BAR = /\d\/\d{1,12} \[\d{1,4}:\d\d|\dit \[\d/;
const COUNTER =
  /^\W{0,3}(?:train(?:ing)? )?(?:epoch|step|iter(?:ation)?|batch)\W{1,3}\d|loss['"]?(?:: ?|=| )\d{1,9}\.\d/i;
const OF_TRAINING = /loss|epoch|\btrain/i;
const OF_LOADING = /\b(?:Loading|Downloading|Fetching|Capturing|Resolving|Tokenizing|Map|Filter)\b[^|]{0,80}:/;
const MENDERS = ofEveryTrainer(({ mendCutLine }) => mendCutLine);
/** Peak counters only ever rise, and so say nothing. */
const LOGGED_USE =
  /(?=allocated|vram|gpu|cuda)(?<!(?:max|peak|free|total|cpu|host)[\w ]{0,20})(?:allocated(?: memory)?|vram|(?:gpu|cuda)[ _]?mem(?:ory)?)(?:[ _](?:used|usage))?(?: ?\(([MG])i?B\))?[:= ]{1,4}(\d{1,9}(?:\.\d{1,20})?)(?: ?([MG])(?:i?B)?\b)?/i;

/** `skipped` holds the lines of failure messages, whose figures are not a log of use. */
export function readActivity(lines: readonly LogLine[], skipped: ReadonlySet<number>): Activity {
  const activity: Activity = { steps: [], usage: [] };
  const parse = createLineParser();
  for (const [index, line] of lines.entries()) {
    if (skipped.has(index)) continue;
    const text = line.text.slice(0, LONGEST_PROGRESS);
    const progress = parse(MENDERS.reduce((cut, mend) => mend(cut), text));
    const [isBar, logged] = [BAR.test(text), loggedBytes(text)];
    if (progress || isBar || COUNTER.test(text))
      activity.steps.push({
        index,
        isBar,
        isTraining: progress !== null || OF_TRAINING.test(text),
        isLoading: isBar && OF_LOADING.test(text),
      });
    const bytes = progress?.memory?.bytes ?? logged;
    if (bytes <= 0) continue;
    const usage: Usage = { index, place: line.place, epoch: progress?.memory ? (progress.epoch ?? null) : null, bytes };
    if (progress?.memory && progress.isHighWaterMark) usage.highWater = { step: progress.step?.completed ?? null };
    activity.usage.push(usage);
  }
  return activity;
}

/** The unit may stand in the label. A number without one could be anything, and gives 0. */
function loggedBytes(text: string): number {
  const [, labelUnit, number, unit = labelUnit] = LOGGED_USE.exec(text) ?? [];
  return unit === undefined ? 0 : bytesOf(`${number}${unit}`);
}
