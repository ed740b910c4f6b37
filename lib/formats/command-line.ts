import type { Job } from '../contract/job';
import { PROFILES, TRAINERS, type Trainer } from '../trainers';
import type { Reading } from '../trainers/shared/arguments';
import { jobFromArguments } from './trainer-arguments';

export interface TrainerCommand {
  /** Its model may be one that `estimate` does not know. */
  job: Partial<Job>;
  /** Of all GPUs together. Null where the trainer chooses it, or reads it from a file. */
  batchSize: number | null;
  /** The trainer overwrites CUDA_VISIBLE_DEVICES with this. */
  device: string | null;
  ignoresArguments: boolean;
  /** Its job is a guess at what a script of the user's does. */
  isAdvisory: boolean;
  /** Whether the program is sure to take this setting. */
  takes(name: Setting): boolean;
  /** The command line with one setting replaced or added. */
  with(name: Setting, value: number): string[];
}

type Setting = keyof typeof OPTIONS;

const OPTIONS = { batch: 'batchSize', accumulation: 'gradientAccumulation', workers: 'workers' } as const;
const PROCESS_COUNT = /^--(?:nproc(?:[-_]per[-_]node)?|num[-_]processes|num[-_]gpus)(?:=(.*))?$/;

/** `words` are the program and its arguments. Null unless a trainer knows them for its own. */
export function recogniseCommand(words: readonly string[]): TrainerCommand | null {
  for (const trainer of TRAINERS) {
    const reading = PROFILES[trainer].readCommand?.(words);
    if (reading) return commandOf(words, trainer, reading);
  }
  return null;
}

function commandOf(words: readonly string[], trainer: Trainer, reading: Reading): TrainerCommand {
  const { given, defaults, ignoresArguments, isAdvisory = false } = reading;
  const pairs = [...Object.entries(defaults), ...given.map(({ name, value }) => [name, value] as const)];
  const values = new Map(ignoresArguments ? [] : pairs);
  const batch = values.get('batch') ?? '';
  const device = values
    .get('device')
    ?.toLowerCase()
    .replace(/cuda:|none|[()[\]'"\s]/g, '');
  return {
    job: jobFromArguments(trainer, [...values, ['world_size', `${launchedProcesses(words) ?? 1}`]]),
    batchSize: /^[1-9]\d{0,8}$/.test(batch) ? Number(batch) : null,
    device: device === 'cuda' ? '0' : device || null,
    ignoresArguments,
    isAdvisory,
    takes: (name) => (isAdvisory ? values.has(name) : name !== 'accumulation'),
    with(name, value) {
      const written = given.findLast((argument) => argument.name === name);
      if (!written) return [...words, ...(PROFILES[trainer].flags[OPTIONS[name]]?.(value) ?? [])];
      const { start, end, lead } = written;
      return words.toSpliced(start, end - start, ...lead.slice(0, -1), `${lead.at(-1)}${value}`);
    },
  };
}

/** How many GPUs torchrun, accelerate or deepspeed is told to use. 1 without such a flag; null for `auto` or `gpu`. */
export function launchedProcesses(words: readonly string[]): number | null {
  // The Trainer has a flag named --deepspeed.
  const programs = words.filter((word) => !word.startsWith('-'));
  if (!programs.some((word) => /(?:torchrun|torch\.distributed\.\w+|accelerate|deepspeed)(?:\.exe)?$/.test(word)))
    return 1;
  const at = words.findIndex((word) => PROCESS_COUNT.test(word));
  if (at < 0) return programs.some((word) => /(?:accelerate|deepspeed)(?:\.exe)?$/.test(word)) ? null : 1;
  const count = PROCESS_COUNT.exec(words[at]!)![1] ?? words[at + 1] ?? '';
  return /^[1-9]\d{0,3}$/.test(count) ? Number(count) : null;
}
