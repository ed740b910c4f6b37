// How a job ended, by its exit status where that was kept, and else by its log.
import { awaitedCalculator } from '../background/calculator';
import type { Diagnosis } from '../contract/diagnosis';
import type { RunReport } from '../contract/events';
import type { Job } from '../contract/job';
import type { Leak } from '../contract/leak';
import { describeExit } from '../diagnose/exit';
import type { PostMortem } from '../diagnose/post-mortem';
import { noGpu } from '../telemetry/no-gpu-feed';
import { watchNewJob } from '../watch/watcher';
import type { Remains } from './found-job';
import { readLog } from './read-log';

export interface JobEnding {
  /** `aborted`: by `stop()`. `unknown`: there is no exit status, and the log does not end in a failure. */
  outcome: 'succeeded' | 'failed' | 'aborted' | 'unknown';
  /** These three are null where the exit status was not kept. */
  exitCode: number | null;
  exitSignal: string | null;
  time: number | null;
  /** All of this in words. */
  message: string;
  /** For `failed`, unless its log is lost, and for `unknown` with an error that may have been the cause. */
  diagnosis: Diagnosis | null;
  /** As its log has them. */
  epochsCompleted: number | null;
  totalEpochs: number | null;
  /** What the probe had named. */
  leaks: Leak[];
  /** Null unless it was watched as it ended. */
  report: RunReport | null;
}

type Verdict = Pick<JobEnding, 'outcome' | 'message' | 'diagnosis'>;

const SILENT_DEATHS =
  "A kill for want of RAM leaves no line in a log: look for 'Killed process' in dmesg, or for OOMKilled in the container's state.";

export async function readEnding(
  log: string,
  remains: Remains,
  report: RunReport | null,
  job: Job | undefined,
): Promise<JobEnding> {
  const { exitCode = null, exitSignal = null, time = null } = remains.exit ?? {};
  const { pieces, lastText, fault } = await readLog(log, remains);
  const seen = await withLastProbeReports(report, remains.probe);
  const circumstances = { job, exitCode, exitSignal, report: seen };
  const found = await awaitedCalculator().run('postMortem', pieces, lastText, circumstances);
  const { outcome, message, diagnosis } = verdictOf(remains, found, fault === null);
  const { epochsCompleted, totalEpochs } = found;
  return {
    ...{ outcome, exitCode, exitSignal, time, message: fault ? `${message} ${fault}` : message, diagnosis },
    ...{ epochsCompleted, totalEpochs, leaks: seen?.leaks ?? [], report },
  };
}

/** A watcher hears only what the probe writes after it has come. */
async function withLastProbeReports(report: RunReport | null, probe?: string): Promise<RunReport | undefined> {
  if (probe === undefined) return report ?? undefined;
  const heard = await watchNewJob({ source: noGpu(), probe }).stop();
  if (report === null) return heard;
  const leaks = report.leaks.length > 0 ? report.leaks : heard.leaks;
  return { ...report, leaks, holdersAtFailure: report.holdersAtFailure ?? heard.holdersAtFailure };
}

function verdictOf({ exit, wasStopped, isOutOfSight }: Remains, found: PostMortem, hasLog: boolean): Verdict {
  const { diagnosis, endsInFailure, epochsCompleted, totalEpochs } = found;
  if (wasStopped) return { outcome: 'aborted', message: 'The job was stopped on request.', diagnosis: null };
  if (exit?.exitCode === 0)
    return { outcome: 'succeeded', message: 'The job ended with exit code 0.', diagnosis: null };
  // Node has no name for a real-time signal.
  if (exit?.exitCode || exit?.exitSignal) {
    const how = `The job ended with ${describeExit(exit)}.`;
    if (!hasLog && diagnosis.cause === 'not-memory') return { outcome: 'failed', message: how, diagnosis: null };
    const message = diagnosis.summary.includes(how) ? diagnosis.summary : `${how} ${diagnosis.summary}`;
    return { outcome: 'failed', message, diagnosis };
  }

  const gone = isOutOfSight
    ? 'The job ran before a reboot or in another container, and shows no sign of life. Its exit status is not known.'
    : 'The job is gone, and its exit status is not known.';
  if (endsInFailure === 'yes')
    return { outcome: 'failed', message: `${gone} Its log ends in a failure. ${diagnosis.summary}`, diagnosis };
  if (endsInFailure === 'maybe') {
    const message = `${gone} Its log has an error that it may have lived through. ${diagnosis.summary}`;
    return { outcome: 'unknown', message, diagnosis: { ...diagnosis, isCertain: false } };
  }
  if (!hasLog) return { outcome: 'unknown', message: gone, diagnosis: null };
  const sign =
    totalEpochs !== null && epochsCompleted === totalEpochs
      ? `Its log reaches the last of ${totalEpochs} epochs, so it has probably finished.`
      : `No failure ends its log, so it may have finished or been killed. ${SILENT_DEATHS}`;
  return { outcome: 'unknown', message: `${gone} ${sign}`, diagnosis: null };
}
