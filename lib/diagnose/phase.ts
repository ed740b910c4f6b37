// What the job was doing when it failed.
import type { Phase } from '../contract/diagnosis';
import { phaseOf } from '../formats/failures/frames';
import { wasStarting } from './program';
import type { Run } from './run';

/** Lines of code that a traceback quotes, for reports that have lost its frames. */
const LOADING_CODE =
  /\.from_(?:pretrained|single_file)\(|\b(?:\w{0,20}model|net|pipe(?:line)?|unet)\.(?:to|cuda)\(|param_applied = fn\(|return t\.to\(|\btorch\.load\(/;
const UNFINISHED_LOAD =
  /Loading (?:checkpoint shards|pipeline components|safetensors checkpoint shards|weights)\W{1,8}\d\d?%/;
/** How far above the traceback that code is looked for. */
const REACH = 4;

/** `proof` is the index of the line that shows it. */
export function findPhase(run: Run): { phase: Phase; proof?: number | undefined } {
  const { failure, witnesses, program, scene, lines } = run;
  const told = [failure, ...witnesses].find((message) => message?.phase);
  if (told) return { phase: told.phase!, proof: told.first };
  const { phase, frame } = phaseOf(run.frames);
  // A server runs forward passes as it starts, to measure them.
  if (program && wasStarting(program, scene)) return { phase: 'load' };
  if (frame || !failure) return { phase, proof: frame?.index };

  const start = Math.max(0, (run.frames[0]?.index ?? failure.first) - REACH);
  const code = lines.slice(start, failure.first + 1).findLastIndex(({ text }) => LOADING_CODE.test(text));
  if (code >= 0) return { phase: 'load', proof: start + code };
  // The shell writes `Killed` on the bar's own line.
  const latestStep = run.activity.steps.findLast(({ index }) => index < failure.first)?.index ?? -1;
  const bar = [failure.first, latestStep].find((index) => UNFINISHED_LOAD.test(lines[index]?.text ?? ''));
  return bar === undefined ? { phase } : { phase: 'load', proof: bar };
}

/** The Hugging Face Trainer was joining one batch's predictions to those of all the batches before it. */
export function wasGathering({ frames }: Run): boolean {
  return frames.some(({ place }) => /[:.](?:torch_pad_and_concatenate|nested_concat)$/.test(place));
}

/** The estimator simulates a trainer's steps, so its numbers say nothing of any other failure. */
export function isSimulated(run: Run, phase: Phase): boolean {
  return phase !== 'load' && !run.program && !wasGathering(run);
}
