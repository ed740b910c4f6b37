// Words why a dry run has no result.
import { WatchGpuError } from '../contract/error';
import stripAnsi from 'strip-ansi';
import type { ConfinedEnd } from './confined';

export interface Refusal {
  failure?: string;
  /** The name of what only a GPU can run. */
  unsupported?: string;
}

const LAST_LINES = 20;
const LONGEST_LINE = 300;
const CONFIG_ROUTE =
  'Estimate the job from its config instead: `watchgpu estimate FILE` or `watchgpu estimate -- COMMAND`, with --sharding or --quantization where they apply.';
const UNSEEN = 'without importing torch in a Python that keeps PYTHONPATH, which -I, -E and -S do not.';
const CUDA_ONLY =
  /^(?:Import|ModuleNotFound)Error: .*?\b(bitsandbytes|deepspeed|flash_attn|triton|xformers|apex|cupy|transformer_engine)\b/m;
const REACHED_DRIVER =
  /not compiled with CUDA|no NVIDIA driver|No CUDA GPUs are available|must be a CUDA tensor|'CUDA' backend/i;
const MISSING =
  /FileNotFoundError|No such file|no network|offline mode|outgoing traffic|couldn't connect|Dataset not found/i;

/** `hasTorch` tells whether any of its processes got as far as importing that. */
export function failureOf(name: string, refusal: Refusal | null, end: ConfinedEnd, hasTorch: boolean): WatchGpuError {
  if (refusal?.unsupported) {
    return new WatchGpuError('trace-failed', `${refusal.unsupported} cannot run in a dry run. ${CONFIG_ROUTE}`);
  }
  const lines = stripAnsi(end.tail)
    .split(/\r?\n/)
    .map((line) =>
      line
        .slice(line.trimEnd().lastIndexOf('\r') + 1)
        .trimEnd()
        .slice(0, LONGEST_LINE),
    )
    // Python underlines the failing part of each line of a traceback.
    .filter((line) => /[^\s^~]/.test(line))
    .slice(-LAST_LINES);
  const reason = refusal?.failure ?? reasonOf(end, lines.join('\n'), hasTorch);
  const output = lines.length > 0 ? `\nIts last output:\n${lines.map((line) => `  ${line}`).join('\n')}` : '';
  return new WatchGpuError('trace-failed', `The dry run of ${name} has no result. ${reason}${output}`);
}

function reasonOf({ exitCode, exitSignal, isTimedOut }: ConfinedEnd, output: string, hasTorch: boolean): string {
  if (isTimedOut && !hasTorch) return `It passed the time limit ${UNSEEN}`;
  if (isTimedOut)
    return 'It passed the time limit before its steps were steady. Raise --timeout (timeoutMs), or give it less data to prepare.';
  if (exitCode === 0) {
    return hasTorch
      ? 'It ended with no step of a torch.optim optimizer. Is its data set smaller than a batch?'
      : `It ended ${UNSEEN}`;
  }
  const ending = `It ${exitSignal ? `was killed by ${exitSignal}` : `exited with code ${exitCode}`} before its steps were steady.`;
  const cudaOnly = CUDA_ONLY.exec(output)?.[1];
  if (cudaOnly) return `${ending} It cannot import ${cudaOnly} here. ${CONFIG_ROUTE}`;
  if (REACHED_DRIVER.test(output)) return `${ending} It reached code that only a real GPU can run. ${CONFIG_ROUTE}`;
  return MISSING.test(output)
    ? `${ending} Its data and weights must be on this machine, as nothing is downloaded.`
    : ending;
}
