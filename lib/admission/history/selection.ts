// Which past runs to believe, and how to say them to `estimate`.
import { setImmediate } from 'node:timers/promises';
import type { Calculator } from '../../background/calculator';
import type { Observation } from '../../contract/estimate';
import type { Job } from '../../contract/job';
import { blankSample } from '../../contract/sample';
import { comparable } from '../../estimate/calibration/calibration';
import { FIGURES } from '../../estimate/calibration/correction';
import { findModel } from '../../estimate/models';
import { setUp, type Setup } from '../../estimate/setup';
import { isWild } from './plausibility';
import { findingsOf, type PastRun } from './run-line';

/** Each costs a simulation before a job can start. */
const MOST_RUNS = 4;
const MOST_CANDIDATES = 200;
/** Checking this many takes a few milliseconds of the host's event loop. */
const RUNS_A_TURN = 20;
/** More than the same job differs by from run to run: its code or its data have changed. */
const CHANGE = 1.1;

interface Candidate extends PastRun {
  /** Equal for runs that differ only by their batch. */
  family: string;
}

export interface Recollection {
  /** Latest first. */
  observed: Observation[];
  /** A run is said to have filled a GPU many times the job's size, and is not believed. */
  hasWildFailure: boolean;
}

/** `runs` are latest first. */
export async function recollect(job: Job, runs: Iterable<PastRun>, calculator: Calculator): Promise<Recollection> {
  const setup = setUp(job, findModel(job.model));
  const candidates: Candidate[] = [];
  let parsed = 0;
  for (const run of runs) {
    const candidate = restated(run, job, setup);
    if (candidate && candidates.push(candidate) === MOST_CANDIDATES) break;
    if (++parsed % RUNS_A_TURN === 0) await setImmediate();
  }
  const family = comparable(setup);
  const measured = select(
    job,
    family,
    candidates.filter(({ outcome }) => outcome !== 'oom'),
  );
  // Each check costs a simulation, so only the failures that would be used are checked.
  const checked = new Set<Candidate>();
  for (let rest = candidates; ;) {
    const selected = select(job, family, rest);
    const failure = selected.find((run) => run.outcome === 'oom' && !checked.has(run));
    if (!failure) return { observed: selected.map(observationOf), hasWildFailure: rest !== candidates };
    checked.add(failure);
    if (await isWild(job, observationOf(failure), measured.map(observationOf), calculator))
      rest = rest.filter((run) => !(repeats(failure, run) && run.gpu.totalBytes === failure.gpu.totalBytes));
  }
}

function select(job: Job, family: string, candidates: readonly Candidate[]): Candidate[] {
  const believed: Candidate[] = [];
  for (const candidate of candidates) {
    // Something changed after this run, so whatever came before it is out of date too.
    if (believed.some((later) => contradicts(later, candidate))) break;
    if (!believed.some((later) => repeats(later, candidate))) believed.push(candidate);
  }

  const remoteness = (run: Candidate): number =>
    run.family === family ? Number(run.job.batchSize !== job.batchSize) : 2;
  // Once this very job has been measured, earlier runs could only pull the estimate away from that.
  const measured = believed.findIndex((run) => remoteness(run) === 0 && FIGURES.some((figure) => figure in run));
  const current = measured < 0 ? believed : believed.filter((run, i) => i <= measured || run.outcome === 'oom');
  const nearest = current.toSorted((a, b) => remoteness(a) - remoteness(b)).slice(0, MOST_RUNS);
  return current.filter((run) => nearest.includes(run));
}

/** An observation inherits what it leaves out from the job, so the defaults that the run had are spelt out. */
function restated(run: PastRun, job: Job, { model, job: whole }: Setup): Candidate | null {
  let past: Setup;
  try {
    past = setUp({ ...run.job, model: job.model }, model);
  } catch {
    return null;
  }
  const names = Object.keys(job).filter(
    (name) => name !== 'model' && name !== 'unmodelled',
  ) as (keyof PastRun['job'])[];
  const defaulted = names.filter((name) => !(name in run.job) && name in whole);
  // There is no way to say "without LoRA".
  if (defaulted.some((name) => !(name in past.job))) return null;
  const defaults = Object.fromEntries(defaulted.map((name) => [name, past.job[name]]));
  return { ...run, job: { ...defaults, ...run.job }, family: comparable(past) };
}

function contradicts(a: Candidate, b: Candidate): boolean {
  return a.family === b.family && (isWorseThoughEasier(a, b) || isWorseThoughEasier(b, a));
}

function isWorseThoughEasier(small: Candidate, large: Candidate): boolean {
  if (small.job.batchSize > large.job.batchSize) return false;
  const hadAsMuch = small.gpu.freeBytes! >= large.gpu.freeBytes!;
  if (small.outcome === 'oom') return large.outcome === 'fit' && hadAsMuch;
  // With little room a job does without its cache, so a peak near the limit says less.
  const wasSqueezed = (large.deviceBytes ?? 0) * CHANGE > large.gpu.freeBytes!;
  return (
    small.gpu.name === large.gpu.name &&
    !wasSqueezed &&
    FIGURES.some((figure) => (small[figure] ?? 0) > CHANGE * (large[figure] ?? Infinity))
  );
}

function repeats(later: Candidate, run: Candidate): boolean {
  const isSameJob = later.family === run.family && later.job.batchSize === run.job.batchSize;
  const addsNothing = Object.keys(findingsOf(run)).every((finding) => finding in later);
  return isSameJob && later.gpu.name === run.gpu.name && addsNothing && (!run.outcome || run.outcome === later.outcome);
}

function observationOf(run: Candidate): Observation {
  const { name, totalBytes, freeBytes } = run.gpu;
  // Only a sample carries both the kind of GPU and the room that it had.
  const gpu = { ...blankSample('nvml', 0, 0), name: typeof name === 'string' ? name : null, totalBytes, freeBytes };
  return { job: run.job, gpu, ...findingsOf(run) };
}
