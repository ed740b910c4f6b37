// Runs the job once, from its spawn until nothing of it is left.
import { PassThrough } from 'node:stream';
import { labelJob } from '../admission/wait-for-gpu';
import { backgroundDiagnoser } from '../background/diagnoser';
import type { DiagnoseOptions, Diagnosis } from '../contract/diagnosis';
import { messageOf } from '../contract/error';
import type { Estimate } from '../contract/estimate';
import { EVENT_TYPES } from '../contract/events';
import type { Attempt, AttemptStart, JobChange } from '../contract/run';
import { pythonOutputEnv } from '../telemetry/environment';
import { noGpu } from '../telemetry/no-gpu-feed';
import type { WatchOptions } from '../watch/options';
import { watchNewJob, type Watcher } from '../watch/watcher';
import type { Place, Request } from './admit';
import type { Checkpoint } from './checkpoints';
import { startChild, type Child } from '../process/child';
import { isOneDestination, reachesTerminal } from './destinations';
import { Footprint } from './footprint';
import type { JobInput } from './input';
import { followOutput } from './output';
import { probeChannel } from './probe-channel';
import { Restarter, type Restart } from './restarter';
import { richBarEnv } from './rich-bar';
import { strayCheck } from './stray-check';
import { Trail, type Aftermath } from './trail';

export interface Plan extends Request {
  place: Place;
  estimate: Estimate | null;
  change: JobChange | null;
  resumedFrom: Checkpoint | null;
  input: JobInput;
  onSpawn(child: Child): void;
}

export interface Ending extends Aftermath {
  attempt: Attempt;
  footprint: Footprint;
  restart: Restart | null;
  survivors: number[];
  /** What the log says by itself, for an attempt that did not fail. */
  readLog(): Promise<Diagnosis | null>;
}

const DEFAULT_GRACE_MS = 10_000;
const PLAIN_EVENTS = EVENT_TYPES.filter((type) => type !== 'source-error');
const SILENT_PROBE =
  'The probe reported nothing. It needs a job that trains with PyTorch, on this machine, in a Python that reads PYTHONPATH.';

export async function runAttempt(plan: Plan): Promise<Ending> {
  const { options, recipe, settings, place } = plan;
  const { command, cwd, stdin = 'inherit', graceMs = DEFAULT_GRACE_MS } = options;
  const [args, inherited] = [recipe.args(settings), recipe.env(settings)];
  const env = {
    // On a pipe, Python would hold its progress lines back.
    ...(inherited.PYTHONUNBUFFERED === undefined && { PYTHONUNBUFFERED: '1' }),
    ...(reachesTerminal(options) && pythonOutputEnv(inherited)),
    ...richBarEnv(inherited, options, place.devices.length > 0),
    ...place.env,
  };
  const probe = options.probe === false ? null : probeChannel(options.probe === true, inherited, plan.announcer);
  const [trail, reopened] = [new Trail(plan), await plan.input.reopen?.()];
  const launch = { command, args, cwd, stdin: reopened?.fd ?? stdin, graceMs, isMerged: isOneDestination(options) };
  const child = await startChild({ ...launch, env: { ...inherited, ...env, ...probe?.env } }).finally(
    () => void reopened?.close(),
  );
  plan.onSpawn(child);
  const label = place.lease ? null : labelJob(options, child.pid);
  try {
    return await follow(
      plan,
      child,
      trail,
      { command, args, env: { ...recipe.addedEnv(settings), ...env } },
      probe?.path,
    );
  } catch (error) {
    child.stop('SIGTERM');
    await child.exit;
    throw error;
  } finally {
    await label?.leave();
    await probe?.remove();
  }
}

