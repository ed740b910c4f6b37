import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { attachJob, type AttachOptions } from '../../lib';
import { readStat } from '../../lib/telemetry/process-stat';
import { mockNvml } from '../../lib/testing';
import { scratchFolder } from '../support/scratch';

export const OOM =
  'Traceback (most recent call last):\n  File "train.py", line 9, in <module>\n' +
  'torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB. GPU 0 has a total capacity of 15.77 GiB of which 1.00 GiB is free. Of the allocated memory 14.00 GiB is allocated by PyTorch, and 100.00 MiB is reserved by PyTorch but unallocated.\n';

export const newLog = () => join(scratchFolder(), 'train.log');
export const isAlive = (pid: number) => readStat(pid)?.isZombie === false;

export function epochs(first: number, last: number, total = 50) {
  const numbers = Array.from({ length: last - first + 1 }, (_, i) => first + i);
  return numbers.map((n) => `Epoch ${n}/${total}\n9/9 - 1s - loss: 0.5\n`).join('');
}

export async function until(holds: () => unknown) {
  const deadline = Date.now() + 30_000;
  while (!(await holds())) {
    if (Date.now() > deadline) throw new Error(`Never true: ${holds}`);
    await sleep(10);
  }
}

export const jobLines = (log: string) =>
  readFileSync(`${log}.watchgpu.jsonl`, 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));

const cleanUps: (() => void)[] = [];
afterEach(() => {
  jest.restoreAllMocks();
  for (const cleanUp of cleanUps.splice(0)) cleanUp();
});

/** Kills a process of the test when that ends. */
export function own(pid: number) {
  const start = readStat(pid)?.start;
  cleanUps.push(() => isAlive(pid) && readStat(pid)?.start === start && process.kill(pid, 'SIGKILL'));
  return pid;
}

/** On a simulated GPU. */
export async function attach(log: string, options: Partial<AttachOptions> = {}) {
  const leaving = new AbortController();
  cleanUps.push(() => leaving.abort());
  return (await attachJob({ log, source: mockNvml(), intervalMs: 20, signal: leaving.signal, ...options }))!;
}
