// Tracing takes many seconds, so the commands say on stderr how far it is.
import { isatty } from 'node:tty';
import { printable } from '../report/text';
import type { TraceOptions, TraceProgress } from '../trace';
import { tell } from './output';

const CLEAR_LINE = '\r\u001b[K';
/** A smaller model is traced in a moment, and leaves a log alone. */
const MANY_MODULES = 20;

/** A terminal gets one line that is rewritten and then erased, and a log gets a line for each precision. */
export async function showingProgress<Result>(
  subject: string,
  work: (hooks: Pick<TraceOptions, 'onOutput' | 'onProgress'>) => Promise<Result>,
): Promise<Result> {
  const { stderr } = process;
  const rewrites = isatty(stderr.fd) && process.env.TERM !== 'dumb';
  let isShown = false;
  const erase = (): void => {
    if (isShown) stderr.write(CLEAR_LINE);
    isShown = false;
  };
  const onProgress = (progress: TraceProgress): void => {
    if (!rewrites) {
      if ('modules' in progress && progress.modules >= MANY_MODULES) tell(`Tracing ${subject}: ${stageOf(progress)}`);
      return;
    }
    erase();
    // A line that wraps could not be erased.
    stderr.write(printable(`Tracing: ${stageOf(progress)}`).slice(0, (stderr.columns || 80) - 1));
    isShown = true;
  };
  const onOutput = (text: string): void => {
    erase();
    stderr.write(text);
  };
  return work({ onOutput, onProgress }).finally(erase);
}

function stageOf(progress: TraceProgress): string {
  if (progress.stage === 'tracing') return `${progress.precision} (${progress.done + 1} of ${progress.total})`;
  return progress.stage === 'importing' ? 'importing PyTorch' : 'building the model';
}
