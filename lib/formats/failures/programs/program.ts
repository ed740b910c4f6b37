import type { Remedy } from '../../../contract/remedy';
import type { MessageFormat } from '../format';

/**
 * What ran short: GPU memory for the weights, GPU memory once they were in, the host's RAM, GPU memory that others
 * had taken, or a trainer's in the same job.
 */
export type Shortage = 'load' | 'work' | 'host' | 'crowded' | 'beside-training';

export interface Setting extends Pick<Remedy, 'id' | 'text'> {
  helps: readonly Shortage[];
  /** How the program's own messages spell it. */
  spelt?: RegExp;
}

/** All that is known of a program that runs models and does not train them. */
export interface Program {
  /** As its makers write it. */
  name: string;
  /** Matches a line that only it prints, a frame of its tracebacks included. */
  sign: RegExp;
  /** The name of a program whose messages it passes on as its own. */
  embeds?: string;
  /** Matches a line, near a failure, which shows that it was still starting. */
  starting?: RegExp;
  formats?: readonly MessageFormat[];
  /** Plain alternatives that keep its messages from the middle of a long log. Each slows the search, and a line with `Error` needs none. */
  words?: RegExp;
  /** The one to try first is first. */
  settings: readonly Setting[];
}

/** For a message that names the setting, and so puts it first. */
export function remedyOf({ id, text }: Setting): Remedy {
  return { id, text };
}
