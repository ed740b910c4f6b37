// A diagnosis for a job that nobody saw die, with what is needed to tell how far it can be trusted.
import type { DiagnoseOptions, Diagnosis } from '../contract/diagnosis';
import type { Piece } from '../formats/failures/sieve';
import { LineSplitter } from '../formats/lines';
import { createLineParser, ProgressReader, type Progress } from '../formats/progress';
import { diagnosisOf } from './diagnose';
import { readRun, type Run } from './run';

export interface PostMortem {
  diagnosis: Diagnosis;
  /** Whether the log ends in a failure. `maybe`: it has one that the job may have lived through. */
  endsInFailure: 'yes' | 'maybe' | 'no';
  epochsCompleted: number | null;
  totalEpochs: number | null;
}

/** `lastText` is the end of the log, whole: the sieve may have dropped the line that began the last epoch. */
export function postMortem(pieces: readonly Piece[], lastText: string, options: DiagnoseOptions): PostMortem {
  const run = readRun(pieces, options);
  return { diagnosis: diagnosisOf(run), endsInFailure: endsInFailure(run), ...lastPosition(lastText) };
}

function endsInFailure({ failure, mayHaveGoneOn, activity, lines }: Run): PostMortem['endsInFailure'] {
  if (!failure) return 'no';
  const parse = createLineParser();
  // A later run was appended.
  if (lines.slice(failure.last + 1).some(({ text }) => parse(text)?.isBanner)) return 'no';
  const hasGoneOn = activity.steps.some(({ index, isBar }) => index > failure.last && !isBar);
  return mayHaveGoneOn || hasGoneOn || failure.kind === 'mention' ? 'maybe' : 'yes';
}

function lastPosition(text: string): Pick<PostMortem, 'epochsCompleted' | 'totalEpochs'> {
  const reader = new ProgressReader();
  const news: Progress[] = [];
  new LineSplitter((line) => news.push(...reader.read(line))).push(`${text}\n`);
  return {
    epochsCompleted: news.findLast((each) => each.type === 'start' || each.type === 'epoch')?.completed ?? null,
    totalEpochs: news.findLast((each) => each.type === 'total')?.totalEpochs ?? null,
  };
}
