// What a trainer says about the job and the GPU as it starts.
import type { Job } from '../contract/job';
import { ofEveryTrainer, PROFILES, TRAINERS } from '../trainers';
import type { Pair } from '../trainers/shared/arguments';
import { bytesOf, squeezedPattern, type Transcript } from './failures/transcript';
import { jobFromArguments } from './trainer-arguments';

export interface Banner {
  job: Partial<Job>;
  gpu: { name: string; totalBytes: number } | null;
  /** As the trainer counted them. A model of the same name with another count is another model. */
  parameters: number | null;
}

const PAIR = /[,(:](\w{1,40})=(\[[^\]]{0,200}\]|'[^']{0,300}'|\d{1,3}(?:,\d{1,3}(?![\w=])){1,64}|[^,)\n]{0,300})/g;
const LONGEST_LIST = 8000;
const CARDS = ofEveryTrainer(({ banner }) => banner?.cards).flat();
const TORCH_VERSIONS = ofEveryTrainer(({ banner }) => banner?.torchVersion);
const PARAMETERS = ofEveryTrainer(({ banner }) => banner?.parameters);

/** Of the last run that began before line `end`, since logs are appended to. */
export function readBanner(transcript: Transcript, end: number): Banner {
  const lines = transcript.lines.slice(0, end + 1).map(({ text }) => text);
  const gpu = readCard(lines);
  const torchVersion = lastMatch(lines, ...TORCH_VERSIONS)?.[1];
  const openings = openingsIn(transcript).filter(({ index }) => transcript.indexAt(index) <= end);
  const opening = openings.at(-1);
  if (!opening) return { job: torchVersion ? { torchVersion } : {}, gpu, parameters: null };

  const list = openings.findLast(({ isList }) => isList) ?? opening;
  const listed = list.trainer === opening.trainer ? pairsAt(transcript.squeezed, list.index) : [];
  const { start, remarks } = PROFILES[opening.trainer].banner!;
  const ofRun = start ? lines : lines.slice(transcript.indexAt(opening.index));
  const remarked = Object.entries(remarks).flatMap(([name, pattern]): Pair[] => {
    const value = lastMatch(ofRun, pattern)?.[1];
    return value === undefined ? [] : [[name, value]];
  });
  const trainer = TRAINERS.find((name) => PROFILES[name].claimsBanner?.(listed)) ?? opening.trainer;
  const job = jobFromArguments(trainer, [...listed, ...remarked]);
  const parameters = Number(lastMatch(ofRun, ...PARAMETERS)?.[1]?.replaceAll(',', '')) || null;
  return { job: { ...job, ...(torchVersion && { torchVersion }) }, gpu, parameters };
}

export function readCard(lines: readonly string[]): Banner['gpu'] {
  const card = CARDS.map((form) => lastMatch(lines, form)).find((match) => match && bytesOf(match[2]!) > 0);
  return card ? { name: card[1]!, totalBytes: bytesOf(card[2]!) } : null;
}

function openingsIn({ squeezed }: Transcript) {
  return TRAINERS.flatMap((trainer) => {
    const { list, start } = PROFILES[trainer].banner ?? {};
    return [list, start].flatMap((sign) =>
      sign
        ? [...squeezed.matchAll(squeezedPattern(sign, 'g'))].map(({ index }) => ({
            trainer,
            index,
            isList: sign === list,
          }))
        : [],
    );
  }).sort((a, b) => a.index - b.index);
}

function lastMatch(lines: readonly string[], ...patterns: RegExp[]): RegExpExecArray | undefined {
  const line = lines.findLast((text) => patterns.some((pattern) => pattern.test(text)));
  return line === undefined ? undefined : patterns.map((pattern) => pattern.exec(line)).find((match) => match !== null);
}

/** Reversed, so that the list's own value counts and not one from the text after it. */
function pairsAt(squeezed: string, start: number): Pair[] {
  const matches = squeezed.slice(start, start + LONGEST_LIST).matchAll(PAIR);
  return Array.from(matches, ([, name, value]): Pair => [name!, value!]).reverse();
}
