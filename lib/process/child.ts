// The one place where a job is spawned, and where it is ended.
import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, existsSync } from 'node:fs';
import type { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf, WatchGpuError } from '../contract/error';
import { openPipes } from './pipes';
import { processTree, type ProcessTree } from './process-tree';
import { spawnable } from './windows-command';

export interface Launch {
  command: string;
  args: readonly string[];
  cwd: string | undefined;
  env: Readonly<NodeJS.ProcessEnv>;
  stdin: 'inherit' | 'ignore' | number;
  /** Its stdout and stderr share a pipe, where they can. */
  isMerged: boolean;
  graceMs: number;
}

export interface Exit {
  exitCode: number | null;
  exitSignal: string | null;
  /** How many processes outlived the first, and had to be stopped. */
  leftovers: number;
  /** Those that even SIGKILL did not end. */
  survivors: number[];
}

const HAS_SESSIONS = process.platform !== 'win32';
const SCAN_MS = 1000;
const SLOWEST_POLL_MS = 200;
/** A logger or an uploader may need a moment after a job that ended well. */
const LINGER_MS = 2000;
/** The driver can take a while to tear down a large context. */
const KILL_PATIENCE_MS = 30_000;
/** `process.exit()` cannot be put off, only held up. */
const LONGEST_EXIT_DELAY_MS = 2000;

export async function startChild(launch: Launch): Promise<Child> {
  const { cwd, stdin } = launch;
  const mark = crypto.randomUUID();
  // A list, since a job may itself run jobs.
  const env = { ...launch.env, WATCHGPU_JOBS: [launch.env.WATCHGPU_JOBS ?? [], mark].flat().join(' ') };
  const pipes = await openPipes(launch.isMerged ? 1 : 2);
  const [out = 'pipe', errors = out] = pipes.map(({ writer }) => writer);
  const readers = pipes.map(({ reader }) => reader);
  try {
    const { command, args, isVerbatim } = await spawnable({ ...launch, env });
    const spawned = spawn(command, args, {
      cwd,
      env,
      stdio: [stdin, out, errors],
      detached: HAS_SESSIONS,
      windowsVerbatimArguments: isVerbatim,
    });
    if (spawned.pid === undefined) throw (await once(spawned, 'error'))[0];
    return new Child(spawned, readers, mark, launch.graceMs);
  } catch (cause) {
    for (const reader of readers) reader.destroy();
    throw spawnFailure(cause, launch);
  } finally {
    for (const { writer } of pipes) closeSync(writer);
  }
}

export class Child {
  readonly #process: ChildProcess;
  readonly #tree: ProcessTree;
  readonly #graceMs: number;
  #members: number[];
  #killAt = Infinity;
  #isGone = false;
  #wake = (): void => {};

  /** It was told to stop before it had ended by itself. */
  wasInterrupted = false;
  readonly pid: number;
  readonly stdout: Readable;
  /** Null where `stdout` carries both. */
  readonly stderr: Readable | null;
  /** Resolves when the whole tree is gone. */
  readonly exit: Promise<Exit>;

  constructor(spawned: ChildProcess, pipes: readonly Readable[], mark: string, graceMs: number) {
    this.#process = spawned;
    this.#graceMs = graceMs;
    this.pid = spawned.pid!;
    this.stdout = pipes[0] ?? spawned.stdout!;
    this.stderr = pipes[1] ?? spawned.stderr;
    this.#members = [this.pid];
    this.#tree = processTree(this.pid, mark, () => !this.isRunning, spawned);
    this.exit = this.#supervise();
  }

  get isRunning(): boolean {
    return this.#process.exitCode === null && this.#process.signalCode === null;
  }