async function follow(
  plan: Plan,
  child: Child,
  trail: Trail,
  line: Pick<Attempt, 'command' | 'args' | 'env'>,
  probe: string | undefined,
): Promise<Ending> {
  const { options, recipe, settings, place, announcer, resumedFrom, input } = plan;
  const startedAt = performance.now();
  void place.lease?.attach(child.pid);

  // The diagnoser reads its options when it ends, and most are known only then.
  const circumstances: DiagnoseOptions = {};
  const diagnoser = backgroundDiagnoser(circumstances);
  const [progress, { checkpoints, saves, clues }] = [new PassThrough().resume(), trail];
  const footprint = new Footprint(place.devices, (pid) => child.owns(pid));
  const watcher = watch(plan, { pid: child.pid, progress, probe })?.on('sample', (sample) => footprint.see(sample));
  watcher?.on('sample', strayCheck(plan, place, child));
  const [{ resume }, isWatched] = [options, place.devices.length > 0];
  const restarter =
    resume && watcher && new Restarter({ child, watcher, checkpoints, saves, input, resume, resumedFrom, announcer });
  trail.ram?.follow(child.exit, watcher);
  const drain = followOutput(child, options, {
    onLog(text) {
      diagnoser.push(text);
      clues.read(text);
    },
    onProgress(text) {
      if (isWatched) progress.write(text);
      trail.readProgress(text);
      if (restarter) setImmediate(() => restarter.onProgress());
    },
    onLoss: ({ code, message }) => announcer.warn(code, message),
  });

  const job = recipe.job(settings);
  const start: AttemptStart = {
    attempt: announcer.attempt,
    ...line,
    batchSize: settings.batch,
    accumulation:
      job.gradientAccumulation ?? (recipe.has('accumulation') || recipe.keptBatch ? settings.accumulation : null),
    workers: settings.workers,
    devices: place.lease?.devices.map(({ id }) => id) ?? [],
    pid: child.pid,
    change: plan.change,
    job: Object.keys(job).length > 0 ? job : null,
    estimate: plan.estimate,
  };
  announcer.emit({ type: 'attempt-start', ...start });

  const { exitCode, exitSignal, leftovers, survivors } = await child.exit;
  const durationSeconds = Math.round(performance.now() - startedAt) / 1000;
  await drain();
  const seen = await watcher?.stop();
  const report = (isWatched && seen) || null;
  if (options.probe && exitCode === 0 && seen?.steps === null && !seen.devices.some(({ allocator }) => allocator))
    announcer.warn('no-probe', SILENT_PROBE);
  if (leftovers > 0 && exitCode === 0)
    announcer.warn('leftovers', `The job left ${leftovers} of its processes running, and they were stopped.`);
  if (survivors.length > 0)
    announcer.warn('survivors', `These processes of the job could not be ended: ${survivors.join(', ')}.`);

  const readLog = async (): Promise<Diagnosis | null> => {
    try {
      return await diagnoser.end();
    } catch (error) {
      announcer.warn('undiagnosed', `The job's output could not be diagnosed: ${messageOf(error)}`);
      return null;
    }
  };
  const restart = restarter?.restart ?? null;
  const ownOutcome = restart ? 'restarted' : exitCode === 0 ? 'succeeded' : 'failed';
  const outcome = plan.signal.aborted && child.wasInterrupted ? 'aborted' : ownOutcome;
  if (outcome === 'failed') {
    const [gpu, observed] = [footprint.device, plan.observed];
    const ran = recipe.job({ ...settings, batch: clues.batch ?? settings.batch });
    Object.assign(circumstances, { job: ran, gpu, observed, exitCode, exitSignal, report: seen });
  }
  const diagnosis = outcome === 'failed' ? await readLog() : null;
  const { peakBytes } = footprint;
  const [ending, leaks] = [{ outcome, exitCode, exitSignal, durationSeconds } as const, seen?.leaks ?? []];
  const attempt = { ...start, ...ending, peakBytes, report, leaks, diagnosis };
  return { ...(await trail.end(seen, outcome === 'failed')), attempt, footprint, restart, survivors, readLog };
}

function watch(
  { options, place, job, observed, announcer }: Plan,
  inputs: Pick<WatchOptions, 'pid' | 'progress' | 'probe'>,
): Watcher | undefined {
  const { source, intervalMs, totalEpochs, record } = options;
  const [devices, { probe }] = [place.devices.map(({ id }) => id), inputs];
  if (devices.length === 0 && probe === undefined) return undefined;
  const watcher =
    devices.length > 0
      ? watchNewJob({ source, intervalMs, totalEpochs, record, devices, ...inputs, job: job ?? undefined }, observed)
      : watchNewJob({ source: noGpu(), probe, totalEpochs, record: options.probe ? record : undefined });
  for (const type of PLAIN_EVENTS) watcher.on(type, (payload: object) => announcer.emit({ type, ...payload } as never));
  return watcher.on('source-error', (error) => announcer.emit({ type: 'source-error', ...error.toJSON() }));
}
