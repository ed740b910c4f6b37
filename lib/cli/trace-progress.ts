// Tracing takes many seconds, so the commands say on stderr how far it is.
import type { TraceOptions, TraceProgress } from '../trace';
import { tell } from './output';
import { StatusLine } from './status-line';

/** A smaller model is traced in a moment, and leaves a log alone. */
const MANY_MODULES = 20;

/** A terminal gets one line that is rewritten and then erased, and a log gets a line for each precision. */
export async function showingProgress<Result>(
  subject: string,
  work: (hooks: Pick<TraceOptions, 'onOutput' | 'onProgress'>) => Promise<Result>,
): Promise<Result> {
  const status = new StatusLine();
  const onProgress = (progress: TraceProgress): void => {
    if (status.rewrites) status.show(`Tracing: ${stageOf(progress)}`);
    else if ('modules' in progress && progress.modules >= MANY_MODULES)
      tell(`Tracing ${subject}: ${stageOf(progress)}`);
  };
  return work({ onOutput: (text) => status.write(text), onProgress }).finally(() => status.erase());
}

function stageOf(progress: TraceProgress): string {
  if (progress.stage === 'tracing') return `${progress.precision} (${progress.done + 1} of ${progress.total})`;
  return progress.stage === 'importing' ? 'importing PyTorch' : 'building the model';
}
