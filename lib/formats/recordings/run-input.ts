// All that the watcher's judgement takes in. A recording is a list of these, so a replay judges as the live run did.
import type { WatchGpuError } from '../../contract/error';
import type { Job } from '../../contract/job';
import type { GpuSample, MemoryRange } from '../../contract/sample';
import type { HostLoad, JobReading, Platform } from '../../contract/source';
import type { StepCount, TrainerMemory } from '../../trainers/shared/progress-line';
import type { ProbeReport } from '../probe';
import type { Progress } from '../progress';

export type FaultSubject = 'source' | 'selection' | 'progress' | 'probe' | 'record';

export interface RunSettings {
  totalEpochs?: number | undefined;
  job?: Job | undefined;
  hasProgress: boolean;
  platform: Platform | null;
}

/** By device id, the extremes of the memory readings since the previous input that had ranges. */
export type Ranges = Map<string, MemoryRange>;

export type RunInput =
  /** `mayBePartial`: a device that is left out has not been lost. */
  | {
      type: 'samples';
      samples: GpuSample[];
      ranges: Ranges;
      job: JobReading | null;
      host: HostLoad | null;
      mayBePartial?: boolean;
    }
  | { type: 'epoch'; completed: number; ranges: Ranges }
  /** The job is at this epoch, or at no new one if null. `isRestart`: it is another job than before. */
  | { type: 'start'; completed: number | null; isRestart: boolean; isBacklog?: boolean | undefined }
  /** `isBacklog`: it was printed before the watcher started. */
  | ({ type: 'step'; isRestart: boolean; isBacklog: boolean } & StepCount)
  | { type: 'total'; totalEpochs: number }
  | { type: 'eta'; secondsLeft: number }
  | { type: 'memory'; memory: TrainerMemory }
  | { type: 'probe'; report: ProbeReport }
  /** Null when the fault has gone. */
  | { type: 'fault'; subject: FaultSubject; error: WatchGpuError | null }
  | { type: 'end'; ranges: Ranges };

export function stepInput({ step, isRestart }: Extract<Progress, { type: 'step' }>, isBacklog: boolean): RunInput {
  const { completed, totalSteps, stepsPerEpoch } = step;
  return { type: 'step', completed, totalSteps, stepsPerEpoch, isRestart, isBacklog };
}
