// Passes the job's output on, and reads it: all of it for the diagnosis, and as much as it can afford for progress.
import type { JobWarning } from '../contract/run';
import { KiB, MiB } from '../contract/units';
import { LONGEST_LINE } from '../formats/lines';
import { pieceDecoder } from '../formats/text';
import type { Child } from '../process/child';
import { lossWarning, type Outputs } from './destinations';
import { relay } from './relay';

export interface OutputListener {
  /** Both streams, merged at line ends. */
  onLog(text: string): void;
  /** Whole lines. */
  onProgress(text: string): void;
  onLoss(warning: JobWarning): void;
}

/** Parsing a line for progress costs many times what copying it does. No progress bar prints as much as this. */
const PROGRESS_BURST = 256 * KiB;
const PROGRESS_PER_SECOND = 256 * KiB;
const PROGRESS_SIGN = /poch|\dG |GiB|Train: |steps/;
const MOST_HELD_BACK = MiB;

/** Returns what waits for the last of the output, once the job is gone. */
export function followOutput(child: Child, options: Outputs, listener: OutputListener): () => Promise<void> {
  const thin = thinner();
  // The two pipes are read in no fixed order, and a traceback that came before the progress would seem survived.
  let heldBack = '';
  const releaseErrors = (): void => {
    if (heldBack) listener.onLog(heldBack);
    heldBack = '';
  };
  const releaseOnceCaughtUp = (): void =>
    void setImmediate(() => child.stdout.isPaused() || !child.isRunning || releaseErrors());
  const out = wholeLines((text) => {
    listener.onLog(text);
    // Held to the end, an error that was survived would seem fatal.
    if (heldBack) releaseOnceCaughtUp();
    listener.onProgress(thin(text));
  });
  const errors = wholeLines((text) => {
    if (heldBack.length > MOST_HELD_BACK) releaseErrors();
    heldBack += text;
    releaseOnceCaughtUp();
    listener.onProgress(thin(text));
  });
  const lose = (stream: string) => (error: unknown) => listener.onLoss(lossWarning(stream, error));
  const drains = [relay(child.stdout, options.stdout ?? process.stdout, out, lose(child.stderr ? 'stdout' : 'output'))];
  if (child.stderr) drains.push(relay(child.stderr, options.stderr ?? process.stderr, errors, lose('stderr')));
  return async () => {
    await Promise.all(drains.map((drain) => drain()));
    out();
    errors();
    releaseErrors();
  };
}

/** Takes one stream's chunks. A call with none ends it. */
function wholeLines(onText: (text: string) => void): (chunk?: Buffer) => void {
  const decode = pieceDecoder();
  let unfinished = '';
  return (chunk) => {
    const text = unfinished + decode(chunk);
    if (chunk === undefined) return text === '' ? undefined : onText(`${text}\n`);
    const end = lineStart(text, text.length);
    const cut = text.length - end > LONGEST_LINE ? text.length : end;
    unfinished = text.slice(cut);
    if (cut > 0) onText(text.slice(0, cut));
  };
}

/** In a flood, it keeps of each block the first line that looks like progress, and the last line. */
function thinner(): (text: string) => string {
  let [allowance, time] = [PROGRESS_BURST, performance.now()];
  return (text) => {
    const now = performance.now();
    allowance = Math.min(PROGRESS_BURST, allowance + (PROGRESS_PER_SECOND * (now - time)) / 1000);
    time = now;
    if (text.length <= allowance) {
      allowance -= text.length;
      return text;
    }
    const last = lineStart(text, text.length - (text.endsWith('\r\n') ? 2 : 1));
    const sign = text.search(PROGRESS_SIGN);
    const first = sign < 0 || sign >= last ? '' : /[^\r\n]*./sy.exec(text.slice(lineStart(text, sign)))![0];
    return first + text.slice(last);
  };
}

/** Of the line that `index` is in. It looks back no further than a line can be long. */
function lineStart(text: string, index: number): number {
  let start = index;
  while (start > 0 && index - start <= LONGEST_LINE && text[start - 1] !== '\n' && text[start - 1] !== '\r') start--;
  return start;
}
