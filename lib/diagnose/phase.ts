// What the job was doing when it failed.
import type { Phase } from '../contract/diagnosis';
import { phaseOf } from '../formats/failures/frames';
import { wasStarting } from './program';
import type { Run } from './run';

const GATHERING = /[:.](?:torch_pad_and_concatenate|nested_concat)$/;
/** Lines of code that a traceback quotes, for reports that have lost its frames. */
const QUOTED_CODE: readonly [Phase, RegExp][] = [
  ['backward', /[._]backward\(/],
  ['optimizer', /\boptim\w{0,8}\.step\(|\bexp_avg(?:_sq)?\b|torch\._foreach_/],
  [
    'load',
    /\.from_(?:pretrained|single_file)\(|\b(?:\w{0,20}model|net|pipe(?:line)?|unet)\.(?:to|cuda)\(|param_applied = fn\(|return t\.to\(|\btorch\.load\(/,
  ],
];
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
  const above = lines.slice(start, failure.first);
  for (const [quoted, pattern] of QUOTED_CODE) {
    const code = above.findLastIndex(({ text }) => pattern.test(text) && isFailingLine(text));
    if (code >= 0) return { phase: quoted, proof: start + code };
  }
  // The shell writes `Killed` on the bar's own line.
  const latestStep = run.activity.steps.findLast(({ index }) => index < failure.first)?.index ?? -1;
  const bar = [failure.first, latestStep].find((index) => UNFINISHED_LOAD.test(lines[index]?.text ?? ''));
  return bar === undefined ? { phase } : { phase: 'load', proof: bar };
}

/** Notebooks also quote the lines around it, by their numbers and with no arrow. */
function isFailingLine(text: string): boolean {
  return !/^\d{1,6} /.test(text);
}

/** The Hugging Face Trainer was joining one batch's predictions to those of all the batches before it. */
export function wasGathering({ frames }: Run): boolean {
  return frames.some(({ place }) => GATHERING.test(place));
}

/** The estimator simulates a trainer's steps, so its numbers say nothing of any other failure. */
export function isSimulated(run: Run, phase: Phase): boolean {
  return phase !== 'load' && !run.program && !wasGathering(run);
}
