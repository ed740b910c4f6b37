// A diagnosis for a job that nobody saw die, with what is needed to tell how far it can be trusted.
import type { DiagnoseOptions, Diagnosis } from '../contract/diagnosis';
import type { Piece } from '../formats/failures/sieve';
import { createLineParser, ProgressReader } from '../formats/progress';
import { diagnosisOf } from './diagnose';
import { readRun, type Run } from './run';

export interface PostMortem {
  diagnosis: Diagnosis;
  /** Whether the log ends in a failure. `maybe`: it has one that the job may have lived through. */
  endsInFailure: 'yes' | 'maybe' | 'no';
  epochsCompleted: number | null;
  totalEpochs: number | null;
}

export function postMortem(pieces: readonly Piece[], options: DiagnoseOptions): PostMortem {
  const run = readRun(pieces, options);
  return { diagnosis: diagnosisOf(run), endsInFailure: endsInFailure(run), ...lastPosition(run) };
}

function endsInFailure({ failure, mayHaveGoneOn, activity, lines }: Run): PostMortem['endsInFailure'] {
  if (!failure) return 'no';
  const parse = createLineParser();
  // A later run was appended.
  if (lines.slice(failure.last + 1).some(({ text }) => parse(text)?.isBanner)) return 'no';
  const hasGoneOn = activity.steps.some(({ index, isBar }) => index > failure.last && !isBar);
  return mayHaveGoneOn || hasGoneOn || failure.kind === 'mention' ? 'maybe' : 'yes';
}

function lastPosition({ lines }: Run): Pick<PostMortem, 'epochsCompleted' | 'totalEpochs'> {
  const reader = new ProgressReader();
  const news = lines.flatMap(({ text }) => reader.read(text));
  return {
    epochsCompleted: news.findLast((each) => each.type === 'start' || each.type === 'epoch')?.completed ?? null,
    totalEpochs: news.findLast((each) => each.type === 'total')?.totalEpochs ?? null,
  };
}
