// All that the log and the options say about a run, before anything is concluded.
import { defined } from '../contract/defined';
import type { DiagnoseOptions, Diagnosis } from '../contract/diagnosis';
import type { Job } from '../contract/job';
import { findModel } from '../estimate/models';
import { targetOf } from '../estimate/target';
import { withinRange } from '../estimate/usable';
import { readBanner, type Banner } from '../formats/banner';
import { readActivity, type Activity } from '../formats/failures/activity';
import { cleanLines, type LogLine } from '../formats/failures/clean';
import type { Sizes } from '../formats/failures/format';
import { framesOf, type Frame } from '../formats/failures/frames';
import { linesOf, readMessages, type Message } from '../formats/failures/messages';
import type { Piece } from '../formats/failures/sieve';
import { transcriptOf } from '../formats/failures/transcript';
import { exitMessage } from './exit';
import { chooseFailure, type Choice } from './failure';
import { ownSteps, workloadOf, type Workload } from './program';

export interface Run extends Choice, Workload {
  options: DiagnoseOptions;
  lines: readonly LogLine[];
  activity: Activity;
  /** Of the failure. */
  frames: Frame[];
  /** The failure with its traceback, and the lines just after it. */
  scene: readonly LogLine[];
  sizes: Sizes;
  /** The other messages that `sizes` draws on. */
  companions: Message[];
  banner: Banner;
  job: Partial<Job>;
  gpu: Diagnosis['gpu'];
}

/** Callers report a failure again, each in its own words. */
const SCENE_AFTER = 12;

export function readRun(pieces: readonly Piece[], options: DiagnoseOptions): Run {
  const transcript = transcriptOf(cleanLines(pieces));
  const { lines } = transcript;
  const messages = readMessages(transcript);
  const activity = readActivity(lines, new Set(messages.flatMap(linesOf)));
  const exit = exitMessage(options, lines.length);
  const choice = chooseFailure(exit ? [...messages, exit] : messages, lines, ownSteps(activity, lines), options);
  const { failure, survived } = choice;

  const subject = failure ?? survived;
  const companions = subject ? companionsOf(subject, messages, choice.witnesses) : [];
  const sizes = [...companions, subject].reduce<Sizes>((all, message) => ({ ...all, ...message?.sizes }), {});
  // A report may quote the error above the log.
  const before = readBanner(transcript, failure?.first ?? lines.length);
  const banner = before.job.trainer ? before : readBanner(transcript, lines.length);
  // A dry run has seen what the banner only names, and takes no such settings.
  const isRecorded = options.job?.model !== undefined && findModel(options.job.model).recorded !== undefined;
  const job = { ...(!isRecorded && withinRange(banner.job)), ...defined(options.job ?? {}) };
  const frames = failure && failure !== exit ? framesOf(lines, failure) : [];
  const gpu = gpuOf(options, banner, sizes);
  const scene = failure ? sceneOf(failure, frames, lines) : [];
  const workload = workloadOf({ lines, scene, witnesses: choice.witnesses, frames, activity, job });
  return { ...choice, ...workload, options, lines, activity, frames, scene, sizes, companions, banner, job, gpu };
}

function sceneOf({ first, last }: Message, frames: readonly Frame[], lines: readonly LogLine[]): LogLine[] {
  return lines.slice(
    Math.min(first, frames[0]?.index ?? first),
    Math.max(last, frames.at(-1)?.index ?? 0) + 1 + SCENE_AFTER,
  );
}

/** TensorFlow prints the request, the pool and the card in separate messages. The most telling is last. */
function companionsOf(subject: Message, messages: readonly Message[], witnesses: readonly Message[]): Message[] {
  const latest = (holds: (message: Message) => boolean): Message[] => messages.filter(holds).slice(-1);
  const card = latest(({ kind, family }) => kind === 'context' && family === undefined);
  // Vulkan gives the size in one line and the limit that it passed in the next.
  if (subject.program && subject.kind === 'oversized')
    return witnesses.filter(({ sizes }) => sizes.requested).slice(-1);
  if (subject.family !== 'tensorflow') return subject.kind === 'killed' || subject.kind === 'host' ? card : [];
  const ofFamily = (size: keyof Sizes): Message[] =>
    latest(({ family, sizes }) => family === subject.family && sizes[size] !== undefined);
  return [...card, ...ofFamily('pool'), ...ofFamily('allocated'), ...ofFamily('requested')];
}

function gpuOf({ gpu, report }: DiagnoseOptions, banner: Banner, sizes: Sizes): Diagnosis['gpu'] {
  const { name, availableBytes, takenBytes } = targetOf(gpu);
  const watched = report?.devices.length === 1 ? report.devices[0] : undefined;
  const givenBytes = availableBytes === null ? null : availableBytes + takenBytes;
  const card = {
    name: name ?? banner.gpu?.name ?? watched?.name ?? null,
    totalBytes: givenBytes ?? banner.gpu?.totalBytes ?? sizes.total ?? watched?.totalBytes ?? null,
  };
  return card.name === null && card.totalBytes === null ? null : card;
}
