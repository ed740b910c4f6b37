// What was running: a trainer, another program, or something that the log does not show.
import type { Job } from '../contract/job';
import type { Activity, Step } from '../formats/failures/activity';
import type { LogLine } from '../formats/failures/clean';
import type { Frame } from '../formats/failures/frames';
import type { Message } from '../formats/failures/messages';
import { PROGRAMS } from '../formats/failures/programs';
import { prediction } from '../formats/failures/programs/prediction';
import type { Program } from '../formats/failures/programs/program';

export interface Workload {
  /** The one that failed, if it is no trainer. */
  program: Program | null;
  /** One that shares the GPU with the trainer that failed, as in reinforcement learning. */
  neighbour: Program | null;
  showsTraining: boolean;
}

interface Clues {
  lines: readonly LogLine[];
  /** The failure with its traceback and the lines around it. */
  scene: readonly LogLine[];
  witnesses: readonly Message[];
  frames: readonly Frame[];
  activity: Activity;
  job: Partial<Job>;
}

const TRAINING_FRAME =
  /\/(?:\w{0,40}(?:train|fine_?tun)\w{0,40}|sft|dpo)\.py:|[:._](?:train\w{0,20}|fit|backward|compute_loss)$|\/optim\//;
const LONGEST_LINE = 1000;

export function workloadOf({ lines, scene, witnesses, frames, activity, job }: Clues): Workload {
  const hasFrame = (pattern: RegExp): boolean => frames.some(({ place }) => pattern.test(place));
  const showsTraining =
    job.trainer !== undefined || hasFrame(TRAINING_FRAME) || activity.steps.some(({ isTraining }) => isTraining);
  const inLog = (program: Program): boolean => shows(program, lines);
  const atScene = PROGRAMS.find(
    (program) => witnesses.some((message) => message.program === program.name) || shows(program, scene),
  );
  // A trainer may import any of them, so there only the failure's own lines count.
  if (!atScene && showsTraining) {
    const isNeighbour = (program: Program): boolean =>
      program.settings.some(({ helps }) => helps.includes('beside-training')) && inLog(program);
    return { program: null, neighbour: PROGRAMS.find(isNeighbour) ?? null, showsTraining };
  }
  const found = atScene ?? PROGRAMS.find(inLog) ?? (hasFrame(prediction.sign) ? prediction : null);
  const host = found && PROGRAMS.find((program) => program.embeds === found.name && inLog(program));
  return { program: host ?? found, neighbour: null, showsTraining };
}

/** Those that show a job going on. What a server does after a failure is another request, and no proof of that. */
export function ownSteps({ steps }: Activity, lines: readonly LogLine[]): Step[] {
  const work = steps.filter(({ isLoading }) => !isLoading);
  const mayServe = work.length > 0 && !work.some(({ isTraining }) => isTraining);
  return mayServe && PROGRAMS.some((program) => shows(program, lines)) ? [] : work;
}

/** Whether the program, or the one inside it, was still starting. */
export function wasStarting(program: Program, scene: readonly LogLine[]): boolean {
  const signs = [program, PROGRAMS.find(({ name }) => name === program.embeds)].flatMap((each) => each?.starting ?? []);
  return scene.some(({ text }) => signs.some((sign) => sign.test(text.slice(0, LONGEST_LINE))));
}

function shows({ sign }: Program, lines: readonly LogLine[]): boolean {
  return lines.some(
    ({ prefix, text }) => sign.test(text.slice(0, LONGEST_LINE)) || (prefix !== '' && sign.test(prefix)),
  );
}
