// What messages call a job, and what they must not quote of it.
import { win32 } from 'node:path';
import type { Origin } from './body';

export type Subject = Omit<Origin, 'host'>;

/** Unlike `TOKEN=… python`, which a shell would have taken, or a whole command line in quotes. */
const PLAIN_PATH = /^(?:[A-Za-z]:)?[\p{L}\d_.+~/\\-]+$/u;
const SCRIPT = /\.(?:py|sh)$/;

/** Without a name, the job is known by its program and script, such as `python train.py`. */
export function jobSubject(name: string | undefined, command: string, args: readonly string[]): Subject {
  const words = [command, args.find((word) => SCRIPT.test(word)) ?? ''].filter((word) => PLAIN_PATH.test(word));
  return {
    // The rules of Windows know both separators.
    name: name ?? (words.map((word) => win32.basename(word)).join(' ') || 'a job'),
    // As `spawn-failed` quotes it.
    secrets: PLAIN_PATH.test(command) ? [] : [JSON.stringify(command)],
  };
}
