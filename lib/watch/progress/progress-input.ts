import { resolve } from 'node:path';
import { WatchGpuError } from '../../contract/error';
import { isPath, outOfRange, wrongType } from '../../contract/misuse';
import { LineSplitter } from '../../formats/lines';
import { FileFollower, type FileListener } from '../../telemetry/file-follower';

/** A readable stream, or the path of a log file. */
export type ProgressInput = NodeJS.ReadableStream | string;

export interface LineListener {
  /** `isBacklog`: it was written before the watcher started. */
  onLine(line: string, isBacklog: boolean): void;
  onError(error: WatchGpuError): void;
}

export interface Tap {
  /** Takes in what has been written but not yet seen. */
  finish?(): Promise<void>;
  close(): void;
}

const MOST_INPUTS = 256;

export function isProgressInput(input: unknown): boolean {
  if (typeof input === 'string') return isPath(input);
  return typeof (Object(input) as Partial<NodeJS.ReadableStream>).read === 'function' && 'on' in Object(input);
}

export function checkProgress(progress: unknown): void {
  if (progress === undefined) return;
  const inputs: unknown[] = [progress].flat();
  if (inputs.length > MOST_INPUTS) throw outOfRange('progress.length', `at most ${MOST_INPUTS}`, inputs.length);
  for (const input of inputs) {
    if (!isProgressInput(input)) {
      throw wrongType(
        'progress',
        "a readable stream (spawn with stdio: 'pipe'), a log file's path, or an array of them",
        input,
      );
    }
  }
}

/** A file is read from the byte `from` on. */
export function tapProgress(
  progress: ProgressInput | readonly ProgressInput[],
  listener: LineListener,
  from = 0,
): Tap[] {
  return [...new Set([progress].flat())].map((input) =>
    typeof input === 'string' ? tapFile(resolve(input), listener, from) : tapStream(input, listener),
  );
}

// Only listens: the stream is never paused, decoded or destroyed, and its errors stay the caller's.
function tapStream(stream: NodeJS.ReadableStream, listener: LineListener): Tap {
  const lines = new LineSplitter((line) => listener.onLine(line, false));
  const onData = (chunk: unknown): void => {
    if (typeof chunk === 'string' || ArrayBuffer.isView(chunk)) lines.push(chunk as string | Uint8Array);
  };
  const onEnd = (): void => lines.endLine();
  stream.on('data', onData).on('end', onEnd);
  return { close: () => void stream.off('data', onData).off('end', onEnd) };
}

function tapFile(path: string, listener: LineListener, from: number): Tap {
  let inBacklog = false;
  const lines = new LineSplitter((line) => listener.onLine(line, inBacklog));
  const fileListener: FileListener = {
    onText(text, isBacklog) {
      inBacklog = isBacklog;
      lines.push(text);
    },
    onRestart: () => lines.endLine(),
    onError(cause) {
      const message = `The log ${JSON.stringify(path)} cannot be read (${cause.message}). Give the path of a file that this user may read.`;
      listener.onError(new WatchGpuError('progress-unreadable', message, { cause }));
    },
  };
  return new FileFollower(path, fileListener, from);
}
