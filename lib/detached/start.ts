import { constants } from 'node:fs';
import { open, rm, type FileHandle } from 'node:fs/promises';
import { resolve } from 'node:path';
import { machineProcesses } from '../admission/processes';
import { messageOf, WatchGpuError } from '../contract/error';
import { spawnFailure } from '../process/child';
import { spawnable } from '../process/windows-command';
import { probeChannel } from '../run/probe-channel';
import { pythonOutputEnv } from '../telemetry/environment';
import { warn } from '../telemetry/warn';
import { appendLine, jobFileOf, probeFileOf, readJob } from './job-file';
import { startKept } from './keeper';
import { checkDetachOptions, type DetachOptions } from './options';
import { recordedState } from './recorded-job';

/** Logs whose job is starting, and not yet in its file. */
const starting = new Set<string>();

/** Starts a job that outlives this process. `attachJob` finds it again by its log. */
export function startDetached(options: DetachOptions): Promise<{ pid: number }> {
  checkDetachOptions(options);
  const log = resolve(options.log);
  if (starting.has(log)) return Promise.reject(inUse(log, 'a job that is starting'));
  starting.add(log);
  const copy = { ...options, log, args: options.args?.slice(), env: { ...options.env } };
  return start(copy).finally(() => starting.delete(log));
}

async function start(options: DetachOptions): Promise<{ pid: number }> {
  const { command, args = [], cwd, log, probe: hasProbe = false } = options;
  const earlier = await readJob(log);
  if (earlier && recordedState(earlier) === 'running') throw inUse(log, `the job with PID ${earlier.start.job.pid}`);

  const { file, logStart } = await openLog(log);
  const id = crypto.randomUUID();
  const order = { id, jobFile: jobFileOf(log), command, args, cwd, env: environmentOf(options, id) };
  try {
    if (hasProbe) await rm(probeFileOf(log), { force: true });
    const pid = await startKept({ ...order, ...(await spawnable(order)) }, file.fd, ({ pid, keeperPid }) => {
      const processes = machineProcesses();
      const who = { job: processes.identify(pid), keeper: processes.identify(keeperPid), scope: processes.scope };
      return appendLine(log, { type: 'start', id, time: Date.now(), ...who, logStart, hasProbe });
    });
    return { pid };
  } catch (cause) {
    throw spawnFailure(cause, order);
  } finally {
    await file.close();
  }
}

/** It must be a regular file: a pipe's reader could leave, and end the job with SIGPIPE. */
async function openLog(log: string): Promise<{ file: FileHandle; logStart: number }> {
  let file: FileHandle | undefined;
  try {
    file = await open(log, constants.O_WRONLY | constants.O_CREAT | constants.O_APPEND | constants.O_NONBLOCK);
    const stats = await file.stat();
    if (!stats.isFile()) throw new Error('it is not a regular file');
    await (await open(jobFileOf(log), 'a')).close();
    return { file, logStart: stats.size };
  } catch (cause) {
    await file?.close();
    const message = `The log ${JSON.stringify(log)} cannot be used (${messageOf(cause)}). Give the path of a file in a folder that this user may write to.`;
    throw new WatchGpuError('spawn-failed', message, { cause });
  }
}

function environmentOf({ env, log, probe }: DetachOptions, id: string): NodeJS.ProcessEnv {
  // In a file, Python would hold its lines back, and lose them if it is killed.
  const inherited = { PYTHONUNBUFFERED: '1', ...process.env, WATCHGPU_PROBE: undefined, ...env };
  const channel = probe && probeChannel(true, inherited, { warn: (code, message) => warn(message, code) });
  // With no mark but its own, it is not stopped along with a job that this process may be part of.
  return {
    ...inherited,
    ...pythonOutputEnv(inherited),
    ...(channel && { ...channel.env, WATCHGPU_PROBE: probeFileOf(log) }),
    WATCHGPU_JOBS: id,
  };
}

function inUse(log: string, user: string): WatchGpuError {
  return new WatchGpuError(
    'log-in-use',
    `${JSON.stringify(log)} is the log of ${user}. Stop that, or use another log.`,
  );
}
