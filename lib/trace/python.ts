// Runs python/watchgpu_trace in the user's Python.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import { messageOf, WatchGpuError } from '../contract/error';
import type { Precision } from '../contract/job';
import { CALLBACK, CHECKED_LATER, outOfRange, SIGNAL } from '../contract/misuse';
import { checkText } from '../estimate/job-check';
import { pythonOutputEnv } from '../telemetry/environment';
import { pythonFolder } from '../telemetry/python-folder';

/** `done` of `total` precisions are traced, of a model of that many `modules`. */
export type TraceProgress =
  | { stage: 'importing' | 'building' }
  | { stage: 'tracing'; precision: Precision; done: number; total: number; modules: number };

export interface PythonOptions {
  /** Default: `WATCHGPU_PYTHON`, or else `python3`; on Windows, `python`. */
  python?: string | undefined;
  /** Gets what the model's code prints. */
  onOutput?: ((text: string) => void) | undefined;
  onProgress?: ((progress: TraceProgress) => void) | undefined;
  signal?: AbortSignal | undefined;
}

export const PYTHON_OPTIONS = { python: CHECKED_LATER, onOutput: CALLBACK, onProgress: CALLBACK, signal: SIGNAL };

/** The folder goes last on the path, so that nothing in it can hide a module of the user's. Python 2 can parse this. */
const LAUNCHER = [
  'import sys',
  'if sys.version_info < (3, 9): sys.exit("It needs Python 3.9 or later; found " + sys.version.split()[0])',
  // The working folder may be a model's, whose code is not to be run.
  'if sys.argv.pop(1) == "config": sys.path[:] = filter(None, sys.path)',
  'sys.path.append(sys.argv.pop(1))',
  'from watchgpu_trace.__main__ import main',
  'main()',
].join('\n');
const IS_WINDOWS = process.platform === 'win32';
/** Windows' own `python3` only opens the Store, even inside a virtual environment. */
const USUAL_PYTHON = IS_WINDOWS ? 'python' : 'python3';
const ADVICE = 'Name the Python that you train with, in --python, WATCHGPU_PYTHON or the option python.';
const KEPT_OUTPUT_LENGTH = 500;
/** A process that the user's file started can hold the pipes open for ever. */
const LAST_OUTPUT_MS = 200;
const OFFLINE = { HF_HUB_OFFLINE: '1', TRANSFORMERS_OFFLINE: '1', USE_HUB_KERNELS: '0' };

export function checkPython({ python }: PythonOptions): void {
  if (python !== undefined) checkText('python', python);
  if (python === '') throw outOfRange('python', 'a command or a path', python);
}

/** The answer goes to a file, where nothing that the user's code prints can reach it. Returns how Python ended. */
export async function runTracer(
  kind: 'config' | 'files',
  paths: [request: string, answer: string],
  options: PythonOptions,
): Promise<string> {
  const { python = process.env.WATCHGPU_PYTHON || USUAL_PYTHON, onOutput, onProgress, signal } = options;
  if (IS_WINDOWS && /\.(?:bat|cmd)$/i.test(python))
    throw new WatchGpuError('trace-failed', `${python} is a batch file, and the tracer needs python.exe. ${ADVICE}`);
  // -B writes no __pycache__, here or beside the user's file. With no GPU in sight, that file cannot take memory on one.
  const child = spawn(python, ['-B', '-u', '-c', LAUNCHER, kind, pythonFolder(), ...paths], {
    env: {
      ...process.env,
      ...pythonOutputEnv(process.env),
      CUDA_VISIBLE_DEVICES: '',
      ...(kind === 'config' && OFFLINE),
    },
    stdio: ['ignore', 'pipe', 'pipe', 'pipe'],
    killSignal: 'SIGKILL',
    signal,
  });
  let lastOutput = '';
  for (const pipe of [child.stdout!, child.stderr!]) {
    pipe.setEncoding('utf8').on('data', (text: string) => {
      lastOutput = (lastOutput + text).slice(-KEPT_OUTPUT_LENGTH);
      onOutput?.(text);
    });
  }
  createInterface(child.stdio[3] as Readable).on('line', (line) => {
    const progress = progressIn(line);
    if (progress) onProgress?.(progress);
  });
  child.once('exit', () => setTimeout(() => child.stdio.forEach((pipe) => pipe?.destroy()), LAST_OUTPUT_MS).unref());

  try {
    await once(child, 'close');
  } catch (cause) {
    if (signal?.aborted) throw new WatchGpuError('aborted', 'Tracing was aborted by its signal.', { cause });
    throw new WatchGpuError('trace-failed', `${python} cannot be started (${messageOf(cause)}). ${ADVICE}`, { cause });
  }
  const end = child.signalCode ? `was killed by ${child.signalCode}` : `exited with code ${child.exitCode}`;
  const lastLine = lastOutput.trim().split('\n').at(-1);
  return `${python} ${end} before it had a trace${lastLine ? `. Its last output: ${lastLine}` : '.'}`;
}

/** A wrapper script may have a use of its own for the descriptor. */
function progressIn(line: string): TraceProgress | null {
  try {
    return line.startsWith('{"stage"') ? (JSON.parse(line) as TraceProgress) : null;
  } catch {
    return null;
  }
}
