// The thread's side: one reply for each request, in order.
import type { MessagePort } from 'node:worker_threads';
import { SimulationCache } from '../estimate/simulation-cache';
import { perform, type Arguments, type TaskName } from './tasks';

export interface Request {
  name: TaskName;
  args: Arguments<TaskName>;
}

/** Null if the task threw. An error would lose its class on the way. */
export type Reply = { result: unknown } | null;

export function serve(port: MessagePort): void {
  const cache = new SimulationCache();
  port.on('message', ({ name, args }: Request) => {
    try {
      port.postMessage({ result: perform(cache, name, args) } satisfies Reply);
    } catch {
      port.postMessage(null satisfies Reply);
    }
  });
}
