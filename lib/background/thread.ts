// One thread for the process, started on first use and ended when idle. It never keeps the process alive.
import { join } from 'node:path';
import { Worker } from 'node:worker_threads';
import { SimulationCache } from '../estimate/simulation-cache';
import { packageFolder } from '../telemetry/package-folder';
import type { Reply, Request } from './serve';
import { perform, type Arguments, type Result, type TaskName } from './tasks';

/** Its heap is given back after this long, since a job runs for days. */
const IDLE_MS = 60_000;

let thread: Thread | null = null;

export function inBackground<Name extends TaskName>(name: Name, args: Arguments<Name>): Promise<Result<Name>> {
  return (thread ??= new Thread(() => (thread = null))).run(name, args);
}

/** Whether work that nobody waits for would keep neither the event loop nor another job's answer waiting. */
export function isThreadIdle(): boolean {
  return thread?.isIdle ?? false;
}

class Thread {
  readonly #onEnd: () => void;
  readonly #awaited: ((reply: Reply) => void)[] = [];
  readonly #cache = new SimulationCache();
  #worker = startWorker();
  #running = 0;
  #idleTimer: NodeJS.Timeout | undefined;

  constructor(onEnd: () => void) {
    this.#onEnd = onEnd;
    this.#worker
      ?.on('message', (reply: Reply) => this.#awaited.shift()!(reply))
      .on('error', () => {})
      .on('exit', () => {
        this.#worker = null;
        for (const resolve of this.#awaited.splice(0)) resolve(null);
      })
      .unref();
  }

  get isIdle(): boolean {
    return this.#worker !== null && this.#running === 0;
  }

  /** What the thread cannot do is done here: slowly, or with the error that is due. */
  async run<Name extends TaskName>(name: Name, args: Arguments<Name>): Promise<Result<Name>> {
    clearTimeout(this.#idleTimer);
    this.#running++;
    try {
      const reply = await this.#ask({ name, args }).catch(() => null);
      return reply ? (reply.result as Result<Name>) : perform(this.#cache, name, args);
    } finally {
      if (--this.#running === 0) this.#idleTimer = setTimeout(() => this.#end(), IDLE_MS).unref();
    }
  }

  #ask(request: Request): Promise<Reply> {
    return new Promise((resolve) => {
      if (this.#worker === null) return resolve(null);
      this.#worker.postMessage(request);
      this.#awaited.push(resolve);
    });
  }

  #end(): void {
    this.#onEnd();
    void this.#worker?.terminate();
  }
}

/** Null in a bundle that cannot find the package, or where threads are not allowed. */
function startWorker(): Worker | null {
  try {
    // The host's flags are for its own program, and its standard streams are not to be opened for ours.
    return new Worker(join(packageFolder(), 'dist', 'thread.js'), { execArgv: [], stdout: true, stderr: true });
  } catch {
    return null;
  }
}