  owns(pid: number): boolean {
    if (!this.#members.includes(pid)) this.#members = this.#tree.scan();
    return this.#members.includes(pid);
  }

  /** Only to the first process, as `kill` does: a data loader's workers would die of it. */
  signal(signal: NodeJS.Signals): void {
    this.#process.kill(signal);
  }

  /** Windows has no such signals. */
  signalAll(signal: 'SIGSTOP' | 'SIGCONT'): void {
    if (HAS_SESSIONS && !this.#isGone) this.#tree.signal(signal);
  }

  /** SIGKILL follows after the grace period. */
  stop(signal: NodeJS.Signals): void {
    if (this.#killAt !== Infinity && signal !== 'SIGKILL') return;
    this.#killAt = Math.min(this.#killAt, performance.now() + (signal === 'SIGKILL' ? 0 : this.#graceMs));
    this.wasInterrupted ||= this.isRunning;
    this.#tree.signal(signal);
    // A suspended process would not act on it.
    if (HAS_SESSIONS) this.#tree.signal('SIGCONT');
    this.#wake();
  }

  /** For when this process is exiting, and its event loop will not turn again. */
  stopNow(): void {
    this.stop('SIGTERM');
    const until = Math.min(this.#killAt, performance.now() + LONGEST_EXIT_DELAY_MS);
    const nap = new Int32Array(new SharedArrayBuffer(4));
    while (this.#tree.scan().length > 0 && performance.now() < until) Atomics.wait(nap, 0, 0, 10);
    this.#tree.signal('SIGKILL');
  }

  async #supervise(): Promise<Exit> {
    const guard = startGuard(this.pid);
    // So that a descendant is known before it can leave the session and clear its environment.
    const scanner = setInterval(() => this.#tree.scan(), SCAN_MS);
    await new Promise<void>((resolve) => this.#process.once('exit', (this.#wake = () => resolve())));
    clearInterval(scanner);

    let leftovers = 0;
    if (this.#killAt === Infinity) {
      const until = performance.now() + (this.#process.exitCode === 0 ? LINGER_MS : 0);
      leftovers = (await this.#waitWhile(() => this.#killAt === Infinity && performance.now() < until)).length;
      if (leftovers > 0) this.stop('SIGTERM');
    }
    const survivors = this.#killAt === Infinity ? [] : await this.#enforce();
    this.#isGone = true;
    guard?.kill('SIGKILL');
    this.#tree.close?.();
    if (this.isRunning && !survivors.includes(this.pid)) await once(this.#process, 'exit');
    this.#process.unref();
    return { exitCode: this.#process.exitCode, exitSignal: this.#process.signalCode, leftovers, survivors };
  }

  #enforce(): Promise<number[]> {
    return this.#waitWhile(() => {
      if (performance.now() >= this.#killAt) this.#tree.signal('SIGKILL');
      return performance.now() < this.#killAt + KILL_PATIENCE_MS;
    });
  }

  /** Returns the members that are still alive. */
  async #waitWhile(goesOn: () => boolean): Promise<number[]> {
    for (let ms = 5; ; ms = Math.min(2 * ms, SLOWEST_POLL_MS)) {
      const known = this.#tree.scan();
      const living = known.length > 0 ? known : this.#tree.scan(true);
      if (living.length === 0 || !goesOn()) return living;
      await sleep(ms);
    }
  }
}

/** No code of ours runs after SIGKILL or a crash, but the pipe to this little process closes. It sees only a number. */
function startGuard(group: number): ChildProcess | null {
  if (!HAS_SESSIONS) return null;
  // A scheduler may send its signals to every process.
  const args = ['-c', 'trap "" HUP USR1 USR2; read _; kill -s KILL -- "-$1"', 'watchgpu-guard', `${group}`];
  try {
    return spawn('/bin/sh', args, { stdio: ['pipe', 'ignore', 'ignore'], detached: true }).on('error', () => {});
  } catch {
    return null;
  }
}

export function spawnFailure(cause: unknown, launch: Pick<Launch, 'command' | 'cwd'>): WatchGpuError {
  const message = `${JSON.stringify(launch.command)} cannot be started: ${explain(cause, launch)}.`;
  return new WatchGpuError('spawn-failed', message, { cause });
}

function explain(cause: unknown, { command, cwd }: Pick<Launch, 'command' | 'cwd'>): string {
  const { code } = cause as NodeJS.ErrnoException;
  if (cwd !== undefined && !existsSync(cwd)) return `there is no folder ${JSON.stringify(cwd)}`;
  if (code === 'EACCES') return 'it is not executable';
  if (code !== 'ENOENT') return messageOf(cause);
  return `there is no such program${/\s/.test(command) ? '. No shell is used, so give its arguments apart from it' : ''}`;
}
