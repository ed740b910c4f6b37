import { resolve } from 'node:path';
import { WatchGpuError } from '../../contract/error';
import { headerLine, inputLine, RECORDING_VERSION, versionOf } from '../../formats/recordings/own-lines';
import type { RunInput, RunSettings } from '../../formats/recordings/run-input';
import { LineAppender } from '../../telemetry/line-appender';

/** Writes a run's inputs to a file. `onFault` gets null when a fault has gone. */
export class Recorder {
  readonly #run = Math.random().toString(36).slice(2, 8);
  readonly #lines: LineAppender;
  #previous: RunInput | null = null;

  constructor(path: string, settings: RunSettings, startTime: number, onFault: (error: WatchGpuError | null) => void) {
    const subject = `The recording ${JSON.stringify(path)}`;
    this.#lines = new LineAppender(resolve(path), {
      refusal,
      onFailure(reason, cause) {
        const message = `${subject} cannot be written (${reason}). Watching goes on without it; record to another file.`;
        // A stall has the same code, and would hide this.
        onFault(null);
        onFault(new WatchGpuError('record-failed', message, { cause }));
      },
      onStall(isStalled) {
        const message = `${subject} is behind, because its disk does not answer. Lines wait in memory; prefer a local disk.`;
        onFault(isStalled ? new WatchGpuError('record-failed', message) : null);
      },
    });
    this.#lines.append(headerLine({ run: this.#run, startTime, ...settings }));
  }

  write(seconds: number, input: RunInput): void {
    const previous = this.#previous;
    this.#previous = input;
    // A progress bar repeats its figure at every redraw, which tells the watcher nothing.
    if (input.type === 'memory' && previous?.type === 'memory') {
      if (input.memory.bytes === previous.memory.bytes && input.memory.kind === previous.memory.kind) return;
    }
    this.#lines.append(inputLine(this.#run, seconds, input));
  }

  finish(): Promise<void> {
    return this.#lines.finish();
  }
}

function refusal(head: string): string | null {
  const version = versionOf(head);
  if (version === null) return 'it exists and is not a watchgpu recording, so it is left as it is';
  return version > RECORDING_VERSION ? `it is of version ${version}, from a newer watchgpu` : null;
}
