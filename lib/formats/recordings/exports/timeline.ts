// Puts a table's readings in order and into rounds, with the epochs and steps that they show.
import type { GpuSample } from '../../../contract/sample';
import { createStepCounter } from '../../step-counter';
import { secondsBetween } from '../clock';
import type { Round } from '../playback';
import { stepInput, type RunInput } from '../run-input';
import type { Moment, Reading } from './readings';

/** A clock goes forward this many times for each time that it goes back. A column of step times does not. */
const FORWARD_FACTOR = 4;
/** With fewer epochs the watcher would wait for more, and the readings by themselves say more. */
const LEAST_EPOCHS = 5;
/** No tracker samples a GPU twice within `seconds`. If `times` readings are that close, they are of several runs. */
const BUNCHED = { seconds: 0.5, times: 10 };
/** Twice W&B's longest usual interval, so that a run that skips a beat is still in each round. */
const MIXED_ROUND_SECONDS = 60;

export interface Timeline {
  hasClock: boolean;
  /** How many readings lack the time that the others have. */
  untimed: number;
  hasEpochs: boolean;
  /** Runs that share a name share a column. Only the fullest of each minute is played, or they would pass for a trend. */
  mixesRuns: boolean;
  rounds(sampleOf: (reading: Reading) => GpuSample): Iterable<Round>;
}

/**
 * Sorts `readings` where that is safe. `isInBlocks`: the rows may be in order of something other than time.
 * `areSystemMetrics`: a tracker took them by its own timer, and numbered them by a count of its own.
 */
export function timelineOf(readings: Reading[], isInBlocks: boolean, areSystemMetrics: boolean): Timeline {
  const stamps = readings.flatMap(({ moment }) => moment.stamp ?? []);
  const steps = stamps.slice(1).map((stamp, i) => secondsBetween(stamps[i]!, stamp));
  const [forward, back] = [steps.filter((step) => step > 0).length, steps.filter((step) => step < 0).length];
  const goesForward = forward >= FORWARD_FACTOR * back;
  const areDates =
    stamps.length > 0 && stamps.every((stamp) => stamp.isAbsolute || stamp.readings[0] !== stamp.readings[1]);
  const moves = forward + back > 0 || readings.length === 1;
  const hasClock = 2 * stamps.length >= readings.length && moves && (areDates || goesForward || forward === 0);

  const canSort = stamps.every(({ period, readings: [a, b] }) => period === 0 && a === b);
  if (hasClock && canSort && (isInBlocks || !goesForward)) {
    // One with no time stays beside the reading before it.
    let latest = stamps[0]!;
    for (const { moment } of readings) latest = moment.stamp ??= latest;
    readings.sort((a, b) => a.moment.stamp!.readings[0] - b.moment.stamp!.readings[0]);
  } else if (!hasClock && isInBlocks && readings.every(({ moment }) => moment.step !== null)) {
    readings.sort((a, b) => a.moment.step! - b.moment.step!);
  }

  // Each run has its own position, and the watcher follows one.
  const isOneRun = readings.every(({ host }) => host === readings[0]!.host);
  const epochs = new Set(readings.flatMap(({ moment: { epoch } }) => (epoch === null ? [] : Math.floor(epoch))));
  const hasEpochs = isOneRun && epochs.size >= LEAST_EPOCHS;
  const mixesRuns = areSystemMetrics && hasClock && areBunched(readings);
  return {
    hasClock,
    untimed: hasClock ? readings.length - stamps.length : 0,
    hasEpochs,
    mixesRuns,
    *rounds(sampleOf) {
      const progressTo = isOneRun ? progressFollower(hasEpochs, !areSystemMetrics) : () => [];
      let [first, samples] = [readings[0]!.moment, new Map<string, GpuSample>()];
      const round = (): Round => ({ samples: [...samples.values()], stamp: first.stamp, progress: progressTo(first) });
      for (const reading of readings) {
        const [{ moment }, sample] = [reading, sampleOf(reading)];
        const gap = hasClock ? (secondsApart(first, moment) ?? 0) : 0;
        const rival = samples.get(sample.id);
        if (mixesRuns && gap < MIXED_ROUND_SECONDS) {
          if (rival && (rival.usedBytes ?? -1) >= (sample.usedBytes ?? -1)) continue;
        } else if (rival || gap >= 1) {
          yield round();
          [first, samples] = [moment, new Map<string, GpuSample>()];
        }
        samples.set(sample.id, sample);
      }
      yield round();
    },
  };
}

function areBunched(readings: readonly Reading[]): boolean {
  const latest = new Map<string, Moment>();
  let bunched = 0;
  for (const { host, index, moment } of readings) {
    const before = latest.get(`${index} ${host}`);
    if (before && (secondsApart(before, moment) ?? Infinity) < BUNCHED.seconds) bunched++;
    latest.set(`${index} ${host}`, moment);
  }
  return bunched >= BUNCHED.times;
}

function secondsApart({ stamp: earlier }: Moment, { stamp: later }: Moment): number | null {
  return earlier && later && Math.abs(secondsBetween(earlier, later));
}

function progressFollower(hasEpochs: boolean, hasSteps: boolean): (moment: Moment) => RunInput[] {
  const countStep = createStepCounter();
  let latest: number | null = null;
  return ({ epoch, step: completed }) => {
    const inputs: RunInput[] = [];
    if (hasEpochs && epoch !== null) {
      const done = Math.floor(epoch);
      if (latest === null || done < latest) inputs.push({ type: 'start', completed: done, isRestart: latest !== null });
      else if (done > latest) inputs.push({ type: 'epoch', completed: done, ranges: new Map() });
      latest = done;
    }
    const step = completed === null || !hasSteps ? null : { completed, totalSteps: null, stepsPerEpoch: null };
    const move = step && countStep(step);
    return move ? [...inputs, stepInput({ type: 'step', step, ...move }, false)] : inputs;
  };
}
