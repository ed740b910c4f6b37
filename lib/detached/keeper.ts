// Only a job's parent learns its exit status. So a small process that outlives the server is that parent.
import { spawn } from 'node:child_process';
import { JOB_FILE_VERSION } from './job-file';

export interface Order {
  id: string;
  jobFile: string;
  command: string;
  args: readonly string[];
  cwd: string | undefined;
  env: NodeJS.ProcessEnv;
  /** For cmd.exe. It is not detached from the keeper: with no console, it would not hand the log on to its programs. */
  isVerbatim?: boolean;
}

export interface Kept {
  pid: number;
  keeperPid: number;
}

export const HEARTBEAT_MS = 2000;
const REPLY_PATIENCE_MS = 30_000;

/**
 * It is text, so that it works from a bundle. Its stdout is the log. It outlasts the signals that are sent to every
 * `node` or to a whole service, and it kills only a job that was never written down, which nobody could find again.
 */
const PROGRAM = `/* watchgpu-keeper */
const [fs, { spawn }] = ['node:fs', 'node:child_process'].map((name) => require(name));
const ignore = () => {};
for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT', 'SIGUSR1', 'SIGUSR2']) process.on(name, ignore);
process.on('uncaughtException', ({ code, message }) => process.send({ error: { code, message } }, ignore));
process.once('message', ({ id, jobFile, command, args, cwd, env, isVerbatim }) => {
  const file = fs.openSync(jobFile, 'a+');
  const options = { cwd, env, stdio: ['ignore', 1, 1], detached: !isVerbatim, windowsHide: true };
  const job = spawn(command, args, { ...options, windowsVerbatimArguments: isVerbatim });
  if (job.pid === undefined) return;
  const check = () => fs.readFileSync(file).includes(id) || job.kill('SIGKILL');
  if (process.connected) process.once('disconnect', check);
  else check();
  process.send({ pid: job.pid }, ignore);
  setInterval(() => fs.futimes(file, new Date(), new Date(), ignore), ${HEARTBEAT_MS}).unref();
  job.on('exit', (exitCode, exitSignal) => {
    const exit = { type: 'exit', id, time: Date.now(), exitCode, exitSignal, logEnd: fs.fstatSync(1).size };
    fs.writeSync(file, '\\n' + JSON.stringify({ version: ${JOB_FILE_VERSION}, ...exit }));
  });
});`;

/** The job stays only if `writeDown` succeeds. Errors are Node's own. */
export async function startKept(order: Order, log: number, writeDown: (kept: Kept) => Promise<void>): Promise<number> {
  // The server's preloads and inspector are not for it, and Electron's program is Node only when told so.
  const env = { ...process.env, NODE_OPTIONS: undefined, WATCHGPU_JOBS: undefined, ELECTRON_RUN_AS_NODE: '1' };
  const keeper = spawn(process.execPath, ['-e', PROGRAM], {
    env,
    stdio: ['ignore', log, 'ignore', 'ipc'],
    detached: true,
    windowsHide: true,
  });
  let timer: NodeJS.Timeout | undefined;
  const reply = new Promise<number>((resolve, reject) => {
    timer = setTimeout(() => reject(new Error('its keeper process does not answer')), REPLY_PATIENCE_MS);
    keeper.on('error', reject).on('disconnect', () => reject(new Error('its keeper process has ended')));
    keeper.on('message', ({ pid, error }: { pid?: number; error?: object }) =>
      pid ? resolve(pid) : reject(Object.assign(new Error(), error)),
    );
  });
  try {
    if (keeper.connected) keeper.send(order);
    const pid = await reply;
    await writeDown({ pid, keeperPid: keeper.pid! });
    return pid;
  } finally {
    clearTimeout(timer);
    if (keeper.connected) keeper.disconnect();
    keeper.unref();
  }
}
