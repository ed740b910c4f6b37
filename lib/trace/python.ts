// Runs python/watchgpu_trace in the user's Python.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { messageOf, WatchGpuError } from '../contract/error';
import { pythonFolder } from '../telemetry/python-folder';
import type { TraceOptions, TraceRequest } from './request';

/** The folder goes last on the path, so that nothing in it can hide a module of the user's. Python 2 can parse this. */
const LAUNCHER = [
  'import sys',
  'if sys.version_info < (3, 9): sys.exit("It needs Python 3.9 or later; found " + sys.version.split()[0])',
  'sys.path.append(sys.argv.pop(1))',
  'from watchgpu_trace.__main__ import main',
  'main()',
].join('\n');
const KEPT_OUTPUT_LENGTH = 500;
/** A process that the user's file started can hold the pipes open for ever. */
const LAST_OUTPUT_MS = 200;

/** The answer goes to a file, where nothing that the user's code prints can reach it. Returns how Python ended. */
export async function runTracer(request: TraceRequest, answerPath: string, options: TraceOptions): Promise<string> {
  const { python = process.env.WATCHGPU_PYTHON || 'python3', onOutput, signal } = options;
  // -B writes no __pycache__, here or beside the user's file. With no GPU in sight, that file cannot take memory on one.
  const child = spawn(python, ['-B', '-u', '-c', LAUNCHER, pythonFolder(), JSON.stringify(request), answerPath], {
    env: { ...process.env, CUDA_VISIBLE_DEVICES: '' },
    stdio: ['ignore', 'pipe', 'pipe'],
    killSignal: 'SIGKILL',
    signal,
  });
  let lastOutput = '';
  for (const pipe of [child.stdout, child.stderr]) {
    pipe.setEncoding('utf8').on('data', (text: string) => {
      lastOutput = (lastOutput + text).slice(-KEPT_OUTPUT_LENGTH);
      onOutput?.(text);
    });
  }
  child.once('exit', () => setTimeout(() => child.stdio.forEach((pipe) => pipe?.destroy()), LAST_OUTPUT_MS).unref());

  try {
    await once(child, 'close');
  } catch (cause) {
    if (signal?.aborted) throw new WatchGpuError('aborted', 'Tracing was aborted by its signal.', { cause });
    const advice = 'Name the Python that you train with, in --python or the option python.';
    throw new WatchGpuError('trace-failed', `${python} cannot be started (${messageOf(cause)}). ${advice}`, { cause });
  }
  const end = child.signalCode ? `was killed by ${child.signalCode}` : `exited with code ${child.exitCode}`;
  const lastLine = lastOutput.trim().split('\n').at(-1);
  return `${python} ${end} before it had a trace${lastLine ? `. Its last output: ${lastLine}` : '.'}`;
}
