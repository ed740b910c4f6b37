// Splits a command line into what its launcher is told and what its trainer is.
import { launchedProcesses } from '../formats/command-line';
import { PROFILES, TRAINERS, type Trainer } from '../trainers';
import type { Draft, Invocation } from '../trainers/shared/draft';
import { Keys, type Values } from '../trainers/shared/keys';
import { afterProgram, flagValues, scriptIndex, SETTINGS_FILE } from '../trainers/shared/long-flags';

export interface Command extends Invocation {
  /** Where the program itself says so. */
  trainer?: Trainer;
  /** Undefined unless accelerate starts it. */
  accelerateFlags?: Values | undefined;
  /** What torchrun or deepspeed says. */
  launcher: Draft;
}

export const COMMAND = 'The command';
export const GPU_COUNT = 'the number of GPUs, which is not given (taken as 1)';

export function splitCommand(words: readonly string[]): Command {
  const script = scriptIndex(words);
  const before = flagValues(script < 0 ? words : words.slice(0, script));
  const own = TRAINERS.flatMap((trainer) => {
    const invocation = PROFILES[trainer].launch?.invocation?.(words);
    return invocation ? [{ trainer, ...invocation }] : [];
  })[0];
  const isAccelerate =
    afterProgram(words, /^accelerate$/, /^launch$/) >= 0 || words.includes('accelerate.commands.launch');
  // The programs of TRL and Axolotl hand such flags on to it.
  const isHandedOn = ['accelerate_config', 'config_file', 'num_processes'].some((name) => name in before);
  return {
    ...(own ?? scriptInvocation(words, script)),
    accelerateFlags: isAccelerate || (own && isHandedOn) ? before : undefined,
    launcher: isAccelerate ? { job: {} } : processesOf(words, new Keys(COMMAND, before)),
  };
}

function scriptInvocation(words: readonly string[], script: number): Invocation {
  const overrides = flagValues(words, script + 1);
  const file = [overrides.config, script < 0 ? undefined : words[script + 1]].find(
    (word) => typeof word === 'string' && SETTINGS_FILE.test(word) && !word.startsWith('-'),
  );
  return { file: file as string | undefined, overrides, implied: { script: words[script] } };
}

function processesOf(words: readonly string[], flags: Keys): Draft {
  const whole = (...names: string[]): number | undefined =>
    Number(/^\d+/.exec(flags.text(...names) ?? '')?.[0]) || undefined;
  const included = flags.text('include')?.match(/(?<=[:,])\d+/g)?.length;
  const each = whole('nproc_per_node', 'nproc', 'num_gpus') ?? included;
  if (each !== undefined) return { job: { gpus: each * (whole('nnodes', 'num_nodes') ?? 1) } };
  const isLeftOpen = launchedProcesses(words.filter((word) => !word.startsWith('--deepspeed'))) === null;
  return { job: {}, open: isLeftOpen ? { gpus: GPU_COUNT } : {} };
}

/** The draft of the first trainer that knows the keys for its own. */
export function readByTrainer(keys: Keys, isYaml: boolean, named?: Trainer): Draft | null {
  const trainer = named ?? TRAINERS.find((name) => PROFILES[name].launch?.claims(keys, isYaml));
  if (trainer === undefined) return null;
  const draft = PROFILES[trainer].launch!.read(keys);
  return { ...draft, job: { trainer, ...draft.job } };
}
